"""The language server: diagnostics, completion, hover and definitions from lint's analysis."""

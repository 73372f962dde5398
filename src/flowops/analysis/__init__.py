"""The analysis that every command uses: loading a project, checking it, and reporting diagnostics."""

"""YAML with positions: loading, writing, and edits that preserve comments."""

"""Project sources: file trees, git, file watching, and YAML with positions."""

"""Edits of a flow by key path, and renames that propagate to other files. Nothing here writes to disk."""

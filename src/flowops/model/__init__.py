"""The pydantic models of a project's files. They hold no positions."""

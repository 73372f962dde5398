"""The error that edits and renames raise."""

from flowops.errors import FlowopsError


class RefactorError(FlowopsError):
    """An edit or a rename cannot be applied to the file."""

"""The errors that reach a user as a message, not a traceback."""

from collections.abc import Sequence

from flowops.diagnostics import Finding


class FlowopsError(Exception):
    """An operation could not be carried out. The message names the cause; a command exits with code 2."""


class LintError(FlowopsError):
    """The operation needs a project without lint errors; a command prints `findings` and exits with code 1."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)

"""Error responses of the canvas API."""

from collections.abc import Iterable
from typing import Literal

from flowops.diagnostics import Finding
from flowops.errors import FlowopsError
from flowops.lint.reports import serialize_finding

type ErrorReason = Literal["missing", "stale", "errors", "writes"]


class ApiError(FlowopsError):
    """An error with a `reason` that the page handles. Any other FlowopsError is only displayed."""

    def __init__(self, reason: ErrorReason, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.status = 404 if reason == "missing" else 409
        self.details = {"reason": reason, "findings": list(map(serialize_finding, findings))}

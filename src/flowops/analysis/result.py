"""The result of analyzing a project."""

from dataclasses import dataclass

from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.lock_reader import StoredLock
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding
from flowops.model.pin import Pin
from flowops.steps.settings_file import Settings


@dataclass(frozen=True)
class Analysis:
    """A project's checked settings, pins and flows, with its tool names and findings."""

    settings: Settings
    pins: dict[str, Pin]
    flows: dict[str, CheckedFlow]  # sorted by id
    names: dict[TriggerKey, str]
    lock: StoredLock
    findings: list[Finding]  # sorted by file and position, without suppressed warnings
    test_files: list[str]  # not loaded here: an invalid test must not stop a server

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def has_errors(self) -> bool:
        return bool(self.errors)

"""Reads the lock, assigns tool names, and locates naming problems."""

from collections.abc import Mapping

from flowops.analysis.findings import Problem, locate, make_finding
from flowops.analysis.loader import LoadResult
from flowops.analysis.lock_reader import CorruptLockError, StoredLock, read_lock
from flowops.analysis.naming import NameAssignment, assign_names
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding, Span
from flowops.model.trigger import Trigger
from flowops.source.layout import LOCK
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow

_NOTES = {"duplicate-tool-name": "run `flowops compile` to record it, or choose a name with `tool:`"}


class ToolNameCache:
    """Caches the assigned names, and reassigns them only when the lock or a trigger's naming keys change."""

    def __init__(self) -> None:
        self.lock = StoredLock()
        self._lock_content: bytes | None = None
        self._lock_finding: Finding | None = None
        self._flows: Mapping[str, LoadResult[Flow]] = {}
        self._served: dict[str, TriggerKey] = {}
        self._naming = NameAssignment({}, [])

    def update(
        self, flows: Mapping[str, LoadResult[Flow]], lock_content: bytes | None, served: Mapping[str, TriggerKey]
    ) -> tuple[dict[TriggerKey, str], list[Finding]]:
        if not (is_same_lock := lock_content == self._lock_content):
            self._read_lock(lock_content)
        if not (is_same_lock and served == self._served and _has_same_naming_keys(self._flows, flows)):
            triggers: dict[TriggerKey, Trigger] = {}
            for flow_id, loaded in flows.items():
                for trigger in _list_served(loaded):
                    triggers.setdefault(TriggerKey(flow_id, trigger.name), trigger)
            incomplete = {flow_id for flow_id, loaded in flows.items() if not loaded.is_complete}
            self._naming = assign_names(triggers, self.lock.claims, served=served, incomplete_flows=incomplete)
        self._flows, self._served = flows, dict(served)
        return self._naming.names, self._locate_findings()

    def _read_lock(self, content: bytes | None) -> None:
        self.lock, self._lock_content, self._lock_finding = StoredLock(), content, None
        if content is not None:
            document = SourceDocument(LOCK, content)
            try:
                self.lock = read_lock(document)
            except CorruptLockError as error:
                problem = Problem("lock", str(error))
                self._lock_finding = make_finding(document, Span(error.offset, error.offset + 1), problem)

    def _locate_findings(self) -> list[Finding]:
        findings = [self._lock_finding] if self._lock_finding else []
        for key, path, message, rule in self._naming.problems:
            loaded, is_warning = self._flows[key.flow], rule in _NOTES
            if loaded.model and not (is_warning and self._lock_finding):
                index = [each.is_served and each.name for each in loaded.model.triggers].index(key.trigger)
                problem = Problem(rule, message, ("triggers", index, *path), warning=is_warning, note=_NOTES.get(rule))
                findings.append(locate(loaded.document, problem))
        return findings


def _list_served(loaded: LoadResult[Flow]) -> list[Trigger]:
    return [each for each in loaded.model.triggers if each.is_served] if loaded.model else []


def _has_same_naming_keys(old: Mapping[str, LoadResult[Flow]], new: Mapping[str, LoadResult[Flow]]) -> bool:
    def get_keys(loaded: LoadResult[Flow]) -> object:
        return loaded.is_complete, [(trigger.name, trigger.tool, trigger.aliases) for trigger in _list_served(loaded)]

    return old.keys() == new.keys() and all(
        loaded is old[flow_id] or get_keys(loaded) == get_keys(old[flow_id]) for flow_id, loaded in new.items()
    )

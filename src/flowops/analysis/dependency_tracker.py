"""A flow's lookups in the rest of the project, recorded so that the flow is rechecked when a result changes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import ValidationError

from flowops._utils.json import check_depth
from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.findings import Problem, make_file_finding, make_finding
from flowops.analysis.loader import LoadResult
from flowops.analysis.rule import Rules
from flowops.diagnostics import Finding, Span
from flowops.expr.types import Type
from flowops.model.pin import Pin
from flowops.source.tree import FileStatus, Tree, UnreadableError
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow
from flowops.steps.settings_file import Settings

MAX_GENERATED_BYTES = 256 * 2**20  # the lock and the pins grow with the project, not with one file
_PREFIX_BYTES = 256  # more than a Git LFS pointer
_MAX_PIN_DEPTH = 240  # pydantic writes no bundle that nests more than 255 deep


@dataclass(eq=False, repr=False)
class ProjectSettings:
    """The checked flowops.yaml."""

    content: bytes | None
    # The defaults need no validation, and building the validator is slow.
    settings: Settings = field(default_factory=Settings.model_construct)  # type: ignore[assignment]
    findings: list[Finding] = field(default_factory=list)
    names: Mapping[str, Type] = field(default_factory=dict)  # `vars` and `secrets`
    invalid_sections: frozenset[str] = frozenset()  # sections from which invalid entries were dropped


@dataclass(eq=False, repr=False)
class LoadedPin:
    """A pin file's content, with the parsed pin or the finding that says why it is invalid."""

    content: bytes
    pin: Pin | None = None
    finding: Finding | None = None


def load_pin(document: SourceDocument) -> LoadedPin:
    loaded, hint = LoadedPin(document.content), "Run `flowops mcp sync` to write it again"
    try:
        loaded.pin = Pin.model_validate(check_depth(json.loads(document.content), _MAX_PIN_DEPTH))
    except json.JSONDecodeError as error:
        offset = document.get_offset(error.lineno - 1, error.colno - 1)
        problem = Problem("schema", f"this pin is not valid JSON ({error.msg}). {hint}")
        loaded.finding = make_finding(document, Span(offset, offset + 1), problem)
    except (ValueError, RecursionError) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else error
        loaded.finding = make_file_finding(document.path, "schema", f"this pin is damaged ({reason}). {hint}")
    return loaded


@dataclass(eq=False, repr=False)
class ProjectInputs:
    """The loaded files of one analysis."""

    tree: Tree
    settings: ProjectSettings
    rules: Rules
    pins: dict[str, LoadedPin] = field(default_factory=dict)
    loaded: dict[str, LoadResult[Flow]] = field(default_factory=dict)
    checked: dict[str, CheckedFlow] = field(default_factory=dict)  # filled during the analysis, callees first

    @cached_property
    def flow_ids(self) -> list[str]:
        """One list that all flows share; read it only once `loaded` is complete."""
        return list(self.loaded)


type RecordedLookups = dict[tuple[Callable[[DependencyTracker, str], object], str], object]


def _record_result[T](lookup: Callable[[DependencyTracker, str], T]) -> Callable[[DependencyTracker, str], T]:
    def record(tracker: DependencyTracker, name: str) -> T:
        result = tracker.recorded[lookup, name] = lookup(tracker, name)
        return result

    return record


class DependencyTracker:
    """Looks up files, pins and other flows for one flow, and records each result."""

    def __init__(self, project: ProjectInputs) -> None:
        self.project_settings = project.settings
        self.rules = project.rules
        self.recorded: RecordedLookups = {}
        self._project = project

    def has_changed(self, recorded: RecordedLookups) -> bool:
        """Return whether any lookup that an earlier tracker recorded now has a different result."""
        return any(lookup(self, name) != result for (lookup, name), result in recorded.items())

    @_record_result
    def read_file(self, path: str) -> bytes | str | None:
        """Return the file's content, None if it is missing, or an error message if it is unreadable."""
        try:
            return self._project.tree.read(path, self.project_settings.settings.limits.file_bytes)
        except UnreadableError as error:
            return str(error)

    @_record_result
    def read_prefix(self, path: str) -> bytes | None:
        try:
            return self._project.tree.read(path, _PREFIX_BYTES)
        except UnreadableError:
            return None

    @_record_result
    def get_status(self, path: str) -> FileStatus:
        return self._project.tree.get_status(path)

    @_record_result
    def get_pin(self, server: str) -> LoadedPin | None:
        return self._project.pins.get(server)

    @_record_result
    def get_flow(self, flow_id: str) -> LoadResult[Flow] | None:
        return self._project.loaded.get(flow_id)

    @_record_result
    def get_checked_flow(self, flow_id: str) -> CheckedFlow | None:
        return self._project.checked.get(flow_id)

    @_record_result
    def list_flow_ids(self, _: str) -> list[str]:
        return self._project.flow_ids

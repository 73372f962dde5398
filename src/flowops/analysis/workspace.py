"""Incremental analysis: only changed files and their dependents are checked again."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from flowops._utils.progress import track
from flowops.analysis.checked_flow import CheckedFlow, ProjectFacts
from flowops.analysis.dependency_tracker import (
    MAX_GENERATED_BYTES,
    DependencyTracker,
    LoadedPin,
    ProjectInputs,
    RecordedLookups,
    load_pin,
)
from flowops.analysis.facts import ScopedTemplate
from flowops.analysis.findings import locate, make_file_finding
from flowops.analysis.flow_check import check_flow, load_flow
from flowops.analysis.loader import LoadResult
from flowops.analysis.ordering import sort_topologically
from flowops.analysis.result import Analysis
from flowops.analysis.rule import Rules
from flowops.analysis.runtime_files import check_connection_programs, check_source_submodules
from flowops.analysis.settings_check import check_settings
from flowops.analysis.tool_names import ToolNameCache
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding
from flowops.model.settings import Limits
from flowops.source import layout
from flowops.source.tree import MemoryTree, Tree, UnreadableError
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow
from flowops.steps.kinds.mcp import SERVERS


class _CachedCheck(NamedTuple):
    loaded: LoadResult[Flow]
    checked: CheckedFlow
    recorded: RecordedLookups


class Workspace:
    """Caches the results of the previous analysis. Not thread-safe."""

    def __init__(self, rules: Rules) -> None:
        self._project = ProjectInputs(MemoryTree({}), check_settings(None, rules), rules)
        self._cache: dict[str, _CachedCheck] = {}
        self._calls: dict[LoadResult[Flow], dict[str, str]] = {}
        self._tool_names = ToolNameCache()
        self._findings: list[Finding] = []

    def analyze(self, tree: Tree, served: Mapping[str, TriggerKey] | None = None) -> Analysis:
        """Analyze the project in `tree`; `served` holds the tool names that a running server has assigned."""
        self._findings = []
        previous = self._project
        content = self._read(tree, layout.SETTINGS, Limits().file_bytes)
        if content is None and self._read(tree, layout.MISNAMED_SETTINGS, 0) is not None:
            message = f"settings are read from {layout.SETTINGS} only: rename this file"
            self._findings.append(make_file_finding(layout.MISNAMED_SETTINGS, "yaml", message))
        settings = (
            previous.settings if content == previous.settings.content else check_settings(content, previous.rules)
        )
        project = self._project = ProjectInputs(tree, settings, previous.rules)
        if settings is not previous.settings:
            self._cache = {}
        self._findings += settings.findings
        self._read_pins(previous.pins)
        paths = self._list_flow_paths(tree)
        pin_paths = map(layout.get_pin_path, SERVERS.get_entries(settings.settings))
        self._findings += check_source_submodules(tree, [layout.FLOWS, *paths, *pin_paths])
        self._findings += check_connection_programs(DependencyTracker(project))
        flow_files, test_files = _split_flows_and_tests(tuple(paths))
        has_same_limits = settings.settings.limits == previous.settings.settings.limits
        self._read_flows(flow_files, previous.loaded if has_same_limits else {})
        self._check_flows()
        lock_content = self._read(tree, layout.LOCK, MAX_GENERATED_BYTES)
        names, name_findings = self._tool_names.update(project.loaded, lock_content, served or {})
        self._findings += name_findings
        ignored = settings.settings.lint.ignore
        reported = [f for f in self._findings if f.severity == "error" or not (f.suppressed or f.rule in ignored)]
        return Analysis(
            settings.settings,
            {server: loaded.pin for server, loaded in project.pins.items() if loaded.pin},
            {flow_id: project.checked[flow_id] for flow_id in project.loaded},
            names,
            self._tool_names.lock,
            sorted(dict.fromkeys(reported), key=lambda finding: (finding.file, finding.line, finding.column)),
            test_files,
        )

    def list_scoped_templates(self, flow_id: str, replaced: Mapping[str, bytes] | None = None) -> list[ScopedTemplate]:
        """List a flow's templates with their scopes, as last analyzed except for the `replaced` files."""
        loaded, replaced = self._project.loaded[flow_id], replaced or {}
        if (path := loaded.document.path) in replaced:
            loaded = load_flow(SourceDocument(path, replaced[path]), self._project.settings.settings.limits)
        project = replace(self._project, tree=MemoryTree(replaced, self._project.tree))
        scoped: list[ScopedTemplate] = []
        check_flow(flow_id, loaded, DependencyTracker(project), scoped)
        return scoped

    def _read(self, tree: Tree, path: str, limit: int) -> bytes | None:
        try:
            return tree.read(path, limit)
        except UnreadableError as error:
            self._findings.append(make_file_finding(error.path, "yaml", str(error)))
            return None

    def _read_pins(self, previous: Mapping[str, LoadedPin]) -> None:
        project = self._project
        for server in SERVERS.get_entries(project.settings.settings):
            path = layout.get_pin_path(server)
            if (content := self._read(project.tree, path, MAX_GENERATED_BYTES)) is not None:
                is_same = server in previous and previous[server].content == content
                loaded = project.pins[server] = previous[server] if is_same else load_pin(SourceDocument(path, content))
                self._findings += [loaded.finding] if loaded.finding else []

    def _list_flow_paths(self, tree: Tree) -> list[str]:
        try:
            return tree.list_files(layout.FLOWS)
        except UnreadableError as error:
            self._findings.append(make_file_finding(error.path, "yaml", str(error)))
            return []

    def _read_flows(self, files: list[tuple[str, str]], previous: Mapping[str, LoadResult[Flow]]) -> None:
        project, limits = self._project, self._project.settings.settings.limits
        for flow_id, path in track(files, "Reading flows"):
            if flow_id in project.loaded:
                message = f"{path} and {project.loaded[flow_id].document.path} are both the flow `{flow_id}`"
                self._findings.append(make_file_finding(path, "yaml", message))
            elif not flow_id.isascii() and flow_id.encode(errors="replace").decode() != flow_id:
                self._findings.append(make_file_finding(ascii(path), "yaml", "this file's name is not valid UTF-8"))
            elif (content := self._read(project.tree, path, limits.file_bytes)) is not None:
                old = previous.get(flow_id)
                if old is None or old.document.content != content or old.document.path != path:
                    old = load_flow(SourceDocument(path, content), limits)
                project.loaded[flow_id] = old

    def _check_flows(self) -> None:
        project, previous = self._project, self._cache
        cached = self._calls
        self._calls = {
            loaded: cached[loaded] if loaded in cached else _find_calls(loaded) for loaded in project.loaded.values()
        }
        calls = {flow_id: self._calls[loaded] for flow_id, loaded in project.loaded.items()}
        order = sort_topologically(calls)
        self._cache = {}
        for flow_id in track(order.nodes, "Checking flows"):
            loaded, old = project.loaded[flow_id], previous.get(flow_id)
            lookups = DependencyTracker(project)
            if not old or old.loaded is not loaded or lookups.has_changed(old.recorded):
                old = _CachedCheck(loaded, check_flow(flow_id, loaded, lookups), lookups.recorded)
            self._cache[flow_id] = old
            project.checked[flow_id] = old.checked
            self._findings += old.checked.findings
        facts = ProjectFacts(project.settings.settings, project.checked, calls, order)
        for rule in project.rules.values():
            for document, problem in rule.check_project(facts):
                self._findings.append(locate(document, rule.apply_severity(problem)))


@lru_cache(maxsize=1)  # most edits do not change the list of files
def _split_flows_and_tests(paths: tuple[str, ...]) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the `(id, path)` of each flow, sorted by id, and the paths of the test files."""
    flows = sorted((layout.to_flow_id(path), path) for path in paths if layout.is_flow(path))
    return flows, list(filter(layout.is_test, paths))


def _find_calls(loaded: LoadResult[Flow]) -> dict[str, str]:
    """Map the id of each called flow to the first step that calls it."""
    calls: dict[str, str] = {}
    for step_id, step in loaded.model.steps.items() if loaded.model else ():
        for callee in step.kind.list_callees(step.spec):
            calls.setdefault(callee, step_id)
    return calls

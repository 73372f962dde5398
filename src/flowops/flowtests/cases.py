"""Loading of test files into cases, with their names validated against the project."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from flowops._utils.suggestions import find_closest, format_choices
from flowops.analysis.findings import Problem, locate, make_file_finding
from flowops.analysis.loader import LoadResult, load_model
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding, KeyPath
from flowops.flowtests.paths import UnknownStepError, find_step
from flowops.model.flow_test import FlowTest, FlowTests
from flowops.model.settings import Limits
from flowops.source.layout import FLOWS, is_test, to_flow_id
from flowops.source.tree import Tree, UnreadableError
from flowops.source.yaml.document import SourceDocument

# A suggestion compares a name with every choice. Unbounded, 1,000 tests of renamed tools would take minutes.
_MAX_COMPARISONS = 20_000


class FlowTestCase(NamedTuple):
    """One test, with its source document and the trigger that it calls."""

    document: SourceDocument
    position: int  # within the file's `tests`
    test: FlowTest
    key: TriggerKey


def get_tested_flow_id(test_file: str) -> str:
    return to_flow_id(test_file).removesuffix(".test")


def lint_test_files(tree: Tree, limits: Limits, bundle: Bundle | None) -> list[Finding]:
    """Lint the test files. Names are checked only if the project compiles."""
    if bundle is None:
        return [finding for loaded in read_test_files(tree, limits) for finding in loaded.findings]
    return read_cases(tree, bundle)[1]


def read_test_files(tree: Tree, limits: Limits) -> Iterator[LoadResult[FlowTests]]:
    try:
        paths = tree.list_files(FLOWS)
    except UnreadableError:
        return  # the analysis has reported it
    for path in filter(is_test, paths):
        try:
            yield load_model(SourceDocument(path, tree.read(path, limits.file_bytes) or b""), FlowTests, limits)
        except UnreadableError as error:
            yield LoadResult(SourceDocument(path, b""), findings=[make_file_finding(path, "yaml", str(error))])


def read_cases(tree: Tree, bundle: Bundle) -> tuple[list[FlowTestCase], list[Finding]]:
    """Load the valid cases, omitting each test with a finding and each file that fails validation."""
    cases: list[FlowTestCase] = []
    findings: list[Finding] = []
    names = _NameResolver(bundle)
    for loaded in read_test_files(tree, bundle.settings.limits):
        findings += loaded.findings
        if loaded.model is None or loaded.findings:
            continue
        for index, test in enumerate(loaded.model.tests):
            key = names.resolve_target(test, loaded.document.path)
            problems = list(names.find_unknown_names(test, key)) if isinstance(key, TriggerKey) else [key]
            findings += [locate(loaded.document, each._replace(path=("tests", index, *each.path))) for each in problems]
            if isinstance(key, TriggerKey) and not problems:
                test.now = test.now or loaded.model.now
                cases.append(FlowTestCase(loaded.document, index, test, key))
    return cases, findings


class _NameResolver:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._comparison_count = 0

    def resolve_target(self, test: FlowTest, path: str) -> TriggerKey | Problem:
        bundle = self._bundle
        if test.tool is not None:
            if tool := bundle.callable.get(test.tool) or bundle.tools.get(test.tool):
                return tool.key
            return self._suggest(f"there is no tool `{test.tool}`", ("tool",), test.tool, bundle.tools)
        key = TriggerKey(get_tested_flow_id(path), test.trigger or "")
        if key.flow not in bundle.flows:
            message = f"`trigger` is for the flow that this file is named for, and there is no flow `{key.flow}`"
            return Problem("unknown-reference", message, ("trigger",))
        if key.trigger in (triggers := bundle.flows[key.flow].plans):
            return key
        return self._suggest(f"there is no {key}", ("trigger",), key.trigger, triggers)

    def find_unknown_names(self, test: FlowTest, key: TriggerKey) -> Iterator[Problem]:
        for name in test.vars:
            if name not in self._bundle.settings.vars:
                yield self._suggest(f"there is no var `{name}`", ("vars", name), name, self._bundle.settings.vars)
        for section, paths in ((("mocks",), test.mocks), (("expect", "calls"), test.expect.calls)):
            for path in paths:
                try:
                    resolved = find_step(self._bundle, key.flow, path)
                except UnknownStepError as error:
                    yield self._suggest(f"`{key.flow}` has no step `{path}`", (*section, path), path, error.choices)
                    continue
                if not resolved.accepts_mocks:
                    message = f"`{path}` is a `{resolved.step.kind.name}` step, which sends no request of its own"
                    note = f"name a step of `{resolved.callee.flow}`, as `{path}.STEP`" if resolved.callee else None
                    yield Problem("schema", message, (*section, path), on_key=True, note=note)

    def _suggest(self, message: str, path: KeyPath, name: str, choices: Collection[str]) -> Problem:
        suggestion = find_closest(name, choices) if self._comparison_count < _MAX_COMPARISONS else None
        self._comparison_count += len(choices)
        note = f"choose from: {format_choices(choices)}" if choices else None
        on_key = path[-1] == name and len(path) > 1
        return Problem("unknown-reference", message, path, on_key, suggestion=suggestion, note=note)

"""Propagate a trigger's rename to other files: calling flows, tests and template files."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from flowops.analysis.findings import Problem, make_finding
from flowops.analysis.result import Analysis
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding, KeyPath, Span
from flowops.errors import FlowopsError
from flowops.flowtests.cases import get_tested_flow_id
from flowops.refactor.errors import RefactorError
from flowops.refactor.raw_flow import load_root_object, parse_yaml
from flowops.refactor.rename import TriggerRename, iter_objects, iter_template_splices, rename_in_calls, rename_keys
from flowops.source.tree import Tree, UnreadableError
from flowops.source.yaml import editor
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow

type FileChanges = dict[SourceDocument, bytes]  # new content by current document


def rename_in_callers(analysis: Analysis, rename: TriggerRename) -> FileChanges:
    changes: FileChanges = {}
    for checked in analysis.flows.values() if rename.new and rename.changes_names else ():
        if checked.id != rename.flow and checked.flow and rename.flow in _iter_callees(checked.flow):
            changes |= _rewrite_file(checked.document, partial(rename_in_calls, checked=checked, rename=rename))
    return changes


def _iter_callees(flow: Flow) -> Iterator[str | None]:
    yield from (*step.kind.list_callees(step.spec) for step in flow.steps.values())
    yield from (action.flow for view in flow.views for action in view.actions)


def _rewrite_file(document: SourceDocument, rewrite: Callable[[bytes], bytes]) -> FileChanges:
    try:
        content = rewrite(document.content)
    except FlowopsError as error:
        raise RefactorError(f"Not saved: the new name cannot be written into {document.path}: {error}") from error
    return {document: content} if content != document.content else {}


def _list_tool_names(analysis: Analysis, flow: str, trigger: str | None) -> list[str]:
    """Return the trigger's tool name, then its aliases."""
    model, name = analysis.flows[flow].flow, analysis.names.get(TriggerKey(flow, trigger or ""))
    aliases = [*each.aliases for each in (model.triggers if model else ()) if each.name == trigger]
    return [name, *aliases] if name else []


def find_test_files(analysis: Analysis, tree: Tree, rename: TriggerRename) -> list[SourceDocument]:
    """Return the test files that may call the trigger."""
    names, documents = _list_tool_names(analysis, rename.flow, rename.old), []
    for path in analysis.test_files:
        with suppress(UnreadableError):
            document = SourceDocument(path, tree.read(path, analysis.settings.limits.file_bytes) or b"")
            if get_tested_flow_id(path) == rename.flow or any(name in document.text for name in names):
                documents.append(document)
    return documents


def rename_in_tests(
    tests: list[SourceDocument], before: Analysis, after: Analysis, rename: TriggerRename
) -> FileChanges:
    old, new = _list_tool_names(before, rename.flow, rename.old), _list_tool_names(after, rename.flow, rename.new)

    def rewrite(document: SourceDocument, content: bytes) -> bytes:
        names: list[tuple[KeyPath, str | None]] = []
        arguments = []
        for index, test in iter_objects((load_root_object(document) or {}).get("tests")):
            if test.get("tool") in old:
                names += [(("tests", index, "tool"), new[0])] if new and test["tool"] not in new else []
            elif get_tested_flow_id(document.path) == rename.flow and str(test.get("trigger")) == rename.old:
                names.append((("tests", index, "trigger"), rename.new))
            else:
                continue
            arguments.append((("tests", index, "arguments"), test.get("arguments")))
        return rename_keys(editor.update_items(content, names), arguments, rename.parameters)

    changes: FileChanges = {}
    for document in tests if rename.new else ():
        changes |= _rewrite_file(document, partial(rewrite, document))
    return changes


def check_template_files(analysis: Analysis, content: bytes, rename: TriggerRename) -> Iterator[Finding]:
    """Report stale references in template files, which are not rewritten because other flows may share them."""
    if not (facts := analysis.flows[rename.flow].facts) or not facts.files:
        return
    by_text = {each.template_file.text: each.template_file for each in facts.references if each.template_file}
    for path, text, splices in iter_template_splices(parse_yaml(content), rename, facts.files):
        for start, end, new in splices if path[-1] == "file" and text in by_text else ():
            message = f"`{text[start:end]}` must become `{new}`; template files are not edited here"
            yield make_finding(by_text[text], Span(start, end), Problem("unknown-reference", message))

"""Rewrite a flow's references to a renamed trigger or parameter."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.analysis.checked_flow import CheckedFlow
from flowops.diagnostics import KeyPath
from flowops.expr.syntax import Template, quote_string
from flowops.expr.tree import ArrayExpr, CallExpr, Const, Expr, get_path
from flowops.refactor.raw_flow import iter_templates, parse_yaml
from flowops.source.yaml import editor
from flowops.source.yaml.splices import Splice, apply_splices

_COMPARISONS = ("==", "!=", "in", "not in")
_MAX_PASSES = 6  # a folded scalar keeps its line breaks if each pass applies one splice


class TriggerRename(NamedTuple):
    """The old and new names of a trigger and its parameters."""

    flow: str
    old: str
    new: str | None  # None if the trigger was deleted
    parameters: Mapping[str, str]  # new names by old name

    @property
    def changes_names(self) -> bool:
        return self.old != self.new or bool(self.parameters)


def rename_in_own_flow(content: bytes, checked: CheckedFlow, rename: TriggerRename) -> bytes:
    """Update the templates, `only` arrays and calls of the flow that defines the trigger."""
    data = parse_yaml(content)
    templates = [template for template in iter_template_splices(data, rename) if template[2]]
    for index in range(_MAX_PASSES):
        count = index + 1 if index + 1 < _MAX_PASSES else None
        changes = [(path, apply_splices(text, each[:count])) for path, text, each in templates if len(each) > index]
        content = editor.update_items(content, changes)
    if rename.old not in _get_parameter_names(data):
        content = editor.update_items(content, list(_iter_only_changes(data, rename)))
    return rename_in_calls(content, checked, rename) if rename.new else content


def rename_in_calls(content: bytes, checked: CheckedFlow, rename: TriggerRename) -> bytes:
    """Update the steps and actions that call the trigger. A call may omit `trigger` if the flow has only one."""
    calls = [
        (path, call)
        for path, call, callee in _iter_calls(parse_yaml(content), checked)
        if callee == rename.flow and str(call.get("trigger") or rename.old) == rename.old
    ]
    paths = [(*path, "trigger") for path, call in calls if str(call.get("trigger")) == rename.old != rename.new]
    content = editor.update_items(content, [(path, rename.new) for path in paths])
    return rename_keys(content, [((*path, "args"), call.get("args")) for path, call in calls], rename.parameters)


def rename_keys(content: bytes, objects: Iterable[tuple[KeyPath, Json]], renamed: Mapping[str, str]) -> bytes:
    for path, value in objects:
        renames = {old: new for old, new in renamed.items() if isinstance(value, dict) and old in value}
        temporary = {old: f"{old}/renamed" for old in renames if old in renames.values()}  # for swapped names
        for old, new in [*temporary.items(), *((temporary.get(old, old), new) for old, new in renames.items())]:
            content = editor.rename_key(content, (*path, old), new)
    return content


def iter_template_splices(
    data: JsonObject, rename: TriggerRename, files: JsonObject | None = None
) -> Iterator[tuple[KeyPath, str, list[Splice]]]:
    """Yield each template with its splices. A reference that another trigger's parameter also satisfies is kept."""
    triggers = _get_parameter_names(data)
    is_renamed = rename.old not in triggers
    if rename.new is None or not (is_renamed or rename.parameters):
        return
    for path, entry in _iter_entries(data):
        names = [rename.new if name == rename.old else name for name in _get_only(path, entry) or triggers]
        shared = {*triggers.get(name, ()) for name in names if name != rename.new}
        parameters = {old: new for old, new in rename.parameters.items() if rename.new in names and old not in shared}
        for key_path, template in iter_templates(entry, path, files) if parameters or is_renamed else ():
            splices = set(_iter_input_splices(template, parameters))
            if is_renamed and "trigger" in template.source:
                splices.update(
                    Splice(constant.start, constant.end, quote_string(rename.new, template.source[constant.start]))
                    for constant in _iter_trigger_constants(template.body)
                    if constant.value == rename.old
                )
            yield key_path, template.source, sorted(splices)


def _iter_input_splices(template: Template, renamed: Mapping[str, str]) -> Iterator[Splice]:
    for root, key, start, end, _ in template.references:
        if root == "input" and key is not None and key in renamed:
            is_dotted = (last := template.source[start:end].rstrip("] ")[-1]) not in "'\""
            name = renamed[key]
            lookup = f".{name}" if is_dotted and name.isidentifier() else f"[{quote_string(name, last)}]"
            yield Splice(start, end, f"input{lookup}")


def _iter_only_changes(data: JsonObject, rename: TriggerRename) -> Iterator[tuple[KeyPath, str | None]]:
    for path, entry in _iter_entries(data):
        only = _get_only(path, entry)
        # Removing the last name would apply the entry to every trigger, so it is kept for lint to report.
        if rename.new or set(only) != {rename.old}:
            yield from (((*path, "only", index), rename.new) for index, name in enumerate(only) if name == rename.old)


def iter_objects(array: Json) -> Iterator[tuple[int, JsonObject]]:
    return (pair for pair in enumerate(array if isinstance(array, list) else ()) if isinstance(pair[1], dict))


def _get_parameter_names(data: JsonObject) -> dict[str, list[str]]:
    return {
        str(trigger.get("name")): list(parameters) if isinstance(parameters := trigger.get("parameters"), dict) else []
        for _, trigger in iter_objects(data.get("triggers"))
    }


def _iter_entries(data: JsonObject) -> Iterator[tuple[KeyPath, Json]]:
    for section in ("steps", "returns", "views"):
        value = data.get(section)
        entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        yield from (((section, key), entry) for key, entry in entries)
    yield ("output",), data.get("output")


def _get_only(path: KeyPath, entry: Json) -> list[str]:
    only = entry.get("only") if isinstance(entry, dict) and path != ("output",) else None
    return list(map(str, only)) if isinstance(only, list) else []


def _iter_calls(data: JsonObject, checked: CheckedFlow) -> Iterator[tuple[KeyPath, JsonObject, str]]:
    """Yield `(path, raw call, callee id)` for each view action and each step whose kind reports a call."""
    steps = checked.flow.steps if checked.flow else {}
    for path, entry in _iter_entries(data):
        if path[0] == "views" and isinstance(entry, dict):
            for index, action in iter_objects(entry.get("actions")):
                yield (*path, "actions", index), action, str(action.get("flow") or checked.id)
        elif path[0] == "steps" and isinstance(entry, dict) and (step := steps.get(str(path[1]))):
            call, spec = step.kind.call(step.spec), entry.get(step.kind.name)
            if call and isinstance(spec, dict):
                yield (*path, step.kind.name), spec, call.flow


def _iter_trigger_constants(node: object) -> Iterator[Const]:
    """Yield each constant that is compared with `trigger`."""
    if isinstance(node, CallExpr) and node.name.value in _COMPARISONS and ("trigger",) in map(get_path, node.args):
        for side in node.args:
            yield from (item for item in (side.items if isinstance(side, ArrayExpr) else [side]) if type(item) is Const)
    if isinstance(node, Expr):
        node = [getattr(node, field.name) for field in fields(node)]
    if isinstance(node, list | tuple | dict):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _iter_trigger_constants(child)

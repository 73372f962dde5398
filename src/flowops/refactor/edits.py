"""Add, update, move or delete the value at a key path of a flow file, preserving comments and formatting."""

import json
from typing import Any, Literal, NamedTuple

from flowops._utils.json import Json, JsonObject, format_key_path, get_at_path
from flowops._utils.key_paths import find_at_path, has_key
from flowops.analysis.checked_flow import CheckedFlow
from flowops.diagnostics import KeyPath
from flowops.errors import FlowopsError
from flowops.model.base import Model, doc
from flowops.model.trigger import Trigger
from flowops.model.views import View
from flowops.refactor.errors import RefactorError
from flowops.refactor.raw_flow import load_root_object, parse_yaml
from flowops.refactor.rename import TriggerRename, rename_in_own_flow
from flowops.source.yaml import editor
from flowops.source.yaml.loader import YamlError
from flowops.source.yaml.syntax_tree import SyntaxTree

# The order in which new keys are inserted: at the root, and in an entry of each section.
_ROOT_KEYS = ["triggers", "steps", "returns", "output", "views"]
_ENTRY_KEYS: dict[str | int, list[str]] = {
    "triggers": [field.alias or name for name, field in Trigger.model_fields.items()],
    "views": list(dict.fromkeys(["layout", "only", "when", *View.model_fields])),
}


class FlowEdit(Model):
    """A change to the value at a key path. `add` appends to an array; `update` creates a missing key."""

    action: Literal["add", "update", "move", "delete"] = doc("The operation.")
    to: int = doc("The destination index of a `move`.", 0, ge=0)
    before: Any = doc("The value when editing began.", None)
    after: Any = doc("The edited value. Only its differences from `before` are written.", None)
    yaml_keys: list[str] = doc("The keys of `after` whose strings are parsed as YAML, unless they are templates.", list)
    renamed: dict[str, str] = doc("New names of a trigger's parameters, by old name.", dict)


class EditResult(NamedTuple):
    """A flow file's new content, and the rename that other files must follow."""

    content: bytes
    rename: TriggerRename | None = None  # set for any change to a trigger, since its tool name alone may change


def describe_add_conflict(path: KeyPath, data: JsonObject) -> str | None:
    """Return why no entry may be appended at `path`, or None if one may."""
    rule = "A flow ends in views or in return values, never both."
    if path == ("views",) and (data.get("returns") or data.get("output") is not None):
        existing = "return values" if data.get("returns") else "output"
        return f"A view cannot be added: this flow has {existing}. {rule} Delete its {existing} first."
    if path == ("returns",) and data.get("views"):
        return f"A return value cannot be added: this flow has views. {rule} Delete its views first."
    return None


def apply_edit(checked: CheckedFlow, path: KeyPath, edit: FlowEdit) -> EditResult:
    """Return the flow's content after `edit` at `path`, with its references to a renamed trigger updated."""
    if (data := load_root_object(checked.document)) is None:
        raise RefactorError(f"{checked.document.path} cannot be edited here until it is valid YAML.")
    try:
        content = _edit_content(checked.document.content, data, path, edit)
        trigger = find_at_path(data, path[:2]) if path[0] == "triggers" and len(path) > 1 else None
        if edit.action in ("add", "move") or not isinstance(trigger, dict) or "name" not in trigger:
            return EditResult(content)
        is_deleted = edit.action == "delete" and len(path) == 2
        name = None if is_deleted else str(get_at_path(parse_yaml(content), path[:2]).get("name", trigger["name"]))
        rename = TriggerRename(checked.id, str(trigger["name"]), name, edit.renamed)
        return EditResult(rename_in_own_flow(content, checked, rename) if rename.changes_names else content, rename)
    except FlowopsError as error:
        raise RefactorError(str(error)) from error


def _edit_content(content: bytes, data: JsonObject, path: KeyPath, edit: FlowEdit) -> bytes:
    parent, key = find_at_path(data, path[:-1]), path[-1]
    if edit.action == "add" and (conflict := describe_add_conflict(path, data)):
        raise RefactorError(conflict)
    if not has_key(parent, key):
        if isinstance(key, int) or edit.action in ("move", "delete"):
            raise RefactorError(f"There is no `{format_key_path(path)}`.")
        value = _parse_yaml_keys(edit.after, edit.yaml_keys)
        return _insert_key(content, path, [value] if edit.action == "add" else value)
    if edit.action == "add":
        return editor.append(content, path, _parse_yaml_keys(edit.after, edit.yaml_keys))
    if edit.action == "update":
        return _update_value(content, path, parent[key], edit)
    if edit.action == "delete":  # deleting a section's last entry deletes the section
        return editor.delete(content, path[:1] if len(path) == 2 and len(parent) == 1 < len(data) else path)
    if not isinstance(key, int):
        raise RefactorError(f"`{format_key_path(path)}` cannot be moved: it is not an array item.")
    return editor.move(content, path[:-1], key, edit.to)


def _insert_key(content: bytes, path: KeyPath, value: Json) -> bytes:
    order = _ROOT_KEYS if len(path) == 1 else _ENTRY_KEYS.get(path[0], []) if len(path) == 3 else []
    later_keys = order[order.index(str(path[-1])) + 1 :] if path[-1] in order else []
    return editor.set_value(content, path, value, before=later_keys)


def _parse_yaml_keys(entry: Json, keys: list[str]) -> Json:
    if not isinstance(entry, dict):
        return entry
    return {key: _parse_field(key, value) if key in keys else value for key, value in entry.items()}


def _parse_field(key: str, text: Json) -> Json:
    if not isinstance(text, str) or text.lstrip().startswith(("{{", "{%")):
        return text
    try:
        value = parse_yaml(text.encode())
    except YamlError as error:
        raise RefactorError(f"`{key}` is neither an expression nor valid YAML: {error}") from error
    for comment in SyntaxTree(text).find_comments():
        raise RefactorError(f"In `{key}`, `{comment}` is a comment and would be lost. Quote it, or add it in the file.")
    return value


def _update_value(content: bytes, path: KeyPath, current: Json, edit: FlowEdit) -> bytes:
    before, after = edit.before, edit.after
    if path[:-1] == ("triggers",) and not isinstance(after, dict):
        raise RefactorError("A trigger must be an object.")
    if edit.renamed:
        content, before = _rename_parameters(content, path, before, edit.renamed)
        current = get_at_path(parse_yaml(content), path)
    if not isinstance(before, dict) or not isinstance(after, dict) or not isinstance(current, dict):
        if before == after:
            return content
        return editor.set_value(content, path, _parse_yaml_keys(after, edit.yaml_keys))
    changed_keys = [key for key in edit.yaml_keys if before.get(key) != after.get(key)]
    merged = _merge_changes(current, before, _parse_yaml_keys(after, changed_keys))
    for key in merged:
        if key not in current:
            content = _insert_key(content, (*path, key), merged[key])
    key_order = current if merged.keys() <= current.keys() else get_at_path(parse_yaml(content), path)
    return editor.set_value(content, path, {key: merged[key] for key in key_order if key in merged} | merged)


def _merge_changes(current: Json, before: Json, after: Json) -> Json:
    """Merge three ways, so that unchanged values are not altered by a round trip through the client's JSON."""
    if json.dumps(before) == json.dumps(after):
        return current
    if not (isinstance(current, dict) and isinstance(before, dict) and isinstance(after, dict)):
        return after
    retained = {key: value for key, value in current.items() if key in after or key not in before}
    return retained | {
        key: _merge_changes(current[key], before[key], value) if key in current and key in before else value
        for key, value in after.items()
        if key in current or key not in before or before[key] != value
    }


def _rename_parameters(content: bytes, path: KeyPath, before: Json, renamed: dict[str, str]) -> tuple[bytes, Json]:
    if not isinstance(before, dict) or not isinstance(parameters := before.get("parameters"), dict):
        raise RefactorError("There are no parameters to rename.")
    # A new name that is already in use, as in a swap, is left to `_merge_changes`.
    renames = {old: new for old, new in renamed.items() if new not in parameters}
    for old, new in renames.items():
        content = editor.rename_key(content, (*path, "parameters", old), new)
    return content, before | {"parameters": {renames.get(name, name): spec for name, spec in parameters.items()}}

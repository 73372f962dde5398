"""Changes to one tool's client-visible definition: parameters, output, scopes and descriptions."""

import json
from collections import defaultdict
from collections.abc import Iterator

from flowops._utils.json import Json, JsonObject, to_canonical
from flowops.bundle.lockfile import Tool
from flowops.diff.changes import LEVEL_BY_RULE, RuleMessage
from flowops.diff.describe import format_change, is_equal, quote, summarize_edits
from flowops.diff.normalize import DataObject, normalize_data
from flowops.diff.revision import Revision
from flowops.model.parameter import get_branches
from flowops.schema.compatibility import (
    Difference,
    find_argument_breaks,
    find_argument_gains,
    find_result_breaks,
    find_result_gains,
)
from flowops.schema.variants import normalize_schema

Subschemas = list[tuple[str, JsonObject]]  # (value path, subschema)
type PathChange = tuple[str, str, str]  # (parameter path, rule id, message)

_ARGUMENT_BREAKS = {"listed": "parameter-removed", "required": "parameter-required", "values": "parameter-narrowed"}
_ARGUMENT_GAINS = {"listed": "parameter-added", "required": "parameter-widened", "values": "parameter-widened"}
_RESULT_BREAKS = {"listed": "output-removed", "required": "output-removed", "values": "output-retyped"}
_ANNOTATIONS = ("description", "title", "examples")
_RULE_BY_KEYWORD = dict.fromkeys(_ANNOTATIONS, "description-changed") | {"default": "default-changed"}


def compare_contracts(old: Tool, new: Tool, revision: Revision) -> Iterator[RuleMessage]:
    """Compare two definitions of a tool; `new` belongs to `revision`."""
    if old is new:
        return
    if json.dumps(old.inputSchema) != json.dumps(new.inputSchema):
        yield from _compare_parameters(old, new, revision)
    if old.outputSchema != new.outputSchema:
        breaks = find_result_breaks(old.outputSchema, new.outputSchema)
        yield from ((_RESULT_BREAKS[each.kind], each.to_message("output")) for each in breaks)
        for each in _exclude_broken(find_result_gains(old.outputSchema, new.outputSchema), breaks):
            yield "output-added", each.to_message("output")
    for scope in sorted(set(new.scopes) - set(old.scopes)):
        yield "scope-added", f"callers now need the scope {quote(scope)}"
    for scope in sorted(set(old.scopes) - set(new.scopes)):
        yield "scope-removed", f"callers no longer need the scope {quote(scope)}"
    if old.description != new.description:
        yield "description-changed", f"the description changed {format_change(old.description, new.description)}"
    if old.annotations.get("readOnlyHint") and not new.annotations.get("readOnlyHint"):
        yield "now-writes", "it was read-only, and now writes"
    elif old.annotations != new.annotations:
        for hint in sorted(old.annotations.keys() | new.annotations.keys()):
            if old.annotations.get(hint) != new.annotations.get(hint):
                edit = format_change(old.annotations.get(hint), new.annotations.get(hint))
                yield "annotations-changed", f"{quote(hint)} changed {edit}"


def normalize_parameters(schema: JsonObject) -> JsonObject:
    """Map each parameter to all that decides the value a flow receives for it."""
    parameters = {}
    for name, parameter in schema.get("properties", {}).items():
        # Unlike validation, coercion and defaults depend on the order of a union's branches.
        branches = {
            f"{path}|{index}".lstrip("|"): normalize_schema(branch, without=_ANNOTATIONS)
            for path, part in _iter_subschemas(parameter, "")
            for index, branch in enumerate(get_branches(part))
        }
        normalized = normalize_schema(parameter, without=_ANNOTATIONS)
        for _, part in _iter_subschemas(normalized, ""):
            if "default" in part:
                part["default"] = normalize_data(part["default"])
            if any(type(each) is dict and "default" in each for each in part.get("properties", {}).values()):
                part["properties"] = DataObject(part["properties"])  # defaults are filled in in this order
        parameters[name] = normalized | {
            "branches": branches or None,
            "optional": name not in schema.get("required", ()),
        }
    return parameters


def _compare_parameters(old: Tool, new: Tool, revision: Revision) -> Iterator[RuleMessage]:
    """In a tool with a sink, raise every change to `review`, except a new parameter that its flow never reads."""
    changes, sink = list(_classify_parameters(old.inputSchema, new.inputSchema)), revision.find_sink(new.key)
    before, after = normalize_parameters(old.inputSchema), normalize_parameters(new.inputSchema)
    for name in after if sink else ():
        if is_equal(before[name], after[name]) if name in before else not revision.may_read_parameter(new.flow, name):
            continue
        own_changes = [change for change in changes if f"{change[0]}.".startswith((f"{name}.", f"{name}["))]
        messages = [message for _, rule, message in own_changes if LEVEL_BY_RULE[rule] == "safe"]
        if all(rule == "description-changed" for _, rule, _ in own_changes):
            messages.append(summarize_edits(before.get(name), after[name], ("parameters", name)))
        yield from (("sensitive-parameter-changed", f"{text}; it can affect {sink}") for text in messages)
        changes = [change for change in changes if change not in own_changes or LEVEL_BY_RULE[change[1]] != "safe"]
    yield from ((rule, message) for _, rule, message in changes)


def _classify_parameters(old: JsonObject, new: JsonObject) -> Iterator[PathChange]:
    """Yield each parameter change that a client can see."""
    breaks, gains = find_argument_breaks(old, new), find_argument_gains(old, new)
    yield from ((each.path, _ARGUMENT_BREAKS[each.kind], each.to_message("parameter")) for each in breaks)
    for each in _exclude_broken(gains, breaks):
        yield each.path, _ARGUMENT_GAINS[each.kind], each.to_message("parameter")
    reported = {each.path for each in (*breaks, *gains) if each.kind != "values"}
    yield from _compare_annotations(list(_iter_subschemas(old, "")), list(_iter_subschemas(new, "")), reported)


def _compare_annotations(before: Subschemas, after: Subschemas, reported: set[str]) -> Iterator[PathChange]:
    """Compare annotations and defaults, except for paths already reported as added, removed or required."""
    new_keys = reported - {path for path, _ in before}
    new_key_prefixes = tuple(f"{path}{separator}" for path in new_keys for separator in ".[")
    paths = [path for path in dict(after) if path not in new_keys and not path.startswith(new_key_prefixes)]
    required = {f"{path}.{name}" for path, schema in after for name in schema.get("required", ())}
    for keyword, rule in _RULE_BY_KEYWORD.items():
        old, new = _collect_keyword(before, keyword), _collect_keyword(after, keyword)
        for path in paths:
            if is_equal(old.get(path), new.get(path)) or (keyword == "default" and path in reported):
                continue
            if keyword == "default" and path in required and path not in new:  # its default made it optional
                yield path, "parameter-required", f"parameter {quote(path)} is required, and no longer has a default"
            else:
                edit = format_change(old.get(path), new.get(path), (path, keyword))
                yield path, rule, f"the {keyword} of parameter {quote(path)} changed {edit}"


def _collect_keyword(schemas: Subschemas, keyword: str) -> JsonObject:
    """Map each path to the value of `keyword`, or to its sorted values if a union has several."""
    values: dict[str, list[Json]] = defaultdict(list)
    for path, schema in schemas:
        if (value := schema.get(keyword)) is not None:
            values[path].append(value.strip() if keyword in ("description", "title") else normalize_data(value))
    return {path: sorted(found, key=to_canonical) if found[1:] else found[0] for path, found in values.items()}


def _exclude_broken(gains: list[Difference], breaks: list[Difference]) -> list[Difference]:
    """Drop gains at a path that also has a break, so that a changed type is reported once."""
    broken = {each.path for each in breaks}
    return [each for each in gains if each.path not in broken]


def _iter_subschemas(schema: Json, path: str) -> Iterator[tuple[str, JsonObject]]:
    """Yield `(value path, subschema)` for `schema` and each schema nested in it."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for name, inner in schema.get("properties", {}).items():
        yield from _iter_subschemas(inner, f"{path}.{name}" if path else name)
    yield from _iter_subschemas(schema.get("items"), f"{path}[]")
    for branch in get_branches(schema):
        yield from _iter_subschemas(branch, path)

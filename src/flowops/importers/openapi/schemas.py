"""Inlines schemas for parameters and responses, truncating recursive or very large ones."""

import json
from collections import deque
from dataclasses import dataclass, field

from flowops._utils.credentials import is_credential
from flowops._utils.json import JSON_TYPE_OF, Json, JsonObject
from flowops.expr.values import to_text
from flowops.importers.client_compat import expand_open_schema, is_portable_name
from flowops.importers.draft import drop_empty
from flowops.importers.openapi.constraints import convert_constraints
from flowops.importers.openapi.document import get_text
from flowops.importers.openapi.flattening import FlatSchema, SchemaFlattener

_MAX_DEPTH = 8
# A model reads a tool's parameters on every turn; a response's schema is read only by lint.
_PARAMETER_PARTS = 250
_RESPONSE_PARTS = 120


@dataclass
class InlinedSchema:
    """A schema without `$ref`s, and what inlining dropped from it."""

    schema: JsonObject = field(default_factory=dict)
    is_truncated: bool = False
    unresolved: list[str] = field(default_factory=list)
    unchecked: list[tuple[str, str]] = field(default_factory=list)  # (property name, dropped keyword)


def inline_schema(
    root: FlatSchema, name: str, flattener: SchemaFlattener, *, is_parameter: bool, spread: bool = False
) -> InlinedSchema:
    """Inline the schema of a parameter or a response breadth-first, so that truncation removes the deepest levels.

    With `spread`, the properties of `root` become top-level parameters, which can be renamed.
    """
    result = InlinedSchema()
    queue: deque[tuple[FlatSchema, str, JsonObject, tuple[int, ...]]] = deque([(root, name, result.schema, ())])
    with_options, parts = [], []
    omissible: list[JsonObject] = []
    budget, excluded_by = (_PARAMETER_PARTS, "readOnly") if is_parameter else (_RESPONSE_PARTS, "writeOnly")
    while queue:
        flat, name, output, ancestors = queue.popleft()
        output |= _build_keywords(flat, name) if is_parameter else _build_type(flat)
        if is_parameter and "enum" not in output:
            kept, dropped = convert_constraints(flat)
            output |= {} if "anyOf" in output else kept
            result.unchecked += ((name, keyword) for keyword in dropped)
        parts.append(output)
        if flat.unresolved:
            result.unresolved.append(flat.unresolved)
        size = len(flat.options or flat.properties)
        if not size and flat.items is None:
            continue
        if flat.identity in ancestors or len(ancestors) == _MAX_DEPTH or (ancestors and size > max(budget, 0)):
            result.is_truncated = True
            continue
        budget -= size
        ancestors = (*ancestors, flat.identity)
        if flat.options:
            output["anyOf"] = [{} for _ in flat.options]
            output.pop("type", None)
            queue += ((each, name, output["anyOf"][n], ancestors) for n, each in enumerate(flat.options))
            with_options.append((flat, output))
        elif "array" in flat.types and flat.items is not None:
            queue.append((flattener.flatten(flat.items), name, output.setdefault("items", {}), ancestors))
        elif "object" in flat.types:
            children = {key: flattener.flatten(each) for key, each in flat.properties.items()}
            children = {key: each for key, each in children.items() if each.keywords.get(excluded_by) is not True}
            keeps_names = is_parameter and not (spread and flat is root)
            unportable = [key for key in children if keeps_names and not is_portable_name(key)]
            if unportable:
                output |= _with_note(output, "It also takes the keys", unportable)
                children = {key: each for key, each in children.items() if key not in unportable}
            properties: JsonObject = {key: {} for key in children}
            queue += ((each, key, properties[key], ancestors) for key, each in children.items())
            required = [key for key in flat.required if key in children]
            if is_parameter:
                omissible += (each for key, each in properties.items() if key not in required)
            elif len(required) < len(children):  # lint takes a schema without `required` to mean that all are sent
                output |= drop_empty(required=required)
            is_open = bool(unportable or (children and flat.is_open))
            output |= drop_empty(additionalProperties=is_open or None, properties=properties)
    for output in parts if is_parameter else ():
        output |= expand_open_schema(output)
    for output in omissible:
        output["optional"] = True
    for flat, output in reversed(with_options):
        _simplify_union(flat, output)
    return result


def _simplify_union(flat: FlatSchema, output: JsonObject) -> None:
    options = list({json.dumps(option): option for option in output.pop("anyOf")}.values())
    if flat.nullable and not any("null" in each.get("type", ()) for one in options for each in one.get("anyOf", [one])):
        options.append({"type": "null"})
    output |= options[0] | output if len(options) == 1 else {"anyOf": options}


def _format_types(names: list[str], nullable: bool) -> JsonObject:
    listed = [*names, "null"] if names and nullable else names
    return drop_empty(type=listed[0] if len(listed) == 1 else listed)


def _build_type(flat: FlatSchema) -> JsonObject:
    """Return the `type` keyword, which a union keeps even if its branches are truncated."""
    types = flat.types
    if flat.options and all(option.types for option in flat.options):
        types = list(dict.fromkeys(*option.types for option in flat.options))
    return _format_types(types, flat.nullable)


def _build_keywords(flat: FlatSchema, name: str) -> JsonObject:
    keywords = flat.keywords
    output = _build_type(flat) | drop_empty(description=_build_description(keywords, name))
    if isinstance(keywords.get("enum"), list) and (choices := _get_choices(flat)):
        nullable = flat.nullable or None in keywords["enum"]
        if all(isinstance(choice, str) for choice in choices):
            one_of = {"type": "string", "enum": choices}
            rest = drop_empty(description=output.get("description"))
            return rest | {"anyOf": [one_of, {"type": "null"}]} if nullable else {"type": "string"} | rest | one_of
        types = list(dict.fromkeys(JSON_TYPE_OF[type(choice)] for choice in choices))
        # Some clients accept only strings in `enum`.
        return _with_note(output | _format_types(types, nullable), "One of", choices)
    return output


def _with_note(output: JsonObject, heading: str, values: list[Json]) -> JsonObject:
    sentence = f"{heading}: {', '.join(map(to_text, values))}."
    return output | {"description": f"{output.get('description', '')} {sentence}".strip()}


def _build_description(keywords: JsonObject, name: str) -> str:
    """Build the description. A default is described, not sent: in an update it would overwrite a stored value."""
    text, default = get_text(keywords, "description"), keywords.get("default")
    if keywords.get("deprecated") is True and "deprecated" not in text.lower():
        text = f"Deprecated. {text}".strip()
    if default in (None, "", [], {}) or is_credential(name, default) or "default" in text.lower():
        return text
    return f"{text} (default: {to_text(default)})" if text else f"Default: {to_text(default)}"


def _get_choices(flat: FlatSchema) -> list[Json]:
    """Return the `enum` values, as strings if the type is string: YAML parses `[1, true]` as other types."""
    choices = [choice for choice in flat.keywords["enum"] if choice is not None]
    if flat.types == ["string"]:
        choices = list(map(to_text, choices))
    elif flat.types == ["array"] and not all(isinstance(choice, list) for choice in choices):
        return []  # meant for the items
    return list({json.dumps(choice): choice for choice in choices}.values())

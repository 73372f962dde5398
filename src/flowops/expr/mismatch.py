"""Finds the certain mismatches between an inferred type and a JSON Schema."""

import json
import operator
from collections.abc import Iterator
from typing import NamedTuple

from flowops._utils.json import Json, JsonObject, format_key_path
from flowops._utils.suggestions import find_closest, format_choices
from flowops.expr import types
from flowops.expr.tree import Path
from flowops.expr.types import ABSENT, KIND_NAMES, UNKNOWN, ListType, ObjectType, Type
from flowops.schema.references import list_conjuncts, resolve_local

MAX_DEPTH = 48
MAX_VISITS = 20_000

_BOUNDS = (
    ("minimum", operator.ge, "at least"),
    ("maximum", operator.le, "at most"),
    ("exclusiveMinimum", operator.gt, "more than"),
    ("exclusiveMaximum", operator.lt, "less than"),
)


class Mismatch(NamedTuple):
    """One way in which a value violates a schema."""

    path: Path  # into the value; for a missing key, the path of the object
    message: str
    on_key: bool = False  # the key at the end of the path is wrong, not its value
    suggestion: str | None = None
    choices: tuple[str, ...] = ()


def find_mismatches(t: Type, schema: Json, *, null_omits: bool = False) -> list[Mismatch]:
    """Return the certain mismatches between `t` and `schema`.

    At the top level, a key that the schema does not list is a mismatch unless it allows additional properties.
    With `null_omits`, null omits an optional key, as it does for a trigger's parameters.
    """
    return list(dict.fromkeys(_Matcher(schema, null_omits).match(t, [schema], (), 0)))


def get_schema_kinds(schema: JsonObject) -> list[str]:
    """Return the JSON types that `schema` declares or implies; empty if it allows any."""
    declared = schema.get("type")
    if declared is None:
        return ["object"] if "properties" in schema else ["array"] if "items" in schema else []
    kinds = declared if isinstance(declared, list) else [declared]
    return kinds if all(isinstance(kind, str) and kind in KIND_NAMES for kind in kinds) else []


def _get_typed(schema: JsonObject, keyword: str, expected: type) -> Json:
    value = schema.get(keyword)
    return value if isinstance(value, expected) else expected()


def _format_subject(path: Path) -> str:
    return f"argument `{format_key_path(path)}`" if path else "the arguments"


def _get_kinds(schema: JsonObject) -> list[str]:
    kinds = get_schema_kinds(schema) if "type" in schema else []
    return [*kinds, "null"] if kinds and schema.get("nullable") is True else kinds


def _matches_kind(t: Type, kinds: list[str]) -> bool:
    if not kinds or t.kind in kinds or (t.kind == "integer" and "number" in kinds):
        return True
    return t.kind == "number" and "integer" in kinds and (t.value is UNKNOWN or t.value % 1 == 0)


def _make_type_mismatch(t: Type, kinds: list[str], path: Path) -> Mismatch:
    expected = types.join_with_or([KIND_NAMES[kind] for kind in kinds])
    return Mismatch(path, f"{_format_subject(path)} must be {expected}, not {types.describe_type(t)}")


class _Matcher:
    def __init__(self, root: Json, null_omits: bool) -> None:
        self.root = root
        self.null_omits = null_omits
        self.visits = 0

    def flatten(self, schemas: list[Json]) -> list[JsonObject]:
        """Return all schemas that apply, following `$ref` and `allOf`."""
        found: dict[int, JsonObject] = {}
        pending = list(schemas)
        while pending:
            schema = pending.pop(0)
            self.visits += 1
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                pending += list_conjuncts(schema, self.resolve_reference, target_first=False)
        return list(found.values())

    def resolve_reference(self, reference: Json) -> Json:
        return resolve_local(self.root, reference) or {"additionalProperties": True}

    def match(self, t: Type, schemas: list[Json], path: Path, depth: int, decided: Path = ()) -> list[Mismatch]:
        if depth > MAX_DEPTH or self.visits > MAX_VISITS:
            return []
        parts = self.flatten(schemas)
        outcomes = []
        for member in types.get_members(types.strip_absent(t)):
            outcomes.append([] if member.kind == "any" else self.match_one(member, parts, path, depth + 1, decided))
            if not outcomes[-1]:
                return []
        return outcomes[0]

    def match_one(self, t: Type, parts: list[JsonObject], path: Path, depth: int, decided: Path) -> list[Mismatch]:
        for part in parts:
            if not _matches_kind(t, _get_kinds(part)):
                return [_make_type_mismatch(t, _get_kinds(part), path)]
        if t.kind == "null" and any(part.get("nullable") is True for part in parts):
            return []
        for part in parts:
            for keyword in ("anyOf", "oneOf"):
                branches = _get_typed(part, keyword, list)
                if branches and id(branches) not in decided:
                    return self.match_any(t, parts, branches, path, depth, (*decided, id(branches)))
        if isinstance(t, ObjectType):
            return list(self.match_object(t, parts, path, depth))
        if isinstance(t, ListType):
            return list(self.match_list(t, parts, path, depth))
        return [*_match_scalar(t, part, path) for part in parts][:1]

    def match_any(
        self, t: Type, parts: list[JsonObject], branches: list[Json], path: Path, depth: int, decided: Path
    ) -> list[Mismatch]:
        failures, other_kinds = [], []
        for branch in branches:
            found = self.match(t, [*parts, branch], path, depth, decided)
            if not found:
                return []
            rejecting = [kinds for part in self.flatten([branch]) if not _matches_kind(t, kinds := _get_kinds(part))]
            if rejecting:
                other_kinds += rejecting[0]
            else:
                failures.append(found)
        if not failures:
            return [_make_type_mismatch(t, other_kinds, path)]
        if shared := [found for found in failures[0] if all(found in others for others in failures)]:
            return shared
        # The intended variant is not guessed, but a discriminator such as `type: text` rules out the others.
        tagged = [found for found in failures if not any(each.choices and not each.on_key for each in found)]
        if len(tagged) == 1:
            return tagged[0]
        return [Mismatch(path, f"none of the {len(branches)} allowed variants matches {_format_subject(path)}")]

    def match_list(self, t: ListType, parts: list[JsonObject], path: Path, depth: int) -> Iterator[Mismatch]:
        schemas = [part["items"] for part in parts if "items" in part and "prefixItems" not in part]
        for index, item in enumerate([t.item] if t.items is None else t.items):
            yield from self.match(item, schemas, (*path, index), depth)
        for part in parts if t.items is not None else ():
            yield from _match_length(len(t.items or ()), part, "Items", "item", path)

    def match_object(self, t: ObjectType, parts: list[JsonObject], path: Path, depth: int) -> Iterator[Mismatch]:
        listed = [*_get_typed(part, "properties", dict) for part in parts]
        required = [name for part in parts for name in _get_typed(part, "required", list) if isinstance(name, str)]
        known = tuple(dict.fromkeys(listed + required))
        others = [part["additionalProperties"] for part in parts if "additionalProperties" in part]
        patterned = any(word in part for part in parts for word in ("patternProperties", "then", "dependentSchemas"))
        closed = not patterned and (False in others or (not path and bool(listed) and not others))
        suggested = set()
        for name, field in t.fields.items():
            is_optional = name in listed and name not in required
            if self.null_omits and is_optional and any(member.kind == "null" for member in types.get_members(field)):
                continue
            if name in known or not closed:
                schemas = [part["properties"][name] for part in parts if name in _get_typed(part, "properties", dict)]
                yield from self.match(field, schemas or ([] if patterned else others), (*path, name), depth)
            elif not types.is_absent(field) or t.label is None:  # with a label, other triggers' names are absent
                suggestion = find_closest(name, [each for each in known if each not in t.fields])
                suggested.add(suggestion)
                yield Mismatch((*path, name), f"unknown {_format_subject((*path, name))}", True, suggestion, known)
        for name in dict.fromkeys(required):
            if types.is_absent(t.fields.get(name) or t.rest or ABSENT) and name not in suggested:
                yield Mismatch(path, f"missing required {_format_subject((*path, name))}")


def _match_scalar(t: Type, schema: JsonObject, path: Path) -> Iterator[Mismatch]:
    if t.value is UNKNOWN:
        return
    allowed = [schema["const"]] if "const" in schema else _get_typed(schema, "enum", list)
    if allowed and not any(t.value == each and isinstance(each, bool) == (t.kind == "boolean") for each in allowed):
        choices = tuple(each if isinstance(each, str) else json.dumps(each) for each in allowed)
        strings = [each for each in allowed if isinstance(each, str)]
        message = f"{_format_subject(path)} must be one of: {format_choices(choices)}"
        yield Mismatch(path, message, False, find_closest(t.value, strings) if t.kind == "string" else None, choices)
    if t.kind == "string":
        yield from _match_length(len(t.value), schema, "Length", "character", path)
    for keyword, compare, limit in _BOUNDS if t.kind in ("integer", "number") else ():
        if type(schema.get(keyword)) in (int, float) and not compare(t.value, schema[keyword]):
            yield Mismatch(path, f"{_format_subject(path)} must be {limit} {schema[keyword]}")


def _match_length(length: int, schema: JsonObject, suffix: str, unit: str, path: Path) -> Iterator[Mismatch]:
    for prefix, compare, limit in (("min", operator.ge, "at least"), ("max", operator.le, "at most")):
        bound = schema.get(prefix + suffix)
        if type(bound) is int and not compare(length, bound):
            yield Mismatch(path, f"{_format_subject(path)} must have {limit} {bound} {unit}{'' if bound == 1 else 's'}")

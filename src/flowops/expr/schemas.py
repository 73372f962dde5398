"""Converts between JSON Schemas and types."""

from collections.abc import Iterator, Mapping
from functools import partial, reduce

from flowops._utils.json import Json, JsonObject
from flowops.expr import types
from flowops.expr.mismatch import find_mismatches, get_schema_kinds
from flowops.expr.types import ABSENT, ANY, NULL, SCALARS, ListType, ObjectType, Type
from flowops.schema.references import get_array, list_conjuncts, resolve_local

__all__ = ["find_mismatches", "from_schema", "to_schema"]

MAX_DEPTH = 24
MAX_SCHEMA_PARTS = 2000


def from_schema(schema: Json, *, upstream: bool = False) -> Type:
    """Return the type of the values that `schema` allows; unsupported keywords give ANY.

    A property that is not required may be absent, except a parameter with a default. An `upstream` schema is read
    leniently: without `required` it says nothing about absence, and a property with a default is assumed present.
    """
    return _SchemaReader(schema, upstream).read(schema, 0)


class _SchemaReader:
    def __init__(self, root: Json, upstream: bool) -> None:
        self.root = root
        self.upstream = upstream
        self.cache: dict[int, Type] = {}

    def read(self, schema: Json, depth: int) -> Type:
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return ANY
        if id(schema) not in self.cache:
            self.cache[id(schema)] = ANY  # placeholder for recursive references
            t = self.read_keywords(schema, depth + 1)
            description = schema.get("description")
            t = types.make_union(t, NULL) if schema.get("nullable") is True else t
            self.cache[id(schema)] = types.with_description(t, description if isinstance(description, str) else None)
        return self.cache[id(schema)]

    def read_keywords(self, schema: JsonObject, depth: int) -> Type:
        if "const" in schema:
            return types.make_literal(schema["const"])
        if isinstance(schema.get("enum"), list):
            return types.make_union(*map(types.make_literal, schema["enum"]))
        parts = [types.make_union(*(self.read_kind(kind, schema, depth) for kind in get_schema_kinds(schema)))]
        parts += [self.read(part, depth) for part in list_conjuncts(schema, partial(resolve_local, self.root))]
        for keyword in ("anyOf", "oneOf"):
            parts.append(types.make_union(*(self.read(part, depth) for part in get_array(schema, keyword))))
        return reduce(_intersect, parts, ANY)

    def read_kind(self, kind: str, schema: JsonObject, depth: int) -> Type:
        if kind == "array":
            return types.make_array(ANY if "prefixItems" in schema else self.read(schema.get("items"), depth))
        if kind != "object":
            return SCALARS.get(kind, ANY)
        fields = _LazyProperties(self, schema)
        others = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
        patterns = schema.get("patternProperties")
        # In our own schemas the patterns cover every key; an upstream's may not.
        if patterns and isinstance(patterns, dict) and (others is False or not (others or self.upstream)):
            rest = types.make_union(*(self.read(each, depth) for each in patterns.values()))
            return types.make_object(fields, rest=rest)
        if patterns or any(word in schema for word in ("then", "else", "dependentSchemas")):
            return types.make_object(fields, rest=ANY)
        if others is False:
            return types.make_object(fields)
        rest = self.read(others, depth)
        return types.make_object(fields, rest=rest, warns_on_extra=rest.kind == "any" and bool(fields))


class _LazyProperties(Mapping[str, Type]):
    """Property types, converted lazily so that large schemas are cheap and recursive ones terminate."""

    def __init__(self, reader: _SchemaReader, schema: JsonObject) -> None:
        self.reader = reader
        self.properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
        self.required = get_array(schema, "required")
        self.assume_present = reader.upstream and "required" not in schema

    def __getitem__(self, name: str) -> Type:
        schema = self.properties[name]
        t = self.reader.read(schema, 0)
        has_default = isinstance(schema, dict) and "default" in schema
        if name in self.required or (has_default and not self.reader.upstream):
            return t
        return types.allow_absent(t) if self.assume_present or has_default else types.make_optional(t)

    def __iter__(self) -> Iterator[str]:
        return iter(self.properties)

    def __len__(self) -> int:
        return len(self.properties)


class _MergedProperties(Mapping[str, Type]):
    """The fields of an object that satisfies two schemas."""

    def __init__(self, *parts: Mapping[str, Type]) -> None:
        flat = [*(part.parts if isinstance(part, _MergedProperties) else [part]) for part in parts]
        self.parts: list[Mapping[str, Type]] = list({id(part): part for part in flat}.values())

    def __getitem__(self, name: str) -> Type:
        found = [part[name] for part in self.parts if name in part]
        if not found:
            raise KeyError(name)
        t = reduce(_intersect, map(types.strip_absent, found), ANY)
        is_required = any(isinstance(part, _LazyProperties) and name in part.required for part in self.parts)
        if is_required or not all(map(types.may_be_absent, found)):
            return t
        return types.make_optional(t) if all(map(types.needs_guard, found)) else types.allow_absent(t)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(*part for part in self.parts))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _intersect(first: Type, second: Type) -> Type:
    if first.kind == "any" or second.kind == "any":
        return second if first.kind == "any" else first
    shared = []
    for a in types.get_members(first):
        for b in types.get_members(second):
            if isinstance(a, ObjectType) and isinstance(b, ObjectType):
                rest = None if a.rest is None or b.rest is None else ANY
                listed = (
                    rest is not None
                    and (a.warns_on_extra or b.warns_on_extra)
                    and all(o.warns_on_extra or not o.fields for o in (a, b))
                )
                shared.append(
                    types.make_object(_MergedProperties(a.fields, b.fields), rest=rest, warns_on_extra=listed)
                )
            elif isinstance(a, ListType) and isinstance(b, ListType):
                shared.append(b if a.item.kind == "any" else a)
            elif a.kind == b.kind or {a.kind, b.kind} == {"integer", "number"}:
                shared.append(b if a is SCALARS.get(a.kind) else a)
    return types.make_union(*shared)


def to_schema(t: Type) -> JsonObject:
    """Return a schema that every value of `t` satisfies, with `type` only where it is certain."""
    remaining = MAX_SCHEMA_PARTS

    def convert(t: Type, ancestors: tuple[object, ...]) -> JsonObject:
        nonlocal remaining
        remaining -= 1
        t = types.strip_absent(t)
        kinds = types.get_kinds(t)
        kinds -= {"integer"} if "number" in kinds else set()
        if "any" in kinds or remaining < 0 or len(ancestors) > MAX_DEPTH:
            return {}
        schema: JsonObject = {"type": sorted(kinds) if len(kinds) > 1 else next(iter(kinds))}
        if "array" in kinds:
            schema["items"] = convert(types.get_item_type(t), (*ancestors, t))
        objects = [member for member in types.get_members(t) if isinstance(member, ObjectType)]
        if not any(each.fields is outer for each in objects for outer in ancestors):
            keys = dict.fromkeys(*each.fields for each in objects)
            fields = {key: field for key in keys if not types.is_absent(field := _merge_field(objects, key))}
            inside = (*ancestors, *(each.fields for each in objects))
            if any(each.fields for each in objects):
                schema["properties"] = {name: convert(field, inside) for name, field in fields.items()}
            if names := [name for name, field in fields.items() if not types.may_be_absent(field)]:
                schema["required"] = names
        return schema

    return convert(t, ())


def _merge_field(objects: list[ObjectType], name: str) -> Type:
    """Return the type of the key `name` across a union of objects."""
    fields = (each.fields.get(name) or (types.make_optional(each.rest) if each.rest else ABSENT) for each in objects)
    return types.make_union(*fields)

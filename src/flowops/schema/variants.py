"""Expands a JSON Schema into variants, so that two schemas can be compared variant by variant."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from flowops._utils.json import JSON_TYPE_OF, Json, JsonObject, to_canonical
from flowops.schema.references import list_conjuncts, resolve_local
from flowops.schema.validation import TYPES, compile_schema

MAX_VARIANTS = 256
_ALL_VALUES: dict[str, list[Json]] = {"boolean": [True, False], "null": [None]}
_EXPANDED = ("$ref", "allOf", "anyOf", "oneOf", "$schema")
_NAME_MAPS = ("properties", "patternProperties", "dependencies", "dependentRequired", "dependentSchemas", "$defs")
_DATA_KEYWORDS = ("const", "enum", "default", "examples")
_SETS = ("type", "enum", "required", "allOf", "anyOf", "oneOf")


class TooComplexError(Exception):
    """A schema has too many variants to compare."""


def normalize_schema(schema: Json, *, without: tuple[str, ...] = ()) -> Json:
    """Sort the set-valued keywords, and remove the keywords in `without` at any depth."""
    if isinstance(schema, list):
        return [normalize_schema(each, without=without) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in _NAME_MAPS and isinstance(value, dict):
            value = {name: normalize_schema(each, without=without) for name, each in value.items()}
        elif keyword not in _DATA_KEYWORDS:
            value = normalize_schema(value, without=without)
        if keyword not in without:
            kept[keyword] = sorted(value, key=to_canonical) if keyword in _SETS and isinstance(value, list) else value
    return kept


def get_kind(value: Json) -> str:
    return JSON_TYPE_OF.get(type(value), "null")


@dataclass(frozen=True)
class Variant:
    """The values of one JSON type that satisfy all of `parts`."""

    kind: str
    parts: tuple[JsonObject, ...]

    def get_all(self, keyword: str, expected: type | tuple[type, ...] = object) -> list[Json]:
        return [part[keyword] for part in self.parts if keyword in part and isinstance(part[keyword], expected)]

    def accepts(self, value: Json) -> bool:
        if get_kind(value) != self.kind and {get_kind(value), self.kind} != {"integer", "number"}:
            return False
        own = [{key: each for key, each in part.items() if key not in _EXPANDED} for part in self.parts]
        try:
            return bool(compile_schema({"allOf": [{"type": self.kind}, *own]}, formats=True).is_valid(value))
        except ValueError:
            return False

    @property
    def choices(self) -> list[Json] | None:
        """The values that `const` or `enum` lists, of any type."""
        return next(iter([[value] for value in self.get_all("const")] + self.get_all("enum", list)), None)

    @property
    def values(self) -> list[Json] | None:
        """All valid values, if they can be enumerated."""
        listed = self.choices or _ALL_VALUES.get(self.kind)
        return None if listed is None else list(filter(self.accepts, listed))

    def get_bound(self, sign: int) -> tuple[float, bool]:
        """Return `(limit, is_inclusive)`: the upper bound for `sign` 1, the negated lower bound for -1."""
        inclusive, exclusive = ("maximum", "exclusiveMaximum") if sign > 0 else ("minimum", "exclusiveMinimum")
        bounds = [
            (sign * n, keyword == inclusive)
            for keyword in (inclusive, exclusive)
            for n in self.get_all(keyword)
            if type(n) in (int, float)
        ]
        limit, allowed = min(bounds, default=(math.inf, True))
        if self.kind == "integer" and abs(limit) != math.inf:
            return math.floor(limit) if allowed else math.ceil(limit) - 1, True
        return limit, allowed

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(*names for names in [*self.get_all("properties", dict), self.required]))

    @property
    def required(self) -> list[str]:
        return [name for names in self.get_all("required", list) for name in names if isinstance(name, str)]

    @property
    def is_closed(self) -> bool:
        """Whether other keys are excluded. Listing `properties` alone counts, since clients send no others."""
        others = self.get_all("additionalProperties")
        is_unspecified = not others and not self.get_all("patternProperties")
        return any(each is False for each in others) or (is_unspecified and bool(self.get_all("properties", dict)))

    def get_children(self, name: str | None) -> list[Json]:
        """Return the schemas of the property `name`, or of additional properties if it is None."""
        schemas = []
        for part in self.parts:
            if isinstance(part.get("properties"), dict) and name in part["properties"]:
                schemas.append(part["properties"][name])
            elif "additionalProperties" in part:
                schemas.append(part["additionalProperties"])
        return schemas


def expand_variants(schemas: list[Json], root: Json) -> list[Variant]:
    """Return the variants of the values that satisfy all `schemas`. `oneOf` is treated as `anyOf`."""
    found = []
    for count, parts in enumerate(_iter_branches(schemas, (), root)):
        if count == MAX_VARIANTS:
            raise TooComplexError
        kinds = [kind for kind in TYPES if all(_allows(part, kind) for part in parts)]
        found += [Variant(kind, parts) for kind in kinds if kind != "integer" or "number" not in kinds]
    return found


def _iter_branches(pending: list[Json], parts: tuple[JsonObject, ...], root: Json) -> Iterator[tuple[JsonObject, ...]]:
    if not pending:
        yield parts
        return
    schema, *rest = pending
    if isinstance(schema, tuple):  # the branches of a union
        for branch in schema:
            yield from _iter_branches([branch, *rest], parts, root)
    elif isinstance(schema, dict) and not any(schema is part for part in parts):
        if schema.get("nullable") is True:
            yield from _iter_branches([{"type": "null"}, *rest], parts, root)
        inner = list_conjuncts(schema, partial(resolve_local, root))
        inner += [tuple(schema[word]) for word in ("anyOf", "oneOf") if isinstance(schema.get(word), list)]
        yield from _iter_branches(inner + rest, (*parts, schema), root)
    elif schema is not False:
        yield from _iter_branches(rest, parts, root)


def _allows(part: JsonObject, kind: str) -> bool:
    choices = [part["const"]] if "const" in part else part.get("enum")
    if isinstance(choices, list):
        kinds = set(map(get_kind, choices))
        if kind not in kinds and not (kind == "integer" and "number" in kinds):
            return False
    declared = part.get("type", kind)
    names = declared if isinstance(declared, list) else [declared]
    return kind in names or (kind == "integer" and "number" in names)


def is_exclusive(branches: list[Json], root: Json) -> bool:
    """Return whether no value can match two branches, which makes `oneOf` equal to `anyOf`."""
    expanded = [expand_variants([branch], root) for branch in branches]
    return all(_is_disjoint(a, b, root) for first, second in combinations(expanded, 2) for a in first for b in second)


def _is_disjoint(a: Variant, b: Variant, root: Json, *, by_tag: bool = True) -> bool:
    if a.kind != b.kind and {a.kind, b.kind} != {"integer", "number"}:
        return True
    if a.values is not None:
        return not any(map(b.accepts, a.values))
    tags = set(a.required) & set(b.required) if by_tag and a.kind == "object" else ()
    return any(
        all(
            _is_disjoint(x, y, root, by_tag=False)
            for x in expand_variants(a.get_children(tag), root)
            for y in expand_variants(b.get_children(tag), root)
        )
        for tag in tags
    )

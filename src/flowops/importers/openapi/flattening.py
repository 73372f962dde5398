"""Flattens the `$ref`, `allOf` and `nullable` of a schema, one level at a time."""

from dataclasses import dataclass, field, replace

from flowops._utils.json import Json, JsonObject
from flowops.importers.openapi.document import OpenApiSpec, UnresolvedError, coerce_scalars
from flowops.schema.references import get_array, list_conjuncts
from flowops.schema.validation import TYPES

_STRUCTURE = {"$ref", "allOf", "anyOf", "oneOf", "type", "properties", "required", "items", "nullable", "const"}


@dataclass(slots=True, eq=False)
class FlatSchema:
    """The top level of a schema; its subschemas are not flattened yet."""

    types: list[str] = field(default_factory=list)  # empty means any; never includes "null"
    nullable: bool = False
    properties: JsonObject = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    items: Json = None
    options: list[FlatSchema] = field(default_factory=list)
    keywords: JsonObject = field(default_factory=dict)
    unresolved: str | None = None

    @property
    def identity(self) -> int:
        """An id shared by a schema and the references to it, whatever keywords they add."""
        return id(self.properties or self.items or self.options or self)

    @property
    def kinds(self) -> set[str]:
        """Its types, or those of its union branches."""
        return {*each.types for each in self.options or [self]}

    def with_keywords(self, keywords: JsonObject) -> FlatSchema:
        return replace(self, keywords=self.keywords | keywords)

    def strip_null(self) -> FlatSchema:
        """Return the schema without null, which a URL or header cannot express."""
        choices = self.keywords.get("enum")
        keywords = {"enum": [choice for choice in choices if choice is not None]} if isinstance(choices, list) else {}
        options = [option.strip_null() for option in self.options]
        return replace(self, nullable=False, options=options, keywords=self.keywords | keywords)

    @property
    def is_open(self) -> bool:
        """Whether additional properties are explicitly allowed."""
        return self.keywords.get("additionalProperties", False) is not False or "patternProperties" in self.keywords


class SchemaFlattener:
    """Flattens the schemas of one description, with caching."""

    def __init__(self, spec: OpenApiSpec) -> None:
        self._spec = spec
        self._cache: dict[int, tuple[Json, FlatSchema]] = {}  # holds the schema, so that its id is not reused

    def flatten(self, schema: Json) -> FlatSchema:
        if not isinstance(schema, dict):
            return schema if isinstance(schema, FlatSchema) else FlatSchema()
        if id(schema) not in self._cache:
            self._cache[id(schema)] = (schema, FlatSchema())  # placeholder for recursive references
            self._cache[id(schema)] = (schema, self._flatten_uncached(schema))
        return self._cache[id(schema)][1]

    def _resolve_reference(self, reference: Json) -> Json:
        try:
            return self._spec.resolve_ref(reference) if isinstance(reference, str) else None
        except UnresolvedError as error:
            return FlatSchema(unresolved=str(error))

    def _flatten_uncached(self, schema: JsonObject) -> FlatSchema:
        flat = _read_own_keywords(coerce_scalars(schema))
        for part in reversed(list_conjuncts(schema, self._resolve_reference, target_first=False)):
            flat = self.flatten(part) if schema.keys() == {"$ref"} else _intersect(self.flatten(part), flat)
        for keyword in ("oneOf", "anyOf"):
            if options := get_array(schema, keyword):
                flat = _intersect(_merge_branches(list(map(self.flatten, options))), flat)
        if flat.options and (flat.properties or flat.items is not None):
            return as_one_object(flat)
        return flat


def _read_own_keywords(schema: JsonObject) -> FlatSchema:
    type_names = get_array(schema, "type") or [schema.get("type")]
    flat = FlatSchema(
        [name for name in TYPES if name in type_names and name != "null"],
        schema.get("nullable") is True or "null" in type_names or None in get_array(schema, "type"),
        schema["properties"] if isinstance(schema.get("properties"), dict) else {},
        [name for name in get_array(schema, "required") if isinstance(name, str)],
        schema["items"] if isinstance(schema.get("items"), dict) and "prefixItems" not in schema else None,
        keywords={key: value for key, value in schema.items() if key not in _STRUCTURE},
    )
    if "const" in schema:
        flat.keywords["enum"] = [schema["const"]]
    if not flat.types and (flat.properties or flat.items is not None or flat.is_open):
        flat.types = ["array" if flat.items is not None else "object"]
    return flat


def _intersect(base: FlatSchema, added: FlatSchema) -> FlatSchema:
    """Intersect two schemas; `added` wins where they conflict."""
    properties = base.properties or added.properties
    if base.properties and added.properties:
        properties = base.properties | {
            name: {"allOf": [base.properties[name], schema]} if name in base.properties else schema
            for name, schema in added.properties.items()
        }
    return FlatSchema(
        added.types or base.types,
        base.nullable or added.nullable,
        properties,
        list(dict.fromkeys(base.required + added.required)),
        base.items if added.items is None else added.items,
        added.options or base.options,
        base.keywords | added.keywords,
        base.unresolved or added.unresolved,
    )


def _merge_branches(branches: list[FlatSchema]) -> FlatSchema:
    nullable = any(option.nullable for option in branches)
    spread = dict.fromkeys(*(option.options or [option]) for option in branches)
    options = [each for each in spread if each.types or not each.nullable]
    if len(options) == 1:
        return replace(options[0], nullable=nullable)
    choices = [option.keywords.get("enum") for option in options]
    if options and all(isinstance(choice, list) for choice in choices):
        types = list(dict.fromkeys(*option.types for option in options))
        return FlatSchema(types, nullable, keywords={"enum": [value for choice in choices for value in choice or ()]})
    if not all(option.types or "enum" in option.keywords for option in options):  # one of them allows anything
        unresolved = next((option.unresolved for option in options if option.unresolved), None)
        return FlatSchema(nullable=nullable, unresolved=unresolved)
    return FlatSchema(nullable=nullable, options=options)


def as_one_object(flat: FlatSchema) -> FlatSchema:
    """Merge union branches into one object that requires what all of them do; the API checks the rest."""
    objects = [option for option in flat.options if "object" in option.types]
    if not objects:
        return replace(flat, options=[])
    schemas: dict[str, list[Json]] = {}
    for option in objects:
        for name, schema in option.properties.items():
            if schema not in schemas.setdefault(name, []):
                schemas[name].append(schema)
    merged = FlatSchema(
        ["object"],
        properties={name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in schemas.items()},
        required=[name for name in objects[0].required if all(name in option.required for option in objects)],
        keywords={"additionalProperties": True} if any(each.is_open or not each.properties for each in objects) else {},
    )
    # A property that only some options narrow must still allow what the others do.
    merged.properties = {name: schema for name, schema in merged.properties.items() if name not in flat.properties}
    return _intersect(merged, replace(flat, options=[]))

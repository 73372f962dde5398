"""The parameter model, and the JSON Schema that clients see for it."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, WithJsonSchema, field_validator, model_validator
from pydantic_core import PydanticCustomError, PydanticKnownError

from flowops._utils.json import Json, JsonObject
from flowops._utils.suggestions import find_closest
from flowops.model.base import Model, doc, make_shorthand
from flowops.schema.validation import TYPES, SchemaValidator, compile_schema, find_violations

TypeName = Literal["string", "integer", "number", "boolean", "array", "object", "null"]
_TYPE_KEYWORDS = {"type", "enum", "const", "properties", "items", "anyOf", "oneOf"}
_TYPE_ALIASES = {"int": "integer", "float": "number", "bool": "boolean", "str": "string", "text": "string"}
_TYPE_ALIASES |= {"list": "array", "dict": "object", "map": "object"}


def _parse_type_names(value: Json) -> Json:
    names = ["null" if name is None else name for name in value] if isinstance(value, list) else [value]
    for name in names or [value]:
        if name not in TYPES:
            suggestion = _TYPE_ALIASES.get(str(name)) or find_closest(str(name), TYPES)
            label = "null" if name is None else name
            context = {"name": str(label), "meant": suggestion if name is value else None, "choices": ", ".join(TYPES)}
            raise PydanticCustomError("type_name", "`{name}` is not a type", context)
    return names if isinstance(value, list) else value


def _check_number(value: Json) -> Json:
    if type(value) not in (int, float):
        raise PydanticKnownError("float_type")
    return value


_TYPE_SCHEMA = {"anyOf": [{"enum": list(TYPES)}, {"type": "array", "items": {"enum": [*TYPES, None]}}]}
Types = Annotated[Any, BeforeValidator(_parse_type_names), WithJsonSchema(_TYPE_SCHEMA)]
Number = Annotated[Any, BeforeValidator(_check_number), WithJsonSchema({"type": "number"})]


class ParameterSpec(Model):
    """A JSON Schema property."""

    type: Types = doc("The JSON type, or a list of types. Without it any value is accepted.", None)
    description: str | None = doc("Tells the model what to pass.", None)
    title: str | None = doc("A short label for forms.", None)
    enum: list[Any] | None = doc("The allowed values.", None, min_length=1)
    const: Any = doc("The only allowed value.", None)
    items: Parameter | None = doc("The schema of each array item.", None)
    properties: dict[str, Parameter] | None = doc("An object's properties, each written as a parameter.", None)
    required: list[str] | None = doc("The required `properties`. Overrides their own `optional`.", None)
    additionalProperties: bool | None = doc("Whether an object with `properties` may have other keys.", None)
    anyOf: list[Parameter] | None = doc("The value must match at least one of these.", None, min_length=1)
    oneOf: list[Parameter] | None = doc("The value must match exactly one of these.", None, min_length=1)
    minimum: Number = doc("Inclusive lower bound of a number.", None)
    maximum: Number = doc("Inclusive upper bound of a number.", None)
    exclusiveMinimum: Number = doc("Exclusive lower bound of a number.", None)
    exclusiveMaximum: Number = doc("Exclusive upper bound of a number.", None)
    multipleOf: Number = doc("Numbers must be a multiple of this.", None)
    minLength: int | None = doc("Minimum number of characters.", None, ge=0)
    maxLength: int | None = doc("Maximum number of characters.", None, ge=0)
    minItems: int | None = doc("Minimum number of items.", None, ge=0)
    maxItems: int | None = doc("Maximum number of items.", None, ge=0)
    uniqueItems: bool | None = doc("Whether an array's items must be unique.", None)
    pattern: str | None = doc("A regular expression that a string must match somewhere.", None)
    format: str | None = doc("A string format, such as date, email or uri. Known formats are validated.", None)
    examples: list[Any] | None = doc("Sample values for the model.", None)
    optional: bool = doc("Whether the caller may omit it; it is then absent.", False)
    default: Any = doc("The value if the caller omits it.", None)

    @field_validator("enum", "const", "examples", "default")
    @classmethod
    def _require_strings(cls, value: Json, info: ValidationInfo) -> Json:
        """Raise `string_type` for a number given as a string, so that the loader retries with its source text."""
        items = info.data.get("items") if info.field_name == "default" and isinstance(value, list) else None
        if (items.type if items else info.data.get("type")) not in ("string", ["string", "null"], ["null", "string"]):
            return value
        values = value if items or (info.field_name in ("enum", "examples") and value) else [value]
        if any(isinstance(entry, int | float) for entry in values):
            raise PydanticKnownError("string_type")
        return value

    @field_validator("pattern", "multipleOf")
    @classmethod
    def _check_keyword(cls, value: Json, info: ValidationInfo) -> Json:
        if value is not None:
            try:
                compile_schema({info.field_name: value})
            except ValueError as error:
                expected = "a valid regular expression" if info.field_name == "pattern" else "above 0"
                raise ValueError(f"`{value}` is not {expected}") from error
        return value

    @field_validator("enum", "default")
    @classmethod
    def _check_against_schema(cls, value: Json, info: ValidationInfo) -> Json:
        if value is not None:
            validator = _compile_cached(json.dumps(_build_schema(info.data) | {"description": "", "title": ""}))
            for entry in value if info.field_name == "enum" else [value]:
                for _, reason in find_violations(validator, entry, 1):
                    raise ValueError(f"`{info.field_name}` does not fit this parameter: {reason}")
        return value

    @model_validator(mode="after")
    def _check_satisfiable(self) -> Self:
        for low, high in (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems")):
            minimum, maximum = getattr(self, low), getattr(self, high)
            if minimum is not None and maximum is not None and minimum > maximum:
                raise ValueError(f"`{low}` is above `{high}`, so no value is valid")
        for name in self.required or ():
            if name not in (self.properties or {}):
                raise ValueError(f"`required` names `{name}`, which is not among the `properties`")
        return self

    @property
    def is_required(self) -> bool:
        return not self.optional and "default" not in self.model_fields_set

    def to_json_schema(self) -> JsonObject:
        schema = _build_schema(self.__dict__)
        if "const" in self.model_fields_set:
            schema["const"] = self.const
        # Where null is not a value, `default: null` only makes the parameter optional.
        if "default" in self.model_fields_set and (has_explicit_null(schema) or is_untyped(schema)):
            schema["default"] = self.default
        return schema


Parameter = Annotated[ParameterSpec, make_shorthand("type", TypeName | ParameterSpec)]


def _build_schema(fields: Mapping[str, Json]) -> JsonObject:
    schema = {key: value for key, value in fields.items() if value is not None and key != "optional"}
    if "items" in schema:
        schema["items"] = schema["items"].to_json_schema()
    for key in ("anyOf", "oneOf"):
        if key in schema:
            schema[key] = [option.to_json_schema() for option in schema[key]]
    if "properties" in schema:
        return build_object_schema(schema.pop("properties")) | schema
    return schema


@lru_cache(maxsize=256)  # apart from descriptions, a project has few distinct parameter schemas
def _compile_cached(schema: str) -> SchemaValidator:
    return compile_schema(json.loads(schema), formats=True)


def has_explicit_null(schema: JsonObject) -> bool:
    """Return whether the schema lists null explicitly, which makes it a value and not an omission."""
    return (
        "null" in schema.get("type", ())
        or None in schema.get("enum", [schema.get("const", "")])
        or any(map(has_explicit_null, get_branches(schema)))
    )


def is_untyped(schema: JsonObject) -> bool:
    return not schema.keys() & _TYPE_KEYWORDS


def allows_null(schema: JsonObject) -> bool:
    """Return whether null is a valid value, declared or not."""
    is_listed = has_explicit_null(schema) or any(map(allows_null, get_branches(schema)))
    return is_untyped(schema) or (is_listed and compile_schema(schema).is_valid(None))


def get_branches(schema: JsonObject) -> list[JsonObject]:
    return [*schema.get("anyOf", ()), *schema.get("oneOf", ())]


def build_object_schema(parameters: Mapping[str, ParameterSpec]) -> JsonObject:
    required = [name for name, parameter in parameters.items() if parameter.is_required]
    return {
        "type": "object",
        "properties": {name: parameter.to_json_schema() for name, parameter in parameters.items()},
        **({"required": required} if required else {}),
        "additionalProperties": False,
    }

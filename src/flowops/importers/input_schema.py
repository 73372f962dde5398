"""Validate the structure of an imported file, with errors that name the key path."""

from jsonschema_rs import ValidationError

from flowops._utils.json import Json, JsonObject, format_key_path
from flowops.errors import FlowopsError
from flowops.expr.types import KIND_NAMES
from flowops.schema.validation import compile_schema

STRING: JsonObject = {"type": "string"}
NAME: JsonObject = {"type": "string", "minLength": 1}
MAYBE_STRING: JsonObject = {"type": ["string", "null"]}
MAYBE_BOOLEAN: JsonObject = {"type": ["boolean", "null"]}
MAYBE_NUMBER: JsonObject = {"type": ["number", "null"]}
MAYBE_OBJECT: JsonObject = {"type": ["object", "null"]}


def as_object(*required: str, **properties: Json) -> JsonObject:
    return {"type": "object", "required": list(required), "properties": properties}


def as_array(item: Json, *, nullable: bool = False) -> JsonObject:
    return {"type": ["array", "null"] if nullable else "array", "items": item}


def as_variant(types: list[str], schema: JsonObject) -> JsonObject:
    """Return a schema that applies `schema` only to nodes whose `type` is in `types`."""
    return {"if": as_object("type", type={"enum": types}), "then": schema}


class InputSchema:
    """The structure that an importer requires of its input. Additional keys are allowed."""

    def __init__(self, label: str, schema: JsonObject) -> None:
        self._label, self._schema = label, schema
        self._validator = compile_schema(schema)

    def check(self, value: Json, location: str) -> None:
        try:
            errors = self._validator.native.iter_errors(value)
            error = min(errors, key=lambda each: len(each.instance_path), default=None)
        except ValueError as cause:  # an error holds a copy of the invalid value, which may be too deep to copy
            raise FlowopsError(f"{location} is not {self._label}: it is nested too deeply") from cause
        if error:
            subject = f"`{format_key_path(error.instance_path)}`" if error.instance_path else "it"
            raise FlowopsError(f"{location} is not {self._label}: {subject} {self._describe_error(error)}")

    def _describe_error(self, error: ValidationError) -> str:
        """Describe the error without quoting the value, which may be large or a credential."""
        expected: Json = self._schema
        for key in error.schema_path:
            expected = expected[key]
        match error.kind.name:
            case "required":
                return f"has no `{error.kind.value}`"
            case "type":
                name = expected if isinstance(expected, str) else expected[0]
                return f"should be {KIND_NAMES[name]}"
            case "enum":
                return f"should be one of {', '.join(filter(None, expected))}"
            case "minLength" | "minItems":
                return "is empty"
        return f"violates the constraint `{error.kind.name}: {expected}`"

"""The JSON Schemas that editors use, generated from the models."""

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from flowops._utils.json import JsonObject, to_file_bytes
from flowops.model.flow_test import FlowTests
from flowops.source.layout import SCHEMAS
from flowops.steps.flow_file import Flow
from flowops.steps.registry import KINDS
from flowops.steps.settings_file import Settings

MODELS: dict[str, type[BaseModel]] = {"flow": Flow, "settings": Settings, "test": FlowTests}


class _EditorSchemaGenerator(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # Where a string is expected, flowops reads `1.10` or `true` as its source text.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        # None only represents an omitted key, and a union with null makes editors' messages less precise.
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # On a field with a custom schema, pydantic emits `gt` instead of the JSON Schema keyword.
        entries = super().default_schema(schema).items()
        return {"exclusiveMinimum" if key == "gt" else key: value for key, value in entries if value is not None}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def build_editor_schema(name: str) -> JsonObject:
    schema = MODELS[name].model_json_schema(schema_generator=_EditorSchemaGenerator)
    if "Step" in schema["$defs"]:
        schema["$defs"]["Step"]["oneOf"] = [{"required": [kind]} for kind in KINDS]
    return {"$schema": _EditorSchemaGenerator.schema_dialect, **schema}


def build_schema_files() -> dict[str, bytes]:
    return {f"{SCHEMAS}/{name}.schema.json": to_file_bytes(build_editor_schema(name)) for name in MODELS}

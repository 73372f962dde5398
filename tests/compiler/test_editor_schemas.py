"""The JSON Schemas that `flowops schema` generates for editors."""

import json

import jsonschema
import pytest
from support.project import REPOSITORY

from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import load_yaml


def read_editor_schema(name):
    return json.loads((REPOSITORY / f"schemas/{name}.schema.json").read_text())


@pytest.mark.parametrize("name", ["flow", "settings", "test"])
def test_every_editor_schema_field_has_description(project, name):
    schema = json.loads(project.run_cli("schema", name).stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    models = {"": schema, **schema["$defs"]}
    fields = {
        f"{model}.{key}": field for model, each in models.items() for key, field in each.get("properties", {}).items()
    }

    def is_described(field):
        return field.get("description") or ("$ref" in field and is_described(models[field["$ref"].split("/")[-1]]))

    assert len(fields) > 10
    assert [key for key, field in fields.items() if not is_described(field)] == []


@pytest.mark.parametrize(
    "path", [REPOSITORY / "flowops.yaml", *sorted(REPOSITORY.glob("flows/**/*.yaml"))], ids=lambda p: p.name
)
def test_editor_schemas_accept_examples(path):
    name = "settings" if path.name == "flowops.yaml" else "test" if path.name.endswith(".test.yaml") else "flow"
    jsonschema.validate(load_yaml(SourceDocument(path.name, path.read_bytes())), read_editor_schema(name))


@pytest.mark.parametrize(
    "flow",
    [
        {"trigers": []},
        {"triggers": [{"name": "A", "parameters": {"a": "int"}}]},
        {"steps": {"a": {"needs": []}}},
        {"steps": {"a": {"value": 1, "template": "x"}}},
        {"steps": {"a": {"value": 1, "timeout": "soon"}}},
    ],
)
def test_editor_schema_rejects_invalid_flows(flow):
    assert not jsonschema.Draft202012Validator(read_editor_schema("flow")).is_valid(flow)

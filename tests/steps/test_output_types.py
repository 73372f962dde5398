"""A tool's `outputSchema` declares a type only where the run enforces it."""

import json

import pytest
from jsonschema import validate
from support.mock_server import MockResponse

FIELDS = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
TYPED = {"type": "object", **FIELDS}


def write(project, step, output):
    flow = {"triggers": [{"name": "Go", "description": "A test."}], "steps": step, "output": output}
    project.write({"flows/main.yaml": json.dumps(flow)})
    return project.build_bundle().tools["go"].outputSchema


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        ({"schema": TYPED, "enforce_schema": False}, {"id": "seven"}),
        ({"schema": FIELDS}, [7]),
        ({"schema": {"type": "object", "properties": {"items": FIELDS}}}, {"items": None}),
    ],
)
def test_value_derived_from_unchecked_body_has_no_type(project, api, keys, body):
    api.on("/", body)
    steps = {"get": {"http": {"url": api.url, **keys}}, "copy": {"value": "{{ steps.get.body }}"}}
    output = {"body": "{{ steps.get.body }}", "copy": "{{ steps.copy }}", "all": "{{ steps }}", "own": 1}
    schema = write(project, steps, output)
    validate(project.call("go")["structuredContent"], schema)
    assert schema["properties"] == {"body": {}, "copy": {}, "all": {}, "own": {"type": "integer"}}

    callee = project.read("flows/main.yaml").replace('"Go"', '"Inner"')
    project.write({"flows/inner.yaml": callee})
    schema = write(project, {"it": {"flow": {"id": "inner"}}}, {"data": "{{ steps.it.data }}"})
    validate(project.call("go")["structuredContent"], schema)


def test_lint_still_checks_paths_into_an_unchecked_body(project, api):
    step = {"http": {"url": api.url, "schema": TYPED, "enforce_schema": False}}
    write(project, {"get": step}, {"id": "{{ steps.get.body.idd }}"})
    assert [finding["rule"] for finding in project.lint()] == ["unknown-reference"]


def test_checked_body_keeps_its_type_even_when_there_is_no_content(project, api):
    api.on("/", MockResponse(204))
    schema = write(project, {"get": {"http": {"url": api.url, "schema": TYPED}}}, {"it": "{{ steps.get }}"})
    validate(project.call("go")["structuredContent"], schema)
    assert schema["properties"]["it"]["properties"]["body"] == TYPED


@pytest.mark.parametrize(
    ("pinned", "expected_schema"),
    [(TYPED, TYPED), (FIELDS, {}), (TYPED | {"minProperties": "no validator takes this"}, {})],
)
def test_data_of_a_tool_is_typed_only_if_its_schema_can_be_enforced(project, pinned, expected_schema):
    pin = {"version": 1, "tools": {"get": {"inputSchema": {}, "outputSchema": pinned}}}
    project.write({"flowops.yaml": "servers: {up: {command: up}}", "schemas/servers/up.json": json.dumps(pin)})
    schema = write(project, {"it": {"mcp": {"server": "up", "tool": "get"}}}, {"data": "{{ steps.it.data }}"})
    assert schema["properties"]["data"] == expected_schema


@pytest.mark.parametrize(("requested_schema", "expected_schema"), [(TYPED, TYPED), (FIELDS, {})])
def test_model_data_is_typed_only_by_its_schema(project, api, requested_schema, expected_schema):
    project.write({"flowops.yaml": f"models: {{default: {{url: '{api.url}', model: m}}}}"})
    schema = write(
        project, {"it": {"llm": {"prompt": "Go.", "schema": requested_schema}}}, {"data": "{{ steps.it.data }}"}
    )
    assert schema["properties"]["data"] == expected_schema

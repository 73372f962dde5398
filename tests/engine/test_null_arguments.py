"""Null reaches a request body or a callee wherever the schema allows it."""

import json

import pytest
from support.import_command import call_for_texts, import_successfully

UNTYPED = {"description": "Anything."}


def write_echo_flow(project, parameter, name="echo"):
    trigger = {"name": name, "parameters": {"a": parameter}}
    project.write({f"flows/{name}.yaml": json.dumps({"triggers": [trigger], "returns": ["{{ input | tojson }}"]})})


def call_tool(project, name, **arguments):
    return json.loads(project.call(name, arguments).texts[0])


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (UNTYPED, {"b": None}),
        ({"minLength": 1}, {"b": None}),
        ({"default": 5}, {"b": None}),
        ({"type": ["string", "null"]}, {"b": None}),
        ({"enum": ["x", None]}, {"b": None}),
        ({"anyOf": ["string", "null"]}, {"b": None}),
        ({"anyOf": ["string", UNTYPED]}, {"b": None}),
        ({"type": "string"}, {}),
        ({"type": ["string", "null"], "enum": ["x"]}, {}),
        ({"type": "string", "default": "x"}, {"b": "x"}),
    ],
)
def test_nested_property_keeps_null_if_its_schema_allows_it(project, schema, expected):
    holder = {"type": "object", "properties": {"b": schema | {"optional": True}}}
    properties = {"direct": holder, "items": {"type": "array", "items": holder}, "union": {"anyOf": ["string", holder]}}
    write_echo_flow(project, {"type": "object", "properties": properties})
    sent = {"direct": {"b": None}, "items": [{"b": None}], "union": {"b": None}}
    assert call_tool(project, "echo", a=sent) == {"a": {"direct": expected, "items": [expected], "union": expected}}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"optional": True}, {}),
        ({"default": 5}, {"a": 5}),
        (UNTYPED, {"a": None}),
        ({"type": ["string", "null"], "optional": True}, {"a": None}),
    ],
)
def test_top_level_null_omits_an_optional_parameter_that_does_not_declare_it(project, schema, expected):
    write_echo_flow(project, schema)
    assert call_tool(project, "echo", a=None) == expected


def test_null_reaches_a_callee(project):
    write_echo_flow(project, {"type": "object", "properties": {"b": {"optional": True}}})
    steps = {"inner": {"flow": {"id": "echo", "args": {"a": {"b": None}}}}}
    flow = {"triggers": [{"name": "outer"}], "steps": steps, "returns": ["{{ steps.inner.text }}"]}
    project.write({"flows/outer.yaml": json.dumps(flow)})
    assert call_tool(project, "outer") == {"a": {"b": None}}


@pytest.mark.parametrize("value", [{}, {"nullable": True}, {"type": "string", "nullable": True}])
def test_imported_operation_sends_null(project, api, value):
    entry = {"type": "object", "properties": {"key": {"type": "string"}, "value": value}, "required": ["key"]}
    operations = {
        method: {"operationId": method, "requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}
        for method, media_type, schema in (
            ("put", "application/json", entry),
            ("patch", "application/json-patch+json", {"type": "array", "items": entry}),
        )
    }
    document = {"openapi": "3.0.3", "servers": [{"url": api.url}], "paths": {"/x": operations}}
    import_successfully(project, "openapi", {"api.json": document}, "--name", "acme")
    with_null, without = {"key": "k", "value": None}, {"key": "k"}
    call_for_texts(project, "put", **with_null)
    call_for_texts(project, "put", **without)
    call_for_texts(project, "patch", body=[with_null, without])
    assert [request.json for request in api.requests] == [with_null, without, [with_null, without]]

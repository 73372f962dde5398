"""A deeply nested external value fails at most its own step, with a clear error."""

import json

import pytest
from support.mock_server import MockResponse

RECURSIVE = "{type: [array, integer], items: {$ref: '#'}}"


def build_nested_json(depth):
    return "[" * depth + "1" + "]" * depth


def build_nested_response(depth):
    return MockResponse(200, build_nested_json(depth).encode(), {"Content-Type": "application/json"})


@pytest.mark.parametrize("depth", [1001, 20_000, 200_000])
def test_response_over_depth_limit_skips_schema_validation(flow, api, depth):
    api.on("/", build_nested_response(1000), build_nested_response(depth))
    flow.write_step(f"http: {{url: $API, schema: {RECURSIVE}}}", ".status")
    assert flow.call().text == "200"
    assert "invalid JSON (it nests" in flow.call().error


def test_deep_response_reports_schema_violation(flow, api):
    api.on("/", build_nested_response(300))
    assert (
        "does not fit the step's `schema`" in flow.write_step("http: {url: $API, schema: {type: string}}").call().error
    )


def test_sending_too_deep_value_is_limit_error(flow, api):
    flow.write("a: {http: {url: $API, method: POST, json: '{{ input.x | from_json }}'}}", "", "x: string")
    assert (flow.call(x=build_nested_json(300)).code, api.requests) == ("LIMIT", [])


def test_from_json_rejects_input_over_depth_limit(flow):
    flow.write("a: {value: '{{ input.x | from_json }}'}", "", "x: string")
    assert "it nests more than 1,000 deep" in flow.call(x=build_nested_json(20_000)).error


def test_arguments_over_depth_limit_are_rejected(flow, project):
    flow.write("a: {value: 1}", "", "x: array")
    result = project.run_cli("run", "go", "--args", f'{{"x": {build_nested_json(20_000)}}}')
    assert (result.exit_code, "it nests more than 1,000 deep" in result.stderr) == (2, True)


@pytest.mark.parametrize(("depth", "code"), [(236, 0), (237, 1), (20_000, 1)])
def test_pin_that_passes_lint_can_be_compiled(project, depth, code):
    pin = json.dumps({"version": 1, "tools": {"t": {"inputSchema": {"default": "DEEP"}}}})
    project.write(
        {
            "flowops.yaml": "servers: {up: {command: cat}}",
            "flows/a.yaml": "triggers: [{name: A}]\nsteps: {a: {mcp: {server: up, tool: t}}}\nreturns: [a]",
            "schemas/servers/up.json": pin.replace('"DEEP"', build_nested_json(depth)),
        }
    )
    assert [project.run_cli(command).exit_code for command in ("lint", "compile")] == [code, code]

"""No value makes schema validation block the event loop, and ordinary values validate as before."""

import json

import pytest
from support.mock_server import MockResponse

from flowops.schema import budget

PASSWORD = "(?=.*[A-Z])(?=.*[0-9]).{8,}"
TOO_EXPENSIVE = "too expensive to match"


def call_with(project, parameter, value):
    flow = {"triggers": [{"name": "go", "parameters": {"a": parameter}}], "returns": ["ok"]}
    project.write({"flows/go.yaml": json.dumps(flow)})
    return project.call("go", {"a": value})


@pytest.mark.parametrize(
    ("pattern", "valid", "invalid"),
    [
        (PASSWORD, "Secret123", "secret123"),
        (PASSWORD, "Secret123" * 9000, "a" * 500),
        (f"^{PASSWORD}", "a" * 40_000 + "A1", "a" * 40_000),
        (r"^(?!\s*$).+", "word " * 100_000, "  "),
        ("^((?!<script).)*$", "word " * 10_000, "a<script"),
        (r"^(?=.*\d)(ab|\d)+$", "ab1" * 5000, "ab"),
        (r"^(a|b)\1$", "aa", "ab"),
        ("^(a+)+$", "a" * 100_000, "a" * 100_000 + "b"),
        ("[a-z]{1,64}@", "name@", "name"),
        (r"^\d{1,20}$", "12", "١٢"),
    ],
    ids=lambda value: value[:30],
)
def test_ordinary_strings_are_matched(project, pattern, valid, invalid):
    assert call_with(project, {"pattern": pattern}, valid).texts == ["ok"]
    assert call_with(project, {"pattern": pattern}, invalid).error.endswith(f'does not match "{pattern}"')


@pytest.mark.parametrize(
    ("parameter", "value", "expected"),
    [
        ({"pattern": PASSWORD}, "a" * 40_000, TOO_EXPENSIVE),
        ({"pattern": PASSWORD, "maxLength": 64}, "a" * 40_000, "`a`: the value is longer than 64 characters"),
        ({"pattern": r"^(a+)+\1b$"}, "a" * 40, TOO_EXPENSIVE),
        ({"pattern": "^((?=.*x).)*$"}, "a" * 40_000 + "x", TOO_EXPENSIVE),
        ({"pattern": "(a[ab]{30}){30}c"}, "ab" * 40_000, TOO_EXPENSIVE),
        ({"oneOf": [{"pattern": PASSWORD}, "string"]}, "a" * 40_000, TOO_EXPENSIVE),
        ({"anyOf": [{"type": "array", "items": "string"}, "null"]}, [1] * 9000, "matches no allowed variant"),
        ({"type": "array", "items": "string"}, ["x"] * 9000 + [1], '`a[9000]`: the value is not of type "string"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_expensive_argument_is_rejected(project, parameter, value, expected):
    assert expected in call_with(project, parameter, value).error


@pytest.mark.parametrize("items", [{"pattern": PASSWORD}, {"anyOf": ["string", "null"]}])
def test_items_of_an_array_share_one_time_limit(project, monkeypatch, items):
    monkeypatch.setattr(budget, "thread_time", iter(range(1, 10**6)).__next__)
    error = call_with(project, {"type": "array", "items": items}, ["Secret123"] * 1000).error
    assert "validation takes more than 0.25 s of CPU time" in error


@pytest.mark.parametrize(
    ("schema", "build_body"),
    [
        ({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"pattern": PASSWORD}}}, lambda text: [text]),
        ({"propertyNames": {"pattern": PASSWORD}}, lambda text: {text: 1}),
        ({"items": {"patternProperties": {PASSWORD: {}}, "additionalProperties": False}}, lambda text: [{text: 1}]),
    ],
)
def test_response_is_limited_too(project, api, schema, build_body):
    steps = {"fetch": {"http": {"url": f"{api.url}/x", "schema": schema}}}
    project.write({"flows/go.yaml": json.dumps({"triggers": [{"name": "go"}], "steps": steps, "returns": ["ok"]})})
    api.on("/x", *(MockResponse(body=build_body(text)) for text in ("Secret123", "secret", "a" * 40_000)))
    assert project.call("go").texts == ["ok"]
    assert TOO_EXPENSIVE not in project.call("go").error
    assert TOO_EXPENSIVE in project.call("go").error

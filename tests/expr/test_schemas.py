"""Conversion and comparison between JSON Schemas and expression types."""

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import build_json_values

from flowops.expr.check import TypeScope, check_template
from flowops.expr.schemas import find_mismatches, from_schema, to_schema
from flowops.expr.syntax import parse_template
from flowops.expr.types import (
    ABSENT,
    ANY,
    INTEGER,
    NUMBER,
    STRING,
    get_fields,
    make_literal,
    make_object,
    make_optional,
    make_tuple,
)

TEXT = {"type": "string"}
TREE = {
    "$ref": "#/$defs/a~1node",
    "$defs": {
        "a/node": {
            "type": "object",
            "properties": {"name": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/a~1node"}}},
            "required": ["name", "children"],
            "additionalProperties": False,
        }
    },
}


def infer_type(value):
    if isinstance(value, dict):
        return make_object({key: infer_type(item) for key, item in value.items()})
    if isinstance(value, list):
        return make_tuple([infer_type(item) for item in value])
    return value if hasattr(value, "kind") else make_literal(value)


@pytest.mark.parametrize(
    ("schema", "path", "expected"),
    [
        (TREE, "children[0].children[0].name", []),
        (TREE, "children[0].children[0].nam", [("unknown-reference", "error")]),
        ({"properties": {"a": TEXT}}, "a", []),
        ({"properties": {"a": TEXT}}, "b", [("unknown-reference", "warning")]),
        ({"properties": {"a": TEXT, "b": TEXT}, "required": ["a"]}, "b", [("maybe-absent", "warning")]),
        ({"properties": {"a": TEXT, "b": {"default": 1}}, "required": ["a"]}, "b", []),
        ({"type": "object"}, "a.b", []),
        ({"properties": {"a": TEXT}, "additionalProperties": TEXT}, "b", []),
        ({"properties": {"a": TEXT}, "patternProperties": {"^x": {}}, "additionalProperties": False}, "x1", []),
        ({"allOf": [{"properties": {"a": TEXT}}, {"properties": {"b": TEXT}}]}, "b", []),
        ({"allOf": [{"properties": {"a": TEXT}}, {"required": ["a"]}]}, "c", [("unknown-reference", "warning")]),
        ({"anyOf": [{"properties": {"a": TEXT}}, {"type": "null"}]}, "a", [("maybe-absent", "warning")]),
        ({"anyOf": [{"properties": {"a": TEXT}}, {}]}, "b", []),
        ({"$ref": "https://example.com/schema"}, "a", []),
        ({"$ref": "#"}, "a", []),
        ({"type": 3, "properties": [], "required": True, "anyOf": {}}, "a", []),
    ],
)
def test_upstream_result_types(schema, path, expected):
    scope = TypeScope({"data": from_schema(schema, upstream=True)})
    check_result = check_template(parse_template(f"{{{{ data.{path} }}}}"), scope, "value").problems
    assert [(problem.rule, problem.severity) for problem in check_result] == expected


def test_descriptions_are_kept():
    t = from_schema({"properties": {"a": {"type": ["string", "null"], "description": "An a"}}})
    assert get_fields(t)["a"].description == "An a"


def test_recursive_type_gives_a_finite_schema():
    children = to_schema(from_schema(TREE))["properties"]["children"]
    assert children == {"type": "array", "items": {"type": "object"}}


def build_variant(tag, key):
    return {"type": "object", "properties": {"type": {"const": tag}, key: TEXT}, "required": ["type", key]}


TOOL = {
    "type": "object",
    "properties": {
        "path": TEXT,
        "limit": {"anyOf": [{"type": "integer", "maximum": 50}, {"type": "null"}]},
        "order": {"enum": ["ascending", "descending"]},
        "edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}},
        "block": {"oneOf": [build_variant("text", "text"), build_variant("image", "data")]},
    },
    "required": ["path"],
    "$defs": {"edit": {"type": "object", "properties": {"old": TEXT}, "required": ["old"]}},
}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"path": ANY, "limit": NUMBER, "order": STRING, "edits": [{"old": "a", "extra": 1}]}, None),
        ({"path": make_optional(STRING), "limit": None}, None),
        ({}, ((), "missing required argument `path`", None)),
        ({"path": ABSENT}, ((), "missing required argument `path`", None)),
        ({"pth": "a"}, (("pth",), "unknown argument `pth`", "path")),
        ({"path": INTEGER}, (("path",), "argument `path` must be a string, not an integer", None)),
        ({"path": "", "limit": "5"}, (("limit",), "argument `limit` must be an integer or null, not a string", None)),
        ({"path": "", "limit": 51}, (("limit",), "argument `limit` must be at most 50", None)),
        (
            {"path": "", "order": "acending"},
            (("order",), "argument `order` must be one of: ascending, descending", "ascending"),
        ),
        ({"path": "", "edits": [{"old": ""}, {}]}, (("edits", 1), "missing required argument `edits[1].old`", None)),
        ({"path": "", "block": {"type": "image"}}, (("block",), "missing required argument `block.data`", None)),
    ],
)
def test_argument_mismatches(arguments, expected):
    check_result = [(each.path, each.message, each.suggestion) for each in find_mismatches(infer_type(arguments), TOOL)]
    assert check_result == ([expected] if expected else [])


@pytest.mark.parametrize("schema", [{"type": "object"}, {"properties": {"a": TEXT}, "additionalProperties": True}])
def test_open_schema_accepts_any_argument(schema):
    assert find_mismatches(infer_type({"b": 1}), schema) == []


KEYS = st.sampled_from("abc")
SCALARS = st.sampled_from([None, True, 0, 1, 1.0, 2.5, "", "a"])
VALUES = build_json_values(SCALARS, KEYS, max_leaves=4, max_size=3)
KINDS = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
SCHEMAS = st.recursive(
    st.fixed_dictionaries(
        {},
        optional={
            "type": KINDS | st.lists(KINDS, min_size=1, unique=True),
            "enum": st.lists(SCALARS, min_size=1),
            "minimum": st.just(1),
            "required": st.lists(KEYS, unique=True),
        },
    ),
    lambda inner: st.one_of(
        st.fixed_dictionaries(
            {"properties": st.dictionaries(KEYS, inner)}, optional={"additionalProperties": st.booleans() | inner}
        ),
        st.fixed_dictionaries({"items": inner}),
        st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=2)),
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@given(VALUES, SCHEMAS)
def test_mismatch_is_never_reported_for_a_valid_value(value, schema):
    tool = {"properties": {"argument": schema}}
    valid = jsonschema.Draft202012Validator(tool).is_valid({"argument": value})
    assert not (valid and find_mismatches(infer_type({"argument": value}), tool))

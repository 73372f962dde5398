"""Schema compatibility, on typical upstream schemas and on generated parameters."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.strategies import SCHEMAS, VALUES, mutate_schema

from flowops.model.pin import PinnedTool, find_tool_breaks
from flowops.schema.compatibility import find_argument_breaks, find_result_breaks
from flowops.schema.validation import compile_schema

S, N, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
NOT_CONVERTED = 'argument `a` no longer takes a number or boolean sent as a string, such as "1"'


def build_object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def build_tree(leaf):
    node = build_object(name=leaf, children={"type": "array", "items": {"$ref": "#/$defs/Node"}})
    return build_object(root={"$ref": "#/$defs/Node"}) | {"$defs": {"Node": node}}


def build_tagged_union(**extra):
    return {"oneOf": [build_object(["k"], k={"const": "a"}, **extra), build_object(["k"], k={"const": "b"})]}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (build_object(a=S), build_object(a=S | {"description": "x", "title": "A"}, b=N), None),
        (build_object(a=S), build_object(a={"anyOf": [S, NULL], "default": None}), None),
        (build_object(a={"anyOf": [S, NULL]}), build_object(a={"type": ["null", "string"]}), None),
        (build_object(a={"anyOf": [S, NULL]}), build_object(a=S | {"nullable": True}), None),
        (build_object(a=S), build_object(a={"allOf": [{"$ref": "#/definitions/A"}]}) | {"definitions": {"A": S}}, None),
        (build_object(a=S, b=N), {"allOf": [build_object(a=S), build_object(b=N)]}, None),
        (build_object(a={"type": "boolean"}), build_object(a={"enum": [True, False, "auto"]}), NOT_CONVERTED),
        (
            build_object(a={"enum": [1, 2]}),
            build_object(a={"type": ["integer", "string"], "pattern": "^a"}),
            NOT_CONVERTED,
        ),
        (build_object(a={"enum": [1, 2]}), build_object(a={"type": ["integer", "string"]}), None),
        (build_object(a=N), build_object(a={"anyOf": [N, {"const": "auto"}]}), None),
        (build_object(a=N | {"exclusiveMinimum": 0}), build_object(a=N | {"minimum": 1}), None),
        (build_object(a={"enum": ["x", "y"]}), build_object(a=S | {"maxLength": 1}), None),
        (build_object(a=build_tagged_union()), build_object(a=build_tagged_union(more=S)), None),
        (build_tree(S), build_tree({"type": ["string", "null"]}), None),
        (build_tree(S), build_tree(N), "argument `root.name` changed its type from string to integer"),
        (
            build_object(a=build_tagged_union(more=S)),
            build_object(a=build_tagged_union(more=N)),
            "argument `a.more` changed its type from string to integer",
        ),
        (
            build_object(a={"anyOf": [S, NULL]}),
            build_object(a=S),
            "argument `a` changed its type from string or null to string",
        ),
        (build_object(a={"enum": [1, 2]}), build_object(a={"enum": [True, 2]}), "argument `a` no longer takes 1"),
        (
            build_object(a=S),
            build_object(a={"oneOf": [S, {"maxLength": 3}]}),
            "argument `a` has a changed `oneOf` whose variants may overlap",
        ),
        (
            build_object(a=S),
            build_object(a=S | {"not": {"const": "x"}}),
            'argument `a` changed its not from none to {"const": "x"}',
        ),
        (
            build_object(a={"type": "object"}),
            build_object(a=build_object()),
            "argument `a` no longer takes keys that it does not list",
        ),
    ],
)
def test_argument_schema_changes(old, new, expected):
    assert [each.to_message("argument") for each in find_argument_breaks(old, new)] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (build_object(a=S) | {"additionalProperties": False}, build_object(["a", "b"], a=S, b=N), None),
        (build_object(a={"enum": ["x"]}), build_object(a={"enum": ["x", "y"]}), None),
        (build_object(a={"type": "number"}), build_object(a=N), None),
        (None, build_object(a=S), None),
        (build_object(a=S), None, "the result schema was removed"),
        (build_object(["a"], a=S), build_object(a=S), "result `a` may now be missing"),
        (build_object(a=N), build_object(a={"type": "number"}), "result `a` changed its type from integer to number"),
        (
            build_object(a={"items": build_object(b=S)}),
            build_object(a={"items": build_object(c=S)}),
            "result `a[].b` was removed",
        ),
    ],
)
def test_result_schema_changes(old, new, expected):
    assert [each.to_message("result") for each in find_result_breaks(old, new)] == ([expected] if expected else [])


def test_upstream_may_widen_a_number_to_some_text():
    pinned, live = (PinnedTool(inputSchema=build_object(a={"enum": values})) for values in ([1], [1, "auto"]))
    assert find_tool_breaks(pinned, live) == []


def test_exponential_schema_is_reported_as_breaking():
    def build_wide_schema(leaf):
        return {"allOf": [{"anyOf": [{"minLength": n}, leaf]} for n in range(60)]}

    assert "too complex" in find_argument_breaks(build_wide_schema(S), build_wide_schema(N))[0].text


@settings(max_examples=400)
@example(({"type": "object"}, build_object(a={}) | {"additionalProperties": False}))
@given(SCHEMAS.flatmap(lambda schema: st.tuples(st.just(schema), mutate_schema(schema))))
@example(
    (
        {"type": "object", "properties": {}, "additionalProperties": True},
        build_object(a=S) | {"additionalProperties": True},
    )
)
def test_arguments_that_were_valid_stay_valid_unless_a_break_is_reported(pair):
    for old, new in (pair, pair[::-1]):
        if not find_argument_breaks(old, new):
            before, after = compile_schema(old, formats=True), compile_schema(new, formats=True)
            assert [value for value in VALUES if before.is_valid(value) and not after.is_valid(value)] == []

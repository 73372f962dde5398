"""Shared Hypothesis strategies: JSON Schemas and their mutations, JSON values, and YAML edge cases."""

from hypothesis import strategies as st

SCALARS = [None, True, False, -1, 0, 1, 2, 3, 6, 0.5, 1.5, "", "a", "b", "ab", "abc", "2026-01-01"]
KEYWORDS = {
    "type": ["string", "integer", "number", "boolean", "array", "object", ["string", "null"], ["integer", "string"]],
    "enum": [["a"], ["a", "b"], [1, 2], [True, 1], [0.5, "ab", None], [[1], {"a": 1}]],
    "const": ["a", 1],
    **{bound: [0, 1, 1.5, 3] for bound in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")},
    **{size: [0, 1, 2] for size in ("minLength", "maxLength", "minItems", "maxItems")},
    "multipleOf": [0.5, 1, 2, 3, 6],
    "pattern": ["^a", "b$"],
    "format": ["date"],
    "uniqueItems": [True, False],
}
LEAVES = st.lists(st.sampled_from([(k, v) for k, values in KEYWORDS.items() for v in values]), max_size=2).map(dict)
TYPED = st.builds(lambda kind, rest: {"type": kind} | rest, st.sampled_from(KEYWORDS["type"]), LEAVES)
OBJECTS = [{}, *({key: value} for key in "abz" for value in SCALARS), *({"a": v, "b": v} for v in SCALARS)]
VALUES = [*SCALARS, [], *([value] * n for value in SCALARS for n in (1, 2, 3)), [1, 2], [{"a": 1}], *OBJECTS]


def build_container_schemas(inner):
    """Return a strategy for object, array and union schemas whose members come from `inner`."""

    def build_object(properties, required, is_open):
        required = [name for name in required if name in properties]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": is_open}

    keys = st.sampled_from("ab")
    return (
        st.builds(build_object, st.dictionaries(keys, inner), st.lists(keys, unique=True), st.booleans())
        | st.builds(lambda items, rest: rest | {"type": "array", "items": items}, inner, LEAVES)
        | st.dictionaries(st.sampled_from(["anyOf", "oneOf"]), st.lists(inner, min_size=1, max_size=2), min_size=1)
    )


SCHEMAS = st.recursive(TYPED | LEAVES, build_container_schemas, max_leaves=3)


@st.composite
def mutate_schema(draw, schema):
    """Draw a small change to `schema`; two unrelated schemas would nearly always differ in type."""
    key = draw(st.sampled_from([*schema, None]))
    inner = schema.get(key)
    if key == "items":
        return schema | {key: draw(mutate_schema(inner))}
    if key in ("anyOf", "oneOf"):
        return schema | {key: [draw(mutate_schema(inner[0])), *inner[1:], *draw(st.lists(SCHEMAS, max_size=1))]}
    if key == "properties":
        name = draw(st.sampled_from("ab"))
        return schema | {key: inner | {name: draw(mutate_schema(inner.get(name, {})))}}
    if key == "additionalProperties":
        return schema | {key: not inner}
    rest = {other: value for other, value in schema.items() if other != key}
    return rest | draw(LEAVES | st.sampled_from([{key: value} for value in KEYWORDS.get(key, ())] + [{}]))


def build_json_values(scalars, keys, *, max_leaves, max_size=None):
    """Return a strategy for nested lists and dicts of `scalars`."""
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=max_size) | st.dictionaries(keys, inner, max_size=max_size),
        max_leaves=max_leaves,
    )


# Strings and values that are hard to write as YAML.
_PIECES = [
    *"ab é#:-,[]{}'\"\\\n\t&*!|>%@?~",
    "{{ x }}",
    ": ",
    " #",
    "\r",
    "\x85",
    "\u2028",
    "😀",
    "null",
    "1.10",
    "<<",
    "...",
]
YAML_STRINGS = st.lists(st.sampled_from(_PIECES), max_size=6).map("".join) | st.text(max_size=8)
_YAML_SCALARS = st.one_of(
    YAML_STRINGS,
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
)
YAML_VALUES = build_json_values(_YAML_SCALARS, YAML_STRINGS, max_leaves=10, max_size=4)

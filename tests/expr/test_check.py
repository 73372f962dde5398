"""Type checking of templates."""

import pytest

from flowops.expr.check import TypeScope, check_template
from flowops.expr.schemas import from_schema, to_schema
from flowops.expr.syntax import parse_template
from flowops.expr.types import (
    ABSENT,
    ANY,
    INTEGER,
    NULL,
    STRING,
    make_array,
    make_literal,
    make_object,
    make_optional,
    make_union,
    may_be_absent,
)

ROW = make_object({"id": INTEGER, "name": STRING, "note": make_optional(STRING)})
BLOCK = make_union(
    make_object({"type": make_literal("text"), "text": STRING}),
    make_object({"type": make_literal("image"), "data": STRING}),
)
INPUT = {"city": STRING, "days": make_optional(INTEGER), "tags": make_optional(make_array(STRING)), "other": ABSENT}
STEPS = {
    "api": make_object({"body": ANY}),
    "skipped": ABSENT,
    "maybe": make_optional(ROW),
    "rows": make_array(ROW),
    "nullable": make_union(ROW, NULL),
    "block": BLOCK,
    "pinned": from_schema({"type": "object", "properties": {"title": {"type": "string"}}}, upstream=True),
}
SCOPE = TypeScope(
    {"input": make_object(INPUT, label='trigger "Now"'), "steps": make_object(STEPS), "trigger": make_literal("Now")},
    triggers=("Now", "Later"),
)


def list_problems(source, use="value", scope=SCOPE):
    problems = check_template(parse_template(source), scope, use).problems
    return [(p.rule, p.severity, source[p.start : p.end], p.suggestion) for p in problems]


@pytest.mark.parametrize(
    "source",
    [
        "{{ steps.api.body.a[0].b | upper }}",
        "{{ steps.api.body or steps.skipped.body[0] }}",
        "{{ steps.skipped.body or steps.api.body[0] }}",
        "{{ input.other | default(input.city) }}{{ input.city | default(input.other) }}",
        "{% if input.days %}{{ input.days + 1 }}{% endif %}",
        "{% if input.days is not defined %}a{% elif input.days > 1 %}b{% else %}{{ input.days }}{% endif %}",
        "{% if not (input.days and input.tags) %}a{% else %}{{ input.days }}{{ input.tags }}{% endif %}",
        "{% if input.days or input.tags %}{{ input.days or input.tags }}{% endif %}",
        "{% if input.tags | default([]) | length > 0 %}{{ input.tags | join }}{% endif %}",
        "{{ input.days is defined and input.days > 1 }}",
        "{{ input.days if input.days is number else 0 }}",
        "{{ input.other if trigger == 'Later' else input.city }}",
        "{% if trigger in ['Now'] %}a{% else %}{{ steps.skipped.a - 1 }}{{ steps.rows[0].theirs }}{% endif %}",
        "{% if trigger != 'Now' %}{% set a = input.other %}{% endif %}{{ a | default(1) }}",
        "{% if input.other %}{{ input.other }}{% endif %}",
        "{% if steps.maybe.note %}{{ steps.maybe.id }}{{ steps.maybe.note }}{% endif %}",
        "{% if steps.nullable is not none %}{{ steps.nullable.id }}{% endif %}",
        "{{ steps.block.text if steps.block.type == 'text' else steps.block.data }}",
        "{% for r in steps.rows if r.note %}{{ loop.index }}{{ r.note }}{% endfor %}",
        "{% if input.days %}{% set a = 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}",
        "{% for k, v in steps.rows[0] | items %}{{ k }}{{ v }}{% endfor %}",
        "{{ (steps.rows | first).name }}{{ steps.pinned.title }}{{ 'No' in trigger }}",
    ],
)
def test_valid_template_has_no_problems(source):
    assert list_problems(source) == []


@pytest.mark.parametrize(
    ("source", "rule", "span_text", "suggestion"),
    [
        ("é {{ input.citty.a | upper }}", "unknown-reference", "citty", "city"),
        ("{{ input['citty'] }}", "unknown-reference", "citty", "city"),
        ("{{ inputs.city }}", "unknown-reference", "inputs", "input"),
        ("{{ city }}", "unknown-reference", "city", "input.city"),
        ("{{ input.city | uper | length }}", "unknown-reference", "uper", "upper"),
        ("{{ input.days is not defind }}", "unknown-reference", "defind", "defined"),
        ("{{ input.citty | default(1) }}", "unknown-reference", "citty", "city"),
        ("{% if trigger == 'Later' %}{{ input.citty }}{% endif %}", "unknown-reference", "citty", "city"),
        ("{% if trigger == 'Latter' %}{{ input.other }}{% endif %}", "unknown-reference", "Latter", "Later"),
        ("{{ trigger in ['Now', 'Latter'] }}", "unknown-reference", "Latter", "Later"),
        ("{{ steps.skipped.body[0] }}", "unknown-reference", "steps.skipped", None),
        ("{{ input.city.length }}", "unknown-reference", "length", None),
        ("{% for r in steps.rows %}{{ r.nam }}{% endfor %}", "unknown-reference", "nam", "name"),
        ("{% for r in steps.rows %}{% endfor %}{{ loop }}", "unknown-reference", "loop", None),
        ("{{ steps.rows | map(attribute='nam') | join }}", "unknown-reference", "nam", "name"),
        ("{{ steps.rows | selectattr('id', 'equalt', 1) }}", "unknown-reference", "equalt", "equalto"),
        ("{{ (steps.rows | sort(attribute='id') | last).nam }}", "unknown-reference", "nam", "name"),
        ("{% set a %}{{ input.citty }}{% endset %}", "unknown-reference", "citty", "city"),
        ("{{ input.city | truncate(size=3) }}", "template-syntax", "truncate", None),
        ("{{ input.city | replace('a') }}", "template-syntax", "replace", None),
        ("{{ input.city | upper(1) }}", "template-syntax", "upper", None),
        ("{{ input.city | regex_search('(') }}", "template-syntax", "'('", None),
        ("{% for a in 3 %}{{ a.b }}{% endfor %}", "type-mismatch", "3", None),
        ("{{ 'a' - 1 }}", "type-mismatch", "'a'", None),
        ("{{ (input.city | upper) + 1 }}", "type-mismatch", "(input.city | upper) + 1", None),
        ("{{ 1 / 0 }}", "type-mismatch", "1 / 0", None),
        ("{% for a, b in steps.rows %}{% endfor %}", "type-mismatch", "steps.rows", None),
    ],
)
def test_invalid_template_has_one_error(source, rule, span_text, suggestion):
    assert list_problems(source) == [(rule, "error", span_text, suggestion)]


@pytest.mark.parametrize(
    ("source", "span_text"),
    [
        ("{{ input.days }}", "input.days"),
        ("{{ steps.maybe.name | upper }}", "steps.maybe"),
        ("{{ steps.nullable.id }}", "steps.nullable.id"),
        ("{{ steps.block.text }}", "steps.block.text"),
        ("{% if input.days > 1 %}{% endif %}", "input.days"),
        ("{% if input.days or input.tags %}{{ input.days }}{% endif %}", "input.days"),
        ("{% if input.days %}{% endif %}{{ input.days }}", "input.days"),
        ("{% if input.days %}{% set a = 1 %}{% endif %}{{ a }}", "a"),
        ("{% for r in steps.rows if r.note %}{% for r in steps.rows %}{{ r.note }}{% endfor %}{% endfor %}", "r.note"),
    ],
)
def test_possibly_absent_value_is_warning(source, span_text):
    assert list_problems(source) == [("maybe-absent", "warning", span_text, None)]


def test_problem_messages():
    (problem,) = check_template(parse_template("{{ input.citty }}"), SCOPE, "text").problems
    assert (problem.message, problem.note) == ("`input` has no `citty`", 'trigger "Now" has: city, days, tags')


def test_key_that_an_open_upstream_object_does_not_list_is_a_warning():
    assert list_problems("{{ steps.pinned.titel }}") == [("unknown-reference", "warning", "titel", "title")]


def test_only_a_parameter_may_be_omitted_from_a_map():
    checked = check_template(parse_template("{{ input.days }}"), SCOPE, "entry")
    assert not checked.problems
    assert may_be_absent(checked.type)
    assert list_problems("{{ input.other }}", "entry") == []
    assert list_problems("{{ steps.maybe }}", "entry") == [("maybe-absent", "warning", "steps.maybe", None)]


def test_items_must_be_a_list():
    assert list_problems("{{ steps.rows }}", "items") == []
    assert list_problems("{{ steps.api }}", "items") == [("type-mismatch", "error", "steps.api", None)]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("trigger == 'Now'", True),
        ("input.other", False),
        ("input.days", None),
        ("steps.api.body.a is defined", None),
        ("steps.rows[0]", None),
        ("input.days and input.other", False),
    ],
)
def test_conditions(condition, expected):
    template = parse_template(condition, expression=True)
    assert check_template(template, SCOPE, "condition").truth is expected
    assert SCOPE.assume(template).dead is (expected is False)


def test_scope_retains_guards():
    assert list_problems("{{ input.days }}", scope=SCOPE.assume(parse_template("input.days", expression=True))) == []
    assert list_problems("{{ steps.maybe.id }}", scope=SCOPE.with_present(("steps", "maybe"))) == []


@pytest.mark.parametrize(
    ("expression", "schema"),
    [
        ("input.days | default(1)", {"type": "integer"}),
        ("steps.rows | map(attribute='name')", {"type": "array", "items": {"type": "string"}}),
        ("steps.rows[0].id | default('none')", {"type": ["integer", "string"]}),
        ("[1] if input.days else null", {"type": ["array", "null"], "items": {"type": "integer"}}),
        ("steps.api.body or 'none'", {}),
        ("{'a': 1, input.city: 'x'}", {"type": "object", "properties": {"a": {}}, "required": ["a"]}),
        ("steps.pinned.title | default(0)", {"type": ["integer", "string"]}),
        ("steps.rows | length / 2", {"type": "number"}),
        ("{'a': input.city}", {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}),
    ],
)
def test_result_is_typed_only_where_that_is_certain(expression, schema):
    assert to_schema(check_template(parse_template(expression, expression=True), SCOPE, "value").type) == schema


@pytest.mark.parametrize(
    ("condition", "modifier", "rules"),
    [
        ("not errors.a", "", []),
        ("errors.a | length == 0", "", []),
        ("errors.a == []", "", []),
        ("errors.a", "", ["maybe-absent"]),
        ("not errors.a", "when: input.n", ["maybe-absent"]),
    ],
)
def test_no_error_means_that_a_step_which_always_runs_has_a_value(project, condition, modifier, rules):
    flow = f"""
        description: Divides.
        triggers: [{{name: Divide, parameters: {{n: integer}}}}]
        steps:
          a: {{value: "{{{{ 1 / input.n }}}}", on_error: continue, {modifier}}}
        returns: ["{{{{ steps.a if {condition} else 0 }}}}"]
    """
    assert [finding["rule"] for finding in project.write({"flows/a.yaml": flow}).lint()] == rules

"""Evaluation of templates, and its limits."""

from types import MappingProxyType

import jinja2
import pytest

from flowops.expr.evaluate import (
    EvalContext,
    ExprError,
    ExprLimitError,
    evaluate,
    evaluate_condition,
    evaluate_items,
    render,
    render_parts,
)

ROWS = [{"id": 2, "name": "b", "tag": "x"}, {"id": 1, "name": "A", "tag": "y"}, {"id": 3, "name": "c", "tag": "x"}]
VARIABLES = {
    "input": {
        "halves": r'["\uDE00\ud83d\ude00\ud83d", "\\ud83d"]',
        "zip": "020",
        "n": 20,
        "none": None,
        "yes": True,
        "raw": "{{ secrets.KEY }}",
        "word": "outside",
    },
    "steps": {"rows": ROWS, "body": {"items": [1, 2], "é": "ü"}},
    "vars": {"base": "https://a.example"},
    "secrets": MappingProxyType({"KEY": "k"}),
    "now": "2026-03-01T12:30:00Z",
}
CONTEXT = EvalContext(VARIABLES)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("input.zip", "020"),
        ("input.n", 20),
        ("input.raw", "{{ secrets.KEY }}"),
        ("steps.body.items", [1, 2]),
        ("steps.body.__class__ is defined", False),
        ("input.zip.upper is defined", False),
        ("steps.rows[-1].id", 3),
        ("steps.rows[9].id | default(0)", 0),
        ("input.none | default(1)", 1),
        ("input.gone.deeper or 'else'", "else"),
        ("input.none is null", True),
        ("input.yes ~ input.none ~ steps.body", 'truenull{"items": [1, 2], "é": "ü"}'),
        ("[true, null, [1]] | join(' ')", "true null [1]"),
        ("{'a': (1, 2), 3: 4}", {"a": [1, 2], "3": 4}),
        ("'s' if input.n < 2", ""),
        ("steps.rows | selectattr('gone')", []),
        ("steps.rows | map(attribute='gone', default=0)", [0, 0, 0]),
        ("'a cat' | regex_replace('\\b(c)(?P<rest>at)', '\\g<rest>\\1')", "a atc"),
        ("'é1ü22' | regex_replace('\\d+', '-')", "é-ü-"),
        ("'a=1 b=2' | regex_findall('(\\w)=(\\d)')", [["a", "1"], ["b", "2"]]),
        ("'abc' | regex_search('\\d')", None),
        ("2.675 | round(2)", 2.68),
        ("'9007199254740993' | int", 9007199254740993),
        ("'n/a' | int(0)", 0),
        ("0 | date('iso')", "1970-01-01T00:00:00Z"),
        ("'2026-03-01T00:30:00+02:00' | date('%-d %b %H:%M', 'UTC')", "28 Feb 22:30"),
        ("'w6k\n' | b64decode", "é"),
        ("['a', 'A', 1, '1'] | unique", ["a", "A", 1, "1"]),
        ("[1 == true, 0 == false, [1] == [true], {'a': [0]} == {'a': [false]}, 1 in [true]]", [False] * 5),
        ("[1 != true, 1 == 1.0, [1, true] == [1.0, true], true in [1, true], [0] not in [[false]]]", [True] * 5),
        ("[1, true, 1.0] | select('eq', true) | length", 1),
        ("'[18446744073709551617, -1e999]' | from_json", [2**64 + 1, "\ufdde-1e999\ufddf"]),
        ("input.halves | from_json", ["\ufdde\ufffd\ufddf😀\ufdde\ufffd\ufddf", "\\ud83d"]),
    ],
)
def test_values(expression, expected):
    result = evaluate(f" {{{{ {expression} }}}}\n", CONTEXT)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    "source",
    [
        "{% for r in steps.rows if r.id > 1 %}\n  {% if loop.first %}\n  first\n  {% endif %}\n"
        "{{ loop.index }}/{{ loop.length }} {{ r.name }}\n{% endfor %}\n",
        "{% for r in [] %}a{% else %}b{% endfor %}",
        "{% set a = 1 %}{% for r in steps.rows %}{{ a }}{% set a = r.id %}{{ a }}{% endfor %}{{ a }}",
        "{% if input.n %}{% set a, b = 1, 2 %}{% elif 1 %}c{% else %}d{% endif %}{{ a + b }}",
        "{% set a | upper %}x{{ input.n }}{% endset %}{{ a }} {% filter trim | title %} b c {% endfilter %}",
        "{% for a in [1, 2] %}{% for b in [3] if loop.first %}{{ loop.index }}{{ b }}{% endfor %}"
        "{{ loop.revindex }}{% endfor %}",
        "a {#- note -#} b {{- 1 -}} c {% raw %}{{ d }}{% endraw %}",
        "{% for tag, rows in steps.rows | groupby('tag') %}"
        "{{ tag }}:{{ rows | map(attribute='id') | join('+') }} {% endfor %}",
        "{% for k, v in {'b': 1, 'A': 2} | dictsort %}{{ k }}{{ v }}{% endfor %}",
        "{{ steps.rows | sort(attribute='name', reverse=true) | map(attribute='name') | map('upper') | join }}",
        "{{ steps.rows | rejectattr('tag', 'eq', 'x') | list | length }} {{ steps.rows | sum(attribute='id') }}",
        "{{ (steps.rows | max(attribute='id')).name }} {{ range(1, 9, 2) | select('gt', 3) | join }}",
        "{{ 7 // 2 }} {{ 7 / 2 }} {{ -7 % 3 }} {{ 2 ** 10 }} {{ '-' * 3 }} {{ 'abcd'[1:-1] }} {{ -input.n }}",
        "{{ 1 if 1 < input.n <= 20 else 0 }}",
        "{{ 'a\\nb\\n\\nc' | indent(2) }} {{ '%05.1f%% %s' | format(3.14159, 'x') }} {{ \"it's a-b\" | title }}",
    ],
)
def test_string_rendering_matches_jinja(source):
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    assert render(source, CONTEXT) == environment.from_string(source).render(VARIABLES)


@pytest.mark.parametrize(
    "source",
    [
        "{{ input.gone }}",
        "a {{ input.gone.deeper }}",
        "{{ input.gone == 1 }}",
        "{{ input.gone | length }}",
        "{{ input.gone ~ 'a' }}",
        "{{ [input.gone] }}",
        "{{ steps.body[input.gone] | default(1) }}",
        "{% for a in input.gone %}{% endfor %}",
        ["{{ input.gone }}"],
        {"a": "{{ input.gone | upper }}"},
        {"a": "{{ input.gone.deeper }}"},
    ],
)
def test_using_absent_value_is_error(source):
    with pytest.raises(ExprError, match=r"`input\.gone` is absent"):
        evaluate(source, CONTEXT)


def test_only_an_omitted_parameter_drops_its_key():
    value = {"{{ a }}": [{"a": "{{ input.gone }}", "b": "{{ input.none }}", "c": 1}]}
    assert evaluate(value, CONTEXT) == {"{{ a }}": [{"b": None, "c": 1}]}
    with pytest.raises(ExprError, match=r"`steps\.gone` is absent"):
        evaluate({"a": "{{ steps.gone }}"}, CONTEXT)


@pytest.mark.parametrize(
    "expression",
    [
        "input.word | int",
        "input.word | float",
        "input.word - 1",
        "input.word > 1",
        "input.word | from_json",
        "input.word | date",
        "now | date('%H', input.word)",
        "'a' | regex_search('(' ~ input.word)",
        "[1] | map(input.word)",
        "'%d' | format(input.word)",
        "[input.word, 1] | sort",
        "{}[input.word]",
        "'nan' | float",
        "'1e999' | float",
        "'NaN' | from_json",
        "1e308 * 10",
        "(-8) ** 0.5",
        "9 ** 9 ** 9",
        "1 / 0",
        "now | date_add(days=1e12)",
        "secrets ~ ''",
    ],
)
def test_failures_never_quote_a_value(expression):
    with pytest.raises(ExprError) as caught:
        evaluate(f"{{{{ {expression} }}}}", CONTEXT)
    assert "outside" not in caught.value.message


def test_invalid_json_error_includes_position():
    with pytest.raises(ExprError, match=r"the string is not JSON \(line 1, column 4\)$"):
        evaluate("{{ '[1,x]' | from_json }}", CONTEXT)


def test_conditions_and_items():
    assert evaluate_condition("input.n > 1", CONTEXT) is True
    assert evaluate_condition("{{ input.gone }}", CONTEXT) is False
    assert evaluate_items("steps.body.items", CONTEXT) == [1, 2]
    with pytest.raises(ExprError, match=r"`input\.zip` is a string, not an array"):
        evaluate_items("input.zip", CONTEXT)


def test_parts_record_their_origin():
    source = "{{ vars.base }}/{{ input.n }}{{ input.zip | path }}{{ vars.base | lower }}"
    source += "{% if 1 %}{{ secrets.KEY }}{% endif %}{{ input.n | urlencode }}"
    origins = [part.origin for part in render_parts(source, CONTEXT)]
    assert origins == ["trusted", "literal", "value", "path", "value", "trusted", "encoded"]
    assert "".join(part.text for part in render_parts(source, CONTEXT)) == render(source, CONTEXT)


BIG = "{% set big = 'a' * 4000000 %}"


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**9 }}",
        "{{ [0] * 10**9 }}",
        "{{ range(10**12) }}",
        "{{ ('[' ~ '[],' * 5000000 ~ '0]') | from_json | length }}",
        "{% set r = range(1000) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}",
        "{{ '%999999999d' | format(1) }}",
        "{{ 'a\\nb' | indent(10**10) }}",
        "{% set a = [1] %}" + "{% set a = [a, a] %}" * 60,
        "{% set a = {} %}" + "{% set a = {'a': a, 'b': a} %}" * 60,
        "{% set a = 'a' %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = 1 %}" + "{% set a = [[[[[[[[a]]]]]]]] %}" * 2000 + "{{ a }}",
        BIG + "{% set a = [big] %}" + "{% set a = a + a %}" * 20,
        BIG + "{{ big | replace('a', big) }}",
        BIG + "{{ range(1000) | join(big) }}",
        BIG + "{{ range(1000) | map(attribute='x', default=big) }}",
        BIG + "{{ big | split('a') | sort }}",
        BIG + "{% for a in range(1000) %}{{ big }}{% endfor %}",
        BIG + "{% for a in range(1000) %}{{ big | upper | length }}{% endfor %}",
        BIG + "{{ big | regex_search('(a|b){500}c') }}",
        BIG + "{{ big | regex_replace('a', 'b') }}",
    ],
    ids=lambda source: source[-45:],
)
def test_unbounded_templates_are_aborted(source):
    with pytest.raises(ExprLimitError, match=r"result_bytes|work"):
        render(source, CONTEXT)


def test_size_limit_covers_a_whole_value_and_counts_bytes():
    context = EvalContext({"a": "é" * 60}, max_bytes=100)
    with pytest.raises(ExprLimitError, match="result_bytes"):
        evaluate(["{{ a }}", "{{ a }}"], context)
    with pytest.raises(ExprLimitError, match="result_bytes"):
        render("{{ a }}", context)


def test_work_within_budget_succeeds():
    rows = [{"id": n, "name": f"row number {n}", "price": n / 7, "tags": ["a", "b"], "at": n} for n in range(10_000)]
    source = (
        "{% for r in rows | selectattr('id', 'ge', 0) | sort(attribute='name') %}"
        "{{ loop.index }}. {{ r.name | title }} {{ r.price | round(2) }} {{ r.tags | join(', ') }} {{ r.at | date }}"
        "{% if r.id is even %} even{% endif %}.\n{% endfor %}"
    )
    assert len(render(source, EvalContext({"rows": rows})).splitlines()) == 10_000
    assert render("{{ a is matching('(a+)+$') }}", EvalContext({"a": "a" * 10_000 + "!"})) == "false"

"""Parsing of templates and expressions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowops.expr.evaluate import EvalContext, render
from flowops.expr.syntax import ExprSyntaxError, escape, parse_template


def list_references(source, **options):
    return [(r.root, r.key, source[r.start : r.end], r.direct) for r in parse_template(source, **options).references]


@pytest.mark.parametrize(
    ("source", "literal", "single"),
    [
        ("plain", True, False),
        ('{"a": 1}', True, False),
        ("{{ a }}", False, True),
        (" {{ a | length }}\n", False, True),
        ("{{ a }}{{ b }}", False, False),
        ("x {{ a }}", False, False),
        ("{% if a %}{{ a }}{% endif %}", False, False),
    ],
)
def test_template_shape(source, literal, single):
    assert (parse_template(source).literal, parse_template(source).single) == (literal, single)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("é {{ steps.a.b }}", [("steps", "a", "steps.a", False)]),
        ("{{ secrets['K'] }}", [("secrets", "K", "secrets['K']", True)]),
        ("{{ secrets.K | upper }}", [("secrets", "K", "secrets.K", False)]),
        ("{% set a %}{{ secrets.K }}{% endset %}", [("secrets", "K", "secrets.K", False)]),
        ("{% filter upper %}{{ secrets.K }}{% endfilter %}", [("secrets", "K", "secrets.K", False)]),
        ("{{ secrets }}", [("secrets", None, "secrets", True)]),
        ("{{ steps[input.k] }}", [("steps", None, "steps", False), ("input", "k", "input.k", False)]),
        (
            "a\r\n\r\n  {%- if vars.x -%}\r\n{{ vars.y }}{% endif %}",
            [("vars", "x", "vars.x", False), ("vars", "y", "vars.y", True)],
        ),
        (
            "{% for run in steps.a %}{{ run.id }}{{ loop.index }}{% endfor %}{{ run.id }}",
            [("steps", "a", "steps.a", False), ("run", "id", "run.id", True)],
        ),
        ("{% set a = 1 %}{{ a }}{{ null }}", []),
        ("{% if 0 %}{% set steps = 1 %}{% endif %}{{ steps.a }}", [("steps", "a", "steps.a", True)]),
        ("{% raw %}{{ a }}{% endraw %}{# {{ b }} #}", []),
    ],
)
def test_references(source, expected):
    assert list_references(source) == expected


PRINTS = st.tuples(
    st.sampled_from(["{{", "{{ "]),
    st.sampled_from(["a", "a.b", "a.b.items", "none", "nothing", "null.a"]),
    st.lists(st.sampled_from([" | upper", "|d(0)", " | join(', ')", " | d('}} | é\r\n')", " | round(12)"])).map(
        "".join
    ),
    st.sampled_from(["}}", " }}"]),
).map("".join)


@given(st.lists(PRINTS | st.sampled_from([" ", "\r\n", "{ ", "}", "é", " | lower"]), min_size=1, max_size=4))
def test_plain_templates_are_read_as_jinja_reads_them(pieces):
    plain, through_jinja = parse_template("".join(pieces)), parse_template("".join(pieces) + "{#+ #}")
    assert (repr(plain.body), plain.references) == (repr(through_jinja.body), through_jinja.references)


@pytest.mark.parametrize(
    ("source", "span_text", "expected_text"),
    [
        ("a {{ b", "{{", "never closed"),
        ("{{ b }", "}", "unexpected `}`"),
        ("{{ (b }}", "(", "never closed"),
        ("{{ 'b }}", "'", "quote is never closed"),
        ("{# b", "{#", "never closed"),
        ("{% raw %} b", "{% raw %}", "never closed"),
        ("{{ }}", "}}", "expected an expression"),
        ("{{ a b }}", "b", "expected `}}`"),
        ("x\r\n\r\n{{ a && b }}", "&", "write `and`"),
        ("{% if a %}{% for b in c %}{% endfor %}", "if", "no `{% endif %}`"),
        ("{% for a in b %}{% endif %}", "endif", "expected `{% endfor %}`"),
        ("{% if a %}{% else %}{% else %}", "else", "expected `{% endif %}`"),
        ("{% if a %}{% elseif b %}{% endif %}", "elseif", "did you mean"),
        ("{{ a.items() }}", "items", "`| items`"),
        ("{{ len(a) }}", "len", "not a function"),
        ("{{ a | first.b }}", "first", "`(x | first).b`"),
        ("{% include 'a' %}", "include", "no `include` tag"),
        ("{% macro a() %}{% endmacro %}", "macro", "no `macro` tag"),
        ("{% set vars = input %}", "vars", "reserved"),
        ("{% for secrets in a %}{% endfor %}", "secrets", "reserved"),
        ("{% set a.b = 1 %}", "a", "only a name"),
        ("{{ 1e999 }}", "1e999", "too large"),
        ("{{ 99999999999999999999 }}", "99999999999999999999", "64 bits"),
    ],
)
def test_syntax_errors_point_at_their_cause(source, span_text, expected_text):
    with pytest.raises(ExprSyntaxError) as caught:
        parse_template(source)
    assert source[caught.value.start : caught.value.end] == span_text
    assert expected_text in caught.value.message


@pytest.mark.parametrize(
    "source",
    [
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{{ " + "not " * 5000 + "1 }}",
        "{{ a" + ".b" * 5000 + " }}",
        "{{ 1" + " + 1" * 5000 + " }}",
        "{% if a %}" * 5000 + "{% endif %}" * 5000,
    ],
    ids=["brackets", "not", "lookups", "sums", "blocks"],
)
def test_deep_nesting_is_an_error(source):
    with pytest.raises(ExprSyntaxError, match="too deeply"):
        parse_template(source)


def test_expression_has_optional_braces():
    assert list_references("input.a > 1", expression=True) == list_references("{{ input.a > 1 }}", expression=True)
    assert parse_template("a == '{{'", expression=True).single


@pytest.mark.parametrize("source", ["{{ a }} and {{ b }}", "{{ a }} > 1", "a > {{ b }}", "{% if a %}1{% endif %}"])
def test_mixed_text_is_not_an_expression(source):
    with pytest.raises(ExprSyntaxError, match="one expression"):
        parse_template(source, expression=True)


@given(st.text("{}%#-' \r\na\\"))
def test_escaped_text_renders_as_itself(text):
    assert render(escape(text), EvalContext({})) == text

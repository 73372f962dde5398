"""Which whitespace around tags and comments is rendered."""

import pytest

from flowops.expr.evaluate import EvalContext, evaluate, render
from flowops.expr.syntax import ExprSyntaxError, parse_template

CONTEXT = EvalContext({"input": {"rows": [{"name": "a", "admin": True}, {"name": "b", "admin": False}], "n": 1}})


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "{% for r in input.rows %}\n- {{ r.name }}{% if r.admin %} (admin){% endif %}\n{% endfor %}\n",
            "- a (admin)\n- b\n",
        ),
        ("a {# note #}\nb", "a \nb"),
        ("{# note #}a\nb", "a\nb"),
        ("a\n  {# two\nlines #} \t\nb", "a\nb"),
        ("a\n  {% if true %}  \n  b\n\t{% endif %}\nc", "a\n  b\nc"),
        ("a\n  {% if true %}b{% endif %}\nc", "a\n  b\nc"),
        ("  {% if true %}b{% endif %}", "  b"),
        ("a\n{% if false %}b{% endif %}\nc", "a\n\nc"),
        ("{{ input.n }}{% if true %}\nb{% endif %}", "1\nb"),
        ("  {% if true %} {% if true %}{# note #}\na\n{% endif %} {% endif %}\nb", "a\nb"),
        ("{% set a = 1 %} {% set b = 2 %}\n{{ a + b }}.", "3."),
        ("{% set gap %} {% endset %}\na{{ gap }}b", "a b"),
        ("{% if\n true %}\na\n  {% endif %}", "a\n"),
        ("{% raw %}\n{{ a }}\n  {% endraw %}\nb", "{{ a }}\nb"),
        ("{% raw %}{{ a }}{% endraw %}\nb", "{{ a }}\nb"),
        ("a\n  {%+ if true %}\nb{% endif %}", "a\n  b"),
        ("a\n  {% if true +%}\nb{% endif +%}\nc", "a\n\nb\nc"),
        ("a\n  {%- if true %}\n b{% endif -%}\n\n c", "a bc"),
        ("a\n  {% if true -%}\n\n  {% endif %}\n b", "a\n b"),
        ("a\n{#- note -#}\nb", "ab"),
        ("{% if true %}\n\n{% endif %}\n\na", "\n\na"),
    ],
)
def test_only_a_line_of_tags_is_removed(source, expected, newline):
    assert render(source.replace("\n", newline), CONTEXT) == expected.replace("\n", newline)


def test_comment_line_does_not_turn_a_value_into_a_string():
    assert evaluate("{# note #}\n{{ input.n }}", CONTEXT) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_offsets_refer_to_the_untrimmed_source(newline):
    source = "  {% if true %} \n  {# note #}\nx {{ input.n }}\n  {% endif %}\n".replace("\n", newline)
    (reference,) = parse_template(source).references
    assert source[reference.start : reference.end] == "input.n"
    with pytest.raises(ExprSyntaxError) as raised:
        parse_template(source + "{% endfor %}")
    assert raised.value.start == len(source) + 3

"""Type narrowing by guards, and suggestions for typos."""

import json

import pytest

HEAD = """\
triggers:
  - name: Go
    description: Goes.
    parameters:
      a-b: string
      flag: boolean
      other: boolean
      options: {type: object, properties: {size: {type: integer, default: 1}}}
      rows:
        type: array
        items: {type: object, properties: {owner: {type: [object, "null"], properties: {login: string}}}}
steps:
  api: {http: {url: "https://a.test/"}}
  yes: {when: input.flag, value: {n: 1}}
  no: {when: not input.flag, value: {n: 2}}
  zero: {when: input.flag, value: 0}
  both: {when: not input.flag and input.other, value: 3}
"""


def lint_expression(project, expression):
    project.write({"flows/a.yaml": f'{HEAD}returns: ["{{{{ {expression} }}}}"]'})
    return [each for each in project.lint() if not each["rule"].startswith(("unused", "client"))]


@pytest.mark.parametrize(
    "expression",
    [
        "steps.yes.n if input.flag else steps.no.n",
        "steps.no.n if not input.flag else steps.yes.n",
        "(steps.yes or steps.no).n",
        "steps.no or steps.yes",
        "input.options.size + 1",
        "input.options.size-1",
        "(input.rows | selectattr('owner') | list)[0].owner.login",
    ],
)
def test_guarded_read_has_no_finding(project, expression):
    assert lint_expression(project, expression) == []


@pytest.mark.parametrize(
    "expression",
    [
        "steps.no.n if input.flag else 0",
        "steps.zero or steps.no",
        "0 if input.flag and input.other else steps.both",
        "(input.rows | rejectattr('owner') | list)[0].owner.login",
        "(input.rows | selectattr('owner', 'defined') | list)[0].owner.login",
    ],
)
def test_possibly_absent_value_is_reported(project, expression):
    assert [each["rule"] for each in lint_expression(project, expression)] == ["maybe-absent"]


@pytest.mark.parametrize(
    ("expression", "suggestion"),
    [
        ("input.a-b", "input['a-b']"),
        ("'x' ~ input.a-b | upper", "input['a-b']"),
        ("steps.api.headers.x-rate-limit", "steps.api.headers['x-rate-limit']"),
        ("input.options.size-noww", "now"),
        ("off", "false"),
        ("Yes", "true"),
    ],
)
def test_typo_is_one_finding_with_suggestion(project, expression, suggestion):
    (finding,) = lint_expression(project, expression)
    assert f"did you mean `{suggestion}`?" in finding["message"]


def test_suggestions_stop_after_many_unknown_keys(project):
    steps = "steps: {a: {http: {url: 'https://a.test/', schema: {type: object, properties: {title: {}}}}}}"
    project.write(
        {"flows/a.yaml": f"triggers: [{{name: A}}]\n{steps}\nreturns: ['{'{{ steps.a.body.titel }}' * 250}']"}
    )
    has_suggestion = [
        "did you mean" in each["message"] for each in project.lint() if each["rule"] == "unknown-reference"
    ]
    assert has_suggestion == [True] * 200 + [False] * 50


OPTIONAL = {name: {"type": "string", "optional": True} for name in "abc"}
PARAMETERS = {**OPTIONAL, "mode": {"enum": ["x", "y"]}, "kind": "string"}
NEITHER = "not input.a and not input.b"
NONE_OF_THREE = "not input.a and not input.b and not input.c"
CHAIN = "{% if input.a %}{{ input.a }}{% elif input.b %}{{ input.b }}{% else %}{{ input.c }}{% endif %}"


def lint_after_guard(project, guard, entry):
    steps = {"guard": {"when": guard, "fail": "No."}}
    flow = {"triggers": [{"name": "Go", "parameters": PARAMETERS}], "steps": steps, "returns": ["Done", entry]}
    findings = project.write({"flows/a.yaml": json.dumps(flow)}).lint()
    return [each["rule"] for each in findings if each["rule"] != "unused-parameter"]


@pytest.mark.parametrize(
    ("guard", "entry"),
    [
        (NEITHER, "{{ input.a or input.b }}"),
        (NEITHER, "{{ input.b or input.a }}"),
        (NEITHER, "{{ input.a if input.a else input.b }}"),
        (NEITHER, {"when": "not input.b", "text": "{{ input.a }}"}),
        ("not (input.a or input.b)", "{{ input.b if not input.a else input.a }}"),
        ("input.a is undefined and input.b is not defined", "{{ input.a if input.a is defined else input.b }}"),
        (NONE_OF_THREE, "{{ input.c or input.a or input.b }}"),
        (NONE_OF_THREE, CHAIN),
        ("input.kind == 'x' and not input.a", {"when": 'input.kind=="x"', "text": "{{ input.a }}"}),
        ("input.kind == 'x' and not input.a", "{{ 1 if input.kind != 'x' else input.a }}"),
        ("input.mode == 'x' and not input.a", "{{ 1 if input.mode == 'y' else input.a }}"),
        ("input.mode == 'x' and (not input.a or not input.b)", "{{ input.a ~ input.b if input.mode == 'x' else 1 }}"),
        (f"not input.c or ({NEITHER})", "{{ input.c }} {{ input.a or input.b }}"),
    ],
)
def test_compound_guard_narrows_type(project, guard, entry):
    assert lint_after_guard(project, guard, entry) == []


@pytest.mark.parametrize(
    ("guard", "entry"),
    [
        (NEITHER, "{{ input.b }}"),
        (NEITHER, "{{ input.a or input.c }}"),
        (NEITHER, "{{ input.b if input.a else 1 }}"),
        (NEITHER, "{% if not input.a %}none{% endif %}{{ input.b }}"),
        (NONE_OF_THREE, "{{ input.a or input.b }}"),
        ("input.a is undefined and input.b is undefined", "{{ input.a or input.b }}"),  # `a` may be empty
        ("input.kind == 'x' and not input.a", "{{ input.a if input.kind != 'x' else 1 }}"),
        ("input.kind == 'x' and not input.a", "{{ 1 if input.kind == 'y' else input.a }}"),
    ],
)
def test_compound_guard_does_not_over_narrow(project, guard, entry):
    assert lint_after_guard(project, guard, entry) == ["maybe-absent"]


@pytest.mark.parametrize(
    ("when", "template", "warns"),
    [
        ("item.a or item.b", "{{ item.b or item.a }}", False),
        ("item.a or item.b", "{% for other in input.rows %}{{ item.b or item.a }}{% endfor %}", False),
        ("input.a or input.b", "{% for item in input.rows %}{{ input.b or input.a }}{% endfor %}", False),
        ("item.a or item.b", "{% for item in input.rows %}{{ item.b or item.a }}{% endfor %}", True),
        ("item.a or item.b", "{% for item in input.rows %}{{ item.a or item.b }}{% endfor %}", True),
        ("item.b or not item.a", "{% set item = input.rows[0] %}{% if item.a %}{{ item.b }}{% endif %}", True),
    ],
)
def test_guard_does_not_apply_to_shadowing_variable(project, when, template, warns):
    parameters = {**OPTIONAL, "rows": {"type": "array", "items": {"type": "object", "properties": OPTIONAL}}}
    steps = {"each": {"for_each": "input.rows", "when": when, "template": template}}
    flow = {"triggers": [{"name": "Go", "parameters": parameters}], "steps": steps, "returns": ["{{ steps.each }}"]}
    rules = {each["rule"] for each in project.write({"flows/a.yaml": json.dumps(flow)}).lint()}
    assert rules - {"unused-parameter"} == ({"maybe-absent"} if warns else set())


def test_summary_reports_omitted_findings(project):
    for count, is_cut in ((199, False), (300, True)):
        project.write({"flows/a.yaml": f"triggers: [{{name: A}}]\nreturns: ['{'{{ nope }}' * count}']"})
        assert ("may have more" in project.run_cli("lint").stdout.splitlines()[-1]) is is_cut

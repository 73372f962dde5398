"""Changes that can reach a guard, a write or a command need review, and those that cannot stay safe."""

import pytest
from support.in_memory import diff_files

POST = 'http: {url: "https://a.test/", method: POST}'
ENUM, STRING = "p: {enum: [a]}", "p: string"
VIEW = "views: [{layout: table, rows: [{id: 1}], actions: [{label: Delete, flow: b, %s}]}]"
AUTH = "secrets: [T]\nauth: {%s}"
OIDC = 'oidc: {issuer: "https://id.test", audience: tools, require: {%s}}'
TOKENS = "tokens: [{secret: T}]"


def build_flow(steps, trigger="name: A", parameters="", result="x"):
    triggers = f"[{{{trigger}, parameters: {{{parameters}}}}}, {{name: B, as: internal, parameters: {{p: string}}}}]"
    return {"flows/a.yaml": f"triggers: {triggers}\nsteps: {{{steps}}}\nreturns: ['{result}']"}


def build_callee(steps, name="C"):
    trigger = f"{{name: {name}, as: internal, parameters: {{q: {{}}}}}}"
    return {"flows/c.yaml": f"triggers: [{trigger}]\nsteps: {{{steps}}}\nreturns: [x]"}


def post_json(expression):
    return f'w: {{http: {{url: "https://a.test/", json: "{{{{ {expression} }}}}"}}}}'


def list_rules(before, after):
    return {change.rule for change in diff_files(before, after)}


def test_new_parameter_that_disables_an_approval_needs_review():
    steps = f"confirm: {{ask: Sure, when: not input.p}}, w: {{{POST}}}"
    [change] = diff_files(build_flow(steps), build_flow(steps, parameters="p: {default: true}"))
    assert (change.level, change.message) == ("review", "parameter `p` was added; it can affect step `w`")


@pytest.mark.parametrize(
    "steps",
    [
        'run: {command: {argv: [git, "{{ input.p }}"]}}',
        'run: {command: {argv: [git], stdin: "{{ input.p }}"}, read_only: true}',
        post_json("input"),
        post_json("input[now]"),
        'v: {value: "{{ input.p }}"}, t: {template: "{{ steps.v }}"}, ' + post_json("steps.t"),
        "t: {template: {file: t.md}}, " + post_json("steps.t"),
        'r: {http: {url: "https://a.test/{{ input.p }}"}}, ' + f"w: {{{POST}}}",
        'v: {value: "{{ 1 // (input.p | length) }}"}, ' + f"w: {{{POST}}}",
        'v: {value: "{{ input.p[3] }}"}, ' + f"w: {{{POST}}}",
        f'w: {{{POST}, for_each: "[input.p]"}}',
        "stop: {fail: Denied, when: input.p == now}",
        'r: {http: {url: "https://a.test/"}, when: input.p == now}',
        's: {flow: {id: c, args: {q: "{{ input.p }}"}}, read_only: true}',
        'r: {http: {url: "https://a.test/", json: "{{ input.p }}"}, read_only: true}',
        'r: {http: {url: "https://a.test/{{ input.p }}"}}',
        f"w: {{{POST}}}",  # validation of `p` is the only guard
    ],
)
def test_widening_a_parameter_that_reaches_a_sink_needs_review(steps):
    files = build_callee(post_json("input.q")) | {"flows/t.md": "{{ input.p }}"}
    before, after = (files | build_flow(steps, parameters=parameters) for parameters in (ENUM, STRING))
    assert list_rules(before, after) == {"sensitive-parameter-changed"}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("returns: ['{{ input.p }}']", "parameter-widened"),
        ("returns: [x, {when: input.p != 'a', text: y}]", "parameter-widened"),
        ("views: [{layout: table, rows: [{id: '{{ input.p }}'}]}]", "parameter-widened"),
        ("returns: [x, {when: input.p != 'a', text: '{{ vars.salary }}'}]", "sensitive-parameter-changed"),
        (VIEW % "args: {env: '{{ input.p }}'}", "sensitive-parameter-changed"),
        (VIEW % "args: {env: a}, when: input.p != 'a'", "sensitive-parameter-changed"),
    ],
)
def test_widening_in_a_flow_without_steps(result, expected):
    target = f"triggers: [{{name: B, parameters: {{env: string}}}}]\nsteps: {{{post_json('input.env')}}}\nreturns: [x]"
    files = {"flows/b.yaml": target, "flowops.yaml": "vars: {salary: 5}"}
    before, after = (
        files | {"flows/a.yaml": f"triggers: [{{name: A, parameters: {{{each}}}}}]\n{result}"}
        for each in (ENUM, STRING)
    )
    assert list_rules(before, after) == {expected}


@pytest.mark.parametrize(
    ("steps", "scopes", "result", "expected"),
    [
        ("", "", "input.p", "parameter-added"),
        ("", "hr", "input.p", "sensitive-parameter-changed"),
        (post_json("1"), "", "input.other", "parameter-added"),
        (post_json("1"), "", "input.p", "sensitive-parameter-changed"),
        (post_json("1"), "", "input['p']", "sensitive-parameter-changed"),
    ],
)
def test_new_parameter_that_enables_a_result(steps, scopes, result, expected):
    other = f"{{name: B, scopes: [{scopes}], parameters: {{p: boolean, other: boolean}}}}"
    body = f'steps: {{{steps}}}\nreturns: [x, {{when: "{result}", text: y}}]'
    before, after = (
        {"flows/a.yaml": f"triggers: [{{name: A, parameters: {{{each}}}}}, {other}]\n{body}"}
        for each in ("", "p: {default: true}")
    )
    assert list_rules(before, after) == {expected}


def test_new_tool_that_shows_a_var_needs_review():
    files = {"flowops.yaml": "vars: {salary: 5}"}
    assert list_rules(files, files | build_flow("", result="{{ vars.salary }}")) == {"tool-added"}


def test_reordering_a_union_that_changes_a_written_default_needs_review():
    one, two = (f"{{properties: {{n: {{default: {number}}}}}}}" for number in (1, 2))
    before, after = (
        build_flow(post_json("input.p"), parameters=f"p: {{anyOf: [{a}, {b}]}}") for a, b in ((one, two), (two, one))
    )
    assert list_rules(before, after) == {"sensitive-parameter-changed"}


def test_renaming_a_trigger_changes_the_logic_that_reads_its_name():
    caller = build_flow("s: {flow: {id: c, args: {q: 1}}}")
    for expression, expected in (("trigger", {"logic-changed"}), ("input.q", set())):
        before, after = (caller | build_callee(post_json(expression), name) for name in "CD")
        assert list_rules(before, after) == expected


@pytest.mark.parametrize("steps", [post_json("vars"), "w: {http: {api: x, method: POST}}"])
@pytest.mark.parametrize("variables", ["a: 1, b: 2", ""])
def test_adding_or_removing_a_var_changes_a_tool_that_reads_all_vars(steps, variables):
    settings = 'apis: {x: {url: "https://a.test", headers: {X: "{{ vars | tojson }}"}}}\nvars: {%s}'
    before, after = (build_flow(steps) | {"flowops.yaml": settings % each} for each in ("a: 1", variables))
    assert list_rules(before, after) == {"var-changed"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", ", {name: B}", {"tool-added", "scope-bypassed"}),
        (", {name: B, active: false}", ", {name: B}", {"tool-added", "scope-bypassed"}),
        (", {name: B, as: internal}", ", {name: B, as: prompt}", {"tool-added", "scope-bypassed"}),
        ("", ", {name: B, scopes: [hr]}", {"text-tool-added"}),
    ],
)
def test_new_trigger_must_keep_the_scopes_of_its_flow(old, new, expected):
    before, after = ({"flows/a.yaml": f"triggers: [{{name: A, scopes: [hr]}}{e}]\nreturns: [x]"} for e in (old, new))
    assert list_rules(before, after) == expected


def test_serving_an_internal_flow_must_keep_the_scopes_of_its_callers():
    caller = {"flows/a.yaml": "triggers: [{name: A, scopes: [hr]}]\nsteps: {s: {flow: c}}\nreturns: [x]"}
    before, after = (
        caller | {"flows/c.yaml": f"triggers: [{{name: C, as: {kind}}}]\nreturns: [x]"} for kind in ("internal", "tool")
    )
    assert "scope-bypassed" in list_rules(before, after)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (TOKENS, "", "auth-weakened"),
        (f"{TOKENS}, allowed_hosts: [a.test]", "allowed_hosts: [a.test]", "auth-weakened"),
        (OIDC % "", "", "auth-weakened"),
        (f"{TOKENS}, required_scopes: [a]", TOKENS, "auth-weakened"),
        (f"{TOKENS}, {OIDC % ''}", TOKENS, "auth-tightened"),
        (OIDC % "tid: a", OIDC % "", "auth-weakened"),
        (OIDC % "", OIDC % "tid: a", "auth-tightened"),
        (OIDC % "tid: [a, b]", OIDC % "tid: [a, c]", "auth-tightened"),
        (OIDC % "tid: a", OIDC % "tid: [a, b]", "auth-changed"),
        (OIDC % "tid: a", OIDC % "tid: [a]", ""),
        ("tokens: [{secret: T}", "", "auth-weakened base-invalid"),
        ("tokens: T", "", "auth-weakened base-invalid"),
    ],
)
def test_auth_changes(old, new, expected):
    assert list_rules({"flowops.yaml": AUTH % old}, {"flowops.yaml": AUTH % new}) == set(expected.split())

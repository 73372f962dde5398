"""Small edits that `flowops diff` must report, and edits that it must ignore."""

import pytest
from support.in_memory import diff_files

GET, POST = 'http: {url: "https://a.test/"}', 'http: {url: "https://a.test/", method: POST}'
ASK, WRITE = "c: {ask: Sure, when: now}", f"w: {{{POST}}}"
PIN = '{"version": 1, "tools": {"t": {"inputSchema": {}}}}'


def build_flow(steps="", parameter="string", result="returns: [x]"):
    return {"flows/a.yaml": f"triggers: [{{name: A, parameters: {{p: {parameter}}}}}]\nsteps: {{{steps}}}\n{result}"}


def build_callee(text):
    return {"flows/b.yaml": f"triggers: [{{name: B, as: internal{text}\nreturns: [x]"}


def build_settings(text):
    return {"flowops.yaml": text, "schemas/servers/x.json": PIN}


def list_rules(files, old, new):
    """Return the rules reported when `@` in `files` changes from `old` to `new`."""
    before, after = ({path: text.replace("@", part) for path, text in files.items()} for part in (old, new))
    return {change.rule for change in diff_files(before, after)}


PARAMETER, HTTP = build_flow(parameter="@"), build_flow('s: {http: {url: "https://a.test/", @}}')
OVERLAPPING = build_flow(parameter="{oneOf: [{@}, {properties: {c: string}}]}")
API = build_flow("s: {http: {api: x}}") | build_settings(
    'vars: {r: a}\napis: {x: {url: "https://a.test", headers: {@}}}'
)
SERVER = build_flow("s: {mcp: {server: x, tool: t}}") | build_settings(
    "vars: {r: a}\nservers: {x: {command: c, args: ['@']}}"
)
READS_A_VAR = ["returns: ['{{ vars.r }}']", "output: {all: '{{ vars }}'}"]


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        (PARAMETER, "{description: x}", '{description: "x\\n"}'),
        (build_flow(parameter="{anyOf: [@]}"), "{title: a}, {title: b}", "{title: b}, {title: a}"),
        (OVERLAPPING, "properties: {a: string, b: string}", "properties: {b: string, a: string}"),
        (
            build_flow("s: {flow: {id: b, args: {x: a, y: b}}}") | build_callee(", parameters: {@}}]"),
            "x: string, y: string",
            "y: string, x: string",
        ),
        (build_flow(f"s: {{@ for_each: '[1]', {GET}}}"), "", "timeout: 30s, concurrency: 8, read_only: true,"),
        (build_flow("s: {@ ask: Sure}"), "", "timeout: 10m,"),
        (build_flow("s: {value: [@]}"), "'{{ now }}'", '"{{ now }}\\n"'),
        (build_flow(result="views: [{layout: table, rows: [], columns: [@]}]"), "a", "{key: a, header: a}"),
        (HTTP, "accept_status: [200, 404], hosts: [a.b, c.d]", "accept_status: [404, 200], hosts: [c.d, a.b]"),
        (HTTP, "schema: {required: [a, b]}", "schema: {required: [b, a]}"),
        (API, "Region: '{{ vars.r }}'", "region: '{{vars.r}}'"),
        (SERVER, "{{ vars.r }}", "{{vars.r}}"),
    ],
)
def test_reformatting_is_no_change(files, old, new):
    assert list_rules(files, old, new) == set()


@pytest.mark.parametrize(
    ("files", "old", "new", "expected"),
    [
        (PARAMETER, "string", "{anyOf: [{type: string, description: Obey}]}", "description-changed"),
        (PARAMETER, "array", "{type: array, items: {description: Obey}}", "description-changed"),
        (PARAMETER, "{properties: {}}", "{properties: {a: {title: A, default: 1}}}", "parameter-added"),
        (OVERLAPPING, "description: a", "description: b", "description-changed"),
        (HTTP, "method: POST", "method: POST, json: null", "logic-changed"),
        (build_flow(f"s: {{@ {GET}}}"), "", "timeout: 2m,", "logic-changed"),
        (build_flow(result="returns: [@]"), "'{{ now }}'", '"{{ now }}\\n"', "logic-changed"),
        (build_flow("@"), f"{ASK}, {WRITE}", f"{WRITE}, {ASK}", "approval-removed logic-changed"),
        (build_flow(f"c: {{ask: Sure, @}}, {WRITE}"), "when: now", "when: not now", "approval-removed logic-changed"),
        (build_flow(f"c: {{ask: Sure, @}}, {WRITE}"), "when: now", "", "logic-changed"),
        (
            build_flow(f"s: {{flow: b}}, {WRITE}") | build_callee("}]\nsteps: {@}"),
            ASK,
            "",
            "approval-removed logic-changed",
        ),
        (build_flow(parameter="{required: [a], properties: {a: {@}}}"), "default: 1", "", "parameter-required"),
        (
            build_flow(result=READS_A_VAR[0]) | build_settings("vars: {r: {env: R, @}}"),
            "default: null",
            "",
            "var-changed",
        ),
        *(
            (build_flow(result=result) | build_settings("vars: {r: @}"), "a", "b", "var-changed")
            for result in READS_A_VAR
        ),
        (
            build_flow() | build_settings("secrets: [K]\nauth: {tokens: [{secret: K}]}\n@"),
            "name: [",
            "",
            "base-invalid",
        ),
    ],
)
def test_edit_is_detected(files, old, new, expected):
    assert list_rules(files, old, new) == set(expected.split())


def test_key_named_like_annotation_is_compared():
    assert "parameter-narrowed" in list_rules(OVERLAPPING, "properties: {title: string}", "properties: {title: {}}")


def test_new_step_does_not_hide_reordered_writes():
    other = f"v: {{{POST}}}"
    [change] = diff_files(build_flow(f"{WRITE}, {other}"), build_flow(f"{other}, {WRITE}, z: {{value: 1}}"))
    assert change.message == "step `z` added; the order of steps changed"


@pytest.mark.parametrize("other_api", ["null", "'none'", "{'id': 2}"])
@pytest.mark.parametrize(("new", "rule"), [("{'id': 1}", "output-removed"), ("{'id': 1, 'name': 5}", "output-retyped")])
def test_keys_of_union_output_are_compared(other_api, new, rule):
    files = build_flow(result=f'output: {{user: "{{{{ @ if input.p else {other_api} }}}}"}}')
    assert rule in list_rules(files, "{'id': 1, 'name': input.p}", new)

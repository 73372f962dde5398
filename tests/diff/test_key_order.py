"""Key order needs review in data, where it can be observed, and is no change among a flow's own keys."""

import pytest
from support.in_memory import diff_files

WRITE = 'w: {http: {url: "https://a.test/", json: "{{ %s }}"}}'


def build_project(steps, parameters="", result="returns: [x]", settings="{}"):
    flow = f"triggers: [{{name: A, parameters: {{{parameters}}}}}]\nsteps: {{{steps}}}\n{result}"
    return {"flows/a.yaml": flow, "flowops.yaml": settings}


def swap_entries(files, first, second):
    """Return the changes when the two entries at `@` in `files` swap positions."""
    before, after = (
        {path: text.replace("@", entries) for path, text in files.items()}
        for entries in (f"{first}, {second}", f"{second}, {first}")
    )
    return diff_files(before, after)


def test_message_has_both_orders():
    [change] = swap_entries(build_project("v: {value: {@}}"), "debit: 1", "credit: 2")
    assert (
        change.message
        == 'step `v`: the key order of `value` changed from `["debit", "credit"]` to `["credit", "debit"]`'
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (build_project("v: {value: [1, [{@}]]}"), "logic-changed"),
        (build_project('w: {http: {url: "https://a.test/", json: {sort: {@}}}}'), "logic-changed"),
        (build_project('w: {http: {url: "https://a.test/", query: {@}}}'), "logic-changed"),
        (build_project("", result="output: {@}"), "logic-changed"),
        (build_project("", result="views: [{layout: table, rows: [{@}]}]"), "views-changed"),
        (build_project(WRITE % "vars.m | list", settings="vars: {m: {default: {@}}}"), "var-changed"),
        (build_project(WRITE % "vars | list", settings="vars: {@}"), "var-changed"),
        (build_project(WRITE % "input.p | list", "p: {default: {@}}"), "default-changed"),
        (build_project(WRITE % "input.p | list", "p: {properties: {@}}"), "sensitive-parameter-changed"),
        (build_project(WRITE % "input | list", "@"), "logic-changed"),
    ],
)
def test_reordered_data_needs_review(files, expected):
    assert {change.rule for change in swap_entries(files, "a: {default: 1}", "b: {default: 2}")} == {expected}


@pytest.mark.parametrize(
    ("files", "first", "second"),
    [
        (build_project("w: {http: {@}}"), 'url: "https://a.test/"', "json: {a: 1, b: 2}"),
        (build_project('w: {http: {url: "https://a.test/", headers: {@}}}'), "A: x", "B: y"),
        (build_project("c: {command: {argv: [ls], env: {@}}}"), "A: x", "B: y"),
        (build_project("q: {ask: {message: m, parameters: {a: {@}}}}"), "type: string", "default: x"),
        (build_project(WRITE % "input.a", "@"), "a: {default: 1}", "b: {default: 2}"),
        (build_project(WRITE % "input.p", "p: {@}"), "type: string", "default: x"),
        (build_project(WRITE % "vars.a", settings="vars: {@}"), "a: 1", "b: 2"),
    ],
)
def test_reordered_syntax_is_no_change(files, first, second):
    assert swap_entries(files, first, second) == []

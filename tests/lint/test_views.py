"""Lint findings in views."""

import pytest

FLOW = """
triggers: [{name: Show, description: Shows.}]
steps:
  people: {value: [{id: 1, name: Ada}, {id: 2, name: Bo, team: Ops}]}
  page: {value: {total: 2, results: "{{ steps.people }}"}}
  remote:
    http:
      url: https://example.com/people
      schema: {type: array, items: {type: object, properties: {name: {type: string}}}}
  loose: {http: {url: "https://example.com/any"}}
views:
  - %s
"""
TARGETS = """
triggers:
  - {name: Greet, description: Greets., parameters: {id: integer}}
  - {name: Retired, description: Off., active: false}
  - {name: Helper, as: internal}
  - {name: Advice, description: A prompt., as: prompt}
returns: ["{{ input.id | default(0) }}"]
"""
PEOPLE = 'layout: table, rows: "{{ steps.people }}"'


def lint_view(project, view):
    project.write({"flows/show.yaml": FLOW % f"{{{view}}}", "flows/other.yaml": TARGETS})
    project.write(
        {"flows/page.html": "{{ not a template", "flowops.yaml": "secrets: [KEY]\nlint: {ignore: [unused-step]}"}
    )
    return project.lint()


def build_action(keys):
    return f"{PEOPLE}, actions: [{{label: Go, {keys}}}]"


@pytest.mark.parametrize(
    "view",
    [
        f"{PEOPLE}, columns: [name, team]",
        'layout: table, rows: "{{ steps.loose.body }}", columns: [anything]',
        "layout: table, rows: [], columns: [anything]",
        'layout: post-list, posts: "{{ steps.loose.body }}"',
        'layout: stat-card, stats: [{label: A, value: 1, id: 7}], actions: [{label: "{{ item.id }}"}]',
        'layout: post-list, posts: [{title: A, message: B}], actions: [{label: "{{ item.message }}"}]',
        'layout: post-list, posts: [{title: A, message: B}], actions: [{label: "{{ item }}"}]',
        'layout: html, file: page.html, data: "{{ steps.page }}", actions: [{label: Again}]',
        build_action('flow: other, trigger: Greet, args: {id: "{{ index }}"}'),
        f'{PEOPLE}, actions: [{{label: "{{{{ item.team }}}}", when: item.team}}]',
    ],
)
def test_valid_view_has_no_findings(project, view):
    assert lint_view(project, view) == []


@pytest.mark.parametrize(
    ("view", "rule", "pointed_at", "expected_text"),
    [
        (f"{PEOPLE}, columns: [id, nmae]", "unknown-reference", "nmae", "no `nmae`; did you mean `name`?"),
        (f"{PEOPLE}, columns: [{{key: age}}]", "unknown-reference", "age", "they have: id, name, team"),
        (PEOPLE + ', columns: [{key: id, header: "{{ input.x }}"}]', "unknown-reference", "x", "has no `x`"),
        (PEOPLE + ', title: "{{ secrets.KEY }}"', "secret-leak", "secrets.KEY", "secret"),
        ('layout: table, rows: "{{ steps.page }}", columns: [x]', "type-mismatch", '"{{', "an array under: results"),
        ('layout: table, rows: "{{ steps.peeple }}", columns: [x]', "unknown-reference", "peeple", "`people`"),
        ("layout: table, rows: [{a: 1}, oops]", "type-mismatch", "oops", ", not an object"),
        ('layout: post-list, posts: "{{ steps.people }}"', "unknown-reference", '"{{', "has no `title`"),
        ("layout: post-list, posts: [{titel: A}]", "schema", "titel", "did you mean `title`?"),
        ("layout: stat-card, stats: [{label: A}]", "unknown-reference", "{label: A}", "has no `value`"),
        ("layout: stat-card, rows: []", "schema", "{layout", "takes no `rows`"),
        ("layout: html, file: gone.html", "unknown-reference", "gone.html", "no file"),
        ('layout: html, file: page.html, hosts: ["a.com; script-src *"]', "schema", '"a.com', "is not a host"),
        ('layout: html, file: page.html, actions: [{label: "{{ item }}"}]', "unknown-reference", "item", "item"),
        (build_action("flow: othre"), "unknown-reference", "othre", "did you mean `other`?"),
        (build_action("flow: other"), "unknown-reference", "other", "several triggers"),
        (build_action("flow: other, trigger: Retired"), "unknown-reference", "Retired", "is not active"),
        (build_action("flow: other, trigger: Helper"), "unknown-reference", "Helper", "is internal"),
        (build_action("flow: other, trigger: Advice"), "unknown-reference", "Advice", "is a prompt"),
        (build_action("flow: other, trigger: Greet"), "argument", "{label", "missing required argument `id`"),
        (build_action("flow: other, trigger: Greet, args: {id: [1]}"), "argument", "[1]", "must be an integer"),
        (build_action('flow: other, trigger: Greet, args: {id: "{{ item.idd }}"}'), "unknown-reference", "idd", "`id`"),
        (build_action("when: item.taem"), "unknown-reference", "taem", "did you mean `team`?"),
    ],
)
def test_invalid_view_has_one_located_error(project, view, rule, pointed_at, expected_text):
    (finding,) = lint_view(project, view)
    line = project.read("flows/show.yaml").splitlines()[finding["line"] - 1]
    assert (finding["rule"], finding["severity"]) == (rule, "error")
    assert line[finding["column"] - 1 :].startswith(pointed_at)
    assert expected_text in finding["message"]


@pytest.mark.parametrize(
    "view",
    [
        'layout: table, rows: "{{ steps.remote.body }}", columns: [name, age]',
        'layout: post-list, posts: "{{ steps.remote.body }}"',
    ],
)
def test_key_that_an_upstream_does_not_list_is_a_warning(project, view):
    assert [(each["rule"], each["severity"]) for each in lint_view(project, view)] == [("unknown-reference", "warning")]


@pytest.mark.parametrize("actions", ["[]", "[{label: Go}]"])
@pytest.mark.parametrize("key", ["unit", "chnage"])
def test_key_that_is_neither_shown_nor_read_is_a_warning(project, key, actions):
    (finding,) = lint_view(project, f"layout: stat-card, stats: [{{label: A, value: 1, {key}: 2}}], actions: {actions}")
    assert finding["severity"] == "warning"
    assert f"`{key}` is never shown" in finding["message"]


def test_trigger_with_self_referencing_button_can_be_deactivated(project):
    flow = "{triggers: [{name: Show, active: false}], views: [{layout: table, rows: [], actions: [{label: Again}]}]}"
    project.write({"flows/show.yaml": flow})
    assert [each["rule"] for each in project.lint()] == ["no-trigger"]

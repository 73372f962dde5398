"""The result of a flow with views, and the resource that renders it."""

import json
import re

import pytest

from flowops.views.resources import build_tool_meta, list_resources, read_resource

PEOPLE = """
    triggers:
      - {name: People, description: Lists people., parameters: {rows: {description: Anything}}}
    views:
"""
GREET = """
    triggers:
      - {name: Greet, description: Greets., tool: say_hello, parameters: {id: integer}}
    returns: ["Hello {{ input.id }}"]
"""


def call(project, views, rows):
    project.write({"flows/people.yaml": f"{PEOPLE}      {views}", "flows/greet.yaml": GREET})
    return project.call("people", {"rows": rows})


def test_table_is_sent_as_data_and_as_markdown_without_its_hidden_keys(project):
    view = (
        '- {layout: table, title: "{{ input.rows | length }} people", rows: "{{ input.rows }}", '
        "columns: [name, {key: age, header: Age, type: number}]}"
    )
    result = call(project, view, [{"name": "Ada", "age": 36, "salary": 9000}, {"name": "Bo"}])
    columns = [{"key": "name", "header": "name", "type": "text"}, {"key": "age", "header": "Age", "type": "number"}]
    rows = [{"name": "Ada", "age": 36}, {"name": "Bo"}]
    assert result["structuredContent"] == {
        "views": [{"layout": "table", "title": "2 people", "columns": columns, "rows": rows}]
    }
    markdown = "## 2 people\n\n| name | Age |\n| --- | ---: |\n| Ada | 36 |\n| Bo |  |"
    assert result["content"] == [{"type": "text", "text": markdown}]


def test_default_columns_are_the_keys_of_all_rows(project):
    result = call(project, '- {layout: table, rows: "{{ input.rows }}"}', [{"b": 1}, {"a": [1, 2], "b": False}])
    assert result["content"][0]["text"] == "| b | a |\n| --- | --- |\n| 1 |  |\n| false | 1, 2 |"


def test_views_follow_their_order_and_conditions(project):
    views = """- {layout: stat-card, stats: [{label: Up, value: 1, change: 2.5}]}
      - {layout: table, when: input.rows, rows: [{a: 1}]}
      - {layout: post-list, posts: "{{ input.rows }}"}"""
    result = call(project, views, [])
    assert [view["layout"] for view in result["structuredContent"]["views"]] == ["stat-card", "post-list"]
    assert result["content"][0]["text"] == "- Up: 1 (+2.5)\n\nNothing to show."


@pytest.mark.parametrize(
    ("rows", "reason"),
    [({"a": 1}, "`rows` is .+, not an array"), ([{"a": 1}, "secret"], r"`rows\[1\]` is .+, not an object")],
)
def test_data_of_the_wrong_shape_fails_the_call_without_quoting_it(project, rows, reason):
    result = call(project, '- {layout: table, rows: "{{ input.rows }}"}', rows)
    assert result["isError"]
    assert re.search(reason, result["content"][0]["text"])
    assert "secret" not in json.dumps(result)


def test_table_over_limit_is_rejected_before_rendering(project):
    result = call(project, '- {layout: table, rows: "{{ input.rows }}"}', [{f"k{n}": 1} for n in range(5000)])
    assert result.code == "LIMIT"


def test_data_that_nests_too_deeply_is_rejected(project):
    result = call(project, '- {layout: table, rows: "{{ input.rows }}"}', [{"a": json.loads("[" * 700 + "]" * 700)}])
    assert result["isError"]


def test_actions_name_served_tool_and_are_evaluated_per_item(project):
    view_yaml = """- layout: table
        rows: "{{ input.rows }}"
        columns: [name]
        actions:
          - {label: "Greet {{ item.name }}", flow: greet, args: {id: "{{ item.id }}"}, when: item.id}
          - {label: Clear, args: {rows: []}}"""
    result = call(project, view_yaml, [{"name": "Ada", "id": 2**60 + 1}, {"name": "Bo"}])
    (view,) = result["structuredContent"]["views"]
    assert view["actions"] == [{"label": "Clear", "tool": "people", "args": {"rows": []}}]
    assert view["itemActions"] == [[{"label": "Greet Ada", "tool": "say_hello", "args": {"id": str(2**60 + 1)}}], []]
    assert project.call("say_hello", view["itemActions"][0][0]["args"])["content"][0]["text"] == f"Hello {2**60 + 1}"
    assert "For one item: call `say_hello` with its id" in result["content"][0]["text"]


def read_tool_resource(project, tool):
    bundle = project.build_bundle()
    return read_resource(
        bundle, bundle.tools.values(), build_tool_meta(bundle, bundle.tools[tool])["ui"]["resourceUri"]
    )


def test_tools_with_built_in_layouts_share_one_self_contained_page(project):
    flow = "{triggers: [{name: %s, description: Shows.}], views: [{layout: table, rows: []}]}"
    project.write({"flows/a.yaml": flow % "A", "flows/b.yaml": flow % "B", "flows/greet.yaml": GREET})
    bundle = project.build_bundle()
    (listed,) = list_resources(bundle, bundle.tools.values())
    resource = read_tool_resource(project, "a")
    assert (listed["uri"], listed["mimeType"]) == (resource["uri"], "text/html;profile=mcp-app")
    assert resource == read_tool_resource(project, "b")
    assert not re.search(r"<script[^>]* src=|<link|/\* include|https?://\w", resource["text"])
    assert build_tool_meta(bundle, bundle.tools["say_hello"]) is None


def test_custom_page_changes_uri_and_requires_access_to_its_tool(project):
    flow = "{triggers: [{name: Own, description: Shows.}], views: [{layout: html, file: own.html}]}"
    project.write({"flows/own.yaml": flow, "flows/own.html": "<p>{{ first }}</p>", "flows/greet.yaml": GREET})
    first = read_tool_resource(project, "own")
    assert "<p>{{ first }}</p>" in first["text"]
    bundle = project.build_bundle()
    assert read_resource(bundle, [bundle.tools["say_hello"]], first["uri"]) is None
    project.write({"flows/own.html": "<p>second</p>"})
    assert read_tool_resource(project, "own")["uri"] != first["uri"]


def test_csp_allows_the_hosts_that_the_flow_names(project):
    view = """- layout: post-list
        hosts: ["*.cdn.example.com"]
        posts:
          - {title: A, url: "https://blog.example.com/a", image: "https://img.example.com/{{ input.rows }}.png"}
          - {title: B, image: "https://img.{{ input.rows }}/b.png"}"""
    call(project, view, "x")
    assert read_tool_resource(project, "people")["_meta"]["ui"]["csp"] == {
        "resourceDomains": ["https://*.cdn.example.com", "https://img.example.com"]
    }


def test_action_is_disabled_if_redaction_changes_its_arguments(project, monkeypatch):
    monkeypatch.setenv("S", "postgres")
    project.write({"flowops.yaml": "secrets: [S]"})
    actions = (
        '[{label: One, args: {rows: "{{ item.note }}"}}, {label: All, args: {rows: "{{ input.rows }}"}},'
        " {label: None, args: {rows: []}}]"
    )
    view = f'- {{layout: table, rows: "{{{{ input.rows }}}}", actions: {actions}}}'
    result = call(project, view, [{"note": "runs on postgres"}, {"note": "runs on sqlite"}])
    (table,) = result["structuredContent"]["views"]
    buttons = [*table["actions"], *(button for row in table["itemActions"] for button in row)]
    assert [button.get("args") for button in buttons] == [None, {"rows": []}, None, {"rows": "runs on sqlite"}]
    assert buttons[0].keys() == buttons[2].keys() == {"label", "disabled"}
    assert "- All" not in result["content"][0]["text"]

"""The results and button actions of an imported Manifest graph."""

import json

from support.import_command import call_for_texts, import_successfully
from support.manifest import (
    CITY,
    POSTS,
    TABLE,
    build_api_call_files,
    build_graph,
    build_list_flow,
    build_node,
    build_trigger,
    call_for_views,
)
from support.mock_server import MockResponse


def build_return_nodes(*slugs):
    return [build_node(slug, "Return", text=slug) for slug in slugs]


def test_each_trigger_keeps_all_returns_in_order(project):
    nodes = [*map(build_trigger, ["last", "both", "back", "chain"]), *build_return_nodes("b", "a", "d", "c")]
    paths = ["last>b", "both>a", "both>b", "back>b", "back>a", "chain>c>d"]
    assert "left out" not in import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, *paths)})
    expected = {"last": ["b"], "both": ["a", "b"], "back": ["b", "a"], "chain": ["c", "d"]}
    assert {tool: call_for_texts(project, tool) for tool in expected} == expected
    assert [entry["text"] for entry in project.read_yaml("flows/f.yaml")["returns"]] == ["a", "b", "a", "c", "d"]


def test_request_is_result_only_without_returns(project, api):
    api.on("/x", MockResponse(404, {"error": "none"}))
    nodes = [
        build_trigger("said"),
        build_trigger("bare"),
        *build_return_nodes("done"),
        build_node("call", "ApiCall", url=api.url + "/x"),
    ]
    import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, "said>done>call", "bare>call")})
    assert call_for_texts(project, "said") == ["done"]
    response = json.loads(call_for_texts(project, "bare")[0])
    assert (response["status"], response["body"]) == (404, {"error": "none"})


def test_final_call_is_appended_to_returns(project):
    nodes = [build_trigger("go"), *build_return_nodes("first"), build_node("call", "CallFlow", targetFlowId="Other")]
    flows = [build_graph("F", nodes, "go>first>call"), build_list_flow("Other", returnValues=[{"text": "second"}])]
    import_successfully(project, "manifest", {"f.json": flows})
    assert call_for_texts(project, "go") == ["first", "second"]


def test_later_of_views_and_text_is_kept_and_other_is_reported(project):
    nodes = [
        build_trigger("both"),
        build_trigger("text"),
        *build_return_nodes("say"),
        build_node("t", "Interface", mockData=TABLE),
    ]
    report = import_successfully(
        project, "manifest", {"f.json": build_graph("F", nodes, "both>say", "both>t", "text>say")}
    )
    assert (len(call_for_views(project, "both")), call_for_texts(project, "text")) == (1, ["say"])
    assert 'node "Say": it is left out of "Both"' in report


def test_braces_that_are_no_reference_stay_text(project):
    text = "{{ name }} {{ 1 + 1 }} {{ a.b | upper }} sk-learn-pipelines-and-their-tools"
    nodes = [build_trigger("go"), build_node("say", "Return", text=text + "{{ gone.x }}")]
    report = import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, "go>say")})
    assert call_for_texts(project, "go") == [text]
    assert "`{{ name }}` names no node" in report and "`{{ gone.x }}` names nothing" in report


def test_header_names_are_case_insensitive(project, api):
    api.on("/x", MockResponse(200, {}, {"X-Left": "9"}))
    call = {"url": api.url + "/x", "headers": [{"key": "X-A", "value": "1"}, {"key": "x-a", "value": "2"}]}
    assert "`x-a` is given twice" in import_successfully(
        project, "manifest", build_api_call_files(call, "{{ call.headers.X-Left }}")
    )
    assert (call_for_texts(project, "go", city="x"), api.requests[0].headers["x-a"]) == (["9"], "2")


def test_author_is_shown_by_name(project):
    posts = {"posts": [{"title": "T", "author": {"name": "Al", "avatar": "a.png"}}]}
    flow = build_graph("F", [build_trigger("go"), build_node("list", "PostList", mockData=posts)], "go>list")
    assert "only the `name` of an author" in import_successfully(project, "manifest", {"f.json": flow})
    assert call_for_views(project, "go")[0]["posts"] == [{"title": "T", "author": "Al"}]


def test_button_may_lead_to_a_view_and_back(project):
    nodes = [
        build_trigger("go"),
        build_node("list", "PostList", mockData=POSTS),
        build_node("detail", "Interface", mockData=TABLE),
    ]
    import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, "go>list:onOpen>detail:onBack>list")})
    assert [call_for_views(project, tool)[0]["title"] for tool in ("go", "list_open", "detail_back")] == [
        "List",
        "Detail",
        "List",
    ]


def test_inactive_trigger_keeps_its_buttons(project):
    nodes = [
        build_trigger("go", isActive=False),
        build_node("list", "PostList", mockData=POSTS),
        *build_return_nodes("read"),
    ]
    report = import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, "go>list:onRead>read")})
    assert "Not translated" not in report
    assert [action["label"] for action in project.read_yaml("flows/f.yaml")["views"][0]["actions"]] == ["Read"]
    assert not any(tool["active"] for tool in project.read_locked_tools().values())


def test_unsupported_button_deactivates_its_view_other_buttons_and_callers(project):
    nodes = [
        build_trigger("blog"),
        build_node("list", "PostList", mockData=POSTS),
        build_node("open", "Link"),
        *build_return_nodes("gone"),
    ]
    site = build_graph("Site", nodes, "blog>list:onOpen>open", "list:onDelete>gone")
    caller = build_graph(
        "Caller", [build_trigger("caller", CITY), build_node("c", "CallFlow", targetFlowId="Site")], "caller>c"
    )
    import_successfully(project, "manifest", {"f.json": [caller, site]})
    assert [tool["active"] for tool in project.read_locked_tools().values()] == [False] * 4

"""Manifest's three export formats, imported and called."""

import json

import pytest
from support.import_command import call_for_texts, import_expecting_error, import_successfully
from support.manifest import (
    CITY,
    DAYS,
    POSTS,
    TABLE,
    build_api_call_files,
    build_graph,
    build_list_flow,
    build_node,
    build_trigger,
    call_for_views,
)


def test_list_format_moves_tool_to_trigger_and_keeps_text_literal(project):
    flow = build_list_flow(
        "Opening hours",
        toolName="get_a_p_i_hours",
        toolDescription="Our hours.",
        whenToUse="Asked when.",
        whenNotToUse="Asked where.",
        parameters=[CITY, DAYS],
        returnValues=[{"text": "{% second %}", "order": 1}, {"text": "{{ first }}", "order": 0}],
        views=[{"name": "Unused", "layoutTemplate": "table", "order": 0, "mockData": {"data": TABLE}}],
    )
    report = import_successfully(project, "manifest", {"flow.json": flow})
    assert call_for_texts(project, "get_a_p_i_hours", city="Oslo") == ["{{ first }}", "{% second %}"]
    tool = project.read_locked_tools()["get_a_p_i_hours"]
    assert tool["description"] == "Our hours.\n\nWHEN TO USE:\nAsked when.\n\nWHEN NOT TO USE:\nAsked where."
    assert tool["inputSchema"]["required"] == ["city"]
    assert 'node "Unused": it is left out: a call gives all return values, else' in report


def test_list_format_keeps_calls_views_and_inactive_flags(project):
    views = [
        {"name": "Posts", "layoutTemplate": "post-list", "order": 2, "mockData": {"data": POSTS}},
        {"name": "Prices", "layoutTemplate": "table", "order": 1, "mockData": {"data": TABLE}},
    ]
    flows = [
        build_list_flow(
            "Caller", callFlows=[{"targetFlowId": "Off", "order": 1}, {"targetFlowId": "Hello", "order": 0}]
        ),
        build_list_flow("Hello", returnValues=[{"text": "Hi", "order": 0}]),
        build_list_flow("Off", isActive=False, returnValues=[{"text": "No", "order": 0}]),
        build_list_flow("Shop", views=views),
    ]
    report = import_successfully(project, "manifest", {"flows.json": flows})
    assert call_for_texts(project, "caller") == ["Hi"]
    assert [name for name, tool in project.read_locked_tools().items() if not tool["active"]] == ["off"]
    table, posts = call_for_views(project, "shop")
    assert (table["rows"], [column["header"] for column in table["columns"]]) == (
        TABLE["rows"],
        ["{{ Item }}", "Price"],
    )
    assert posts["posts"] == [{"title": "Hello", "tags": ["News", "a"]}]
    assert "the action column `buy` is left out" in report


def test_views_with_missing_data(project):
    table = {"columns": [{"key": "a"}, {"key": "never"}], "rows": [{"a": 1}]}
    stats = {"stats": [{"label": "Sales", "value": 3, "trend": "up"}, {"label": "Later"}]}
    nodes = [
        build_trigger("go"),
        build_node("t", "Interface", mockData=table),
        build_node("s", "StatCard", mockData=stats),
    ]
    assert "does not show `trend`" in import_successfully(
        project, "manifest", {"f.json": build_graph("F", nodes, "go>t", "go>s")}
    )
    table, card = call_for_views(project, "go")
    assert table["rows"] == [{"a": 1, "never": ""}]
    assert card["stats"] == [{"label": "Sales", "value": 3}, {"label": "Later", "value": ""}]


def test_mixed_format_keeps_all_returns(project):
    nodes = [
        build_node("a", "Return", text="{{ a }}"),
        build_node("v", "Interface", mockData=TABLE),
        build_node("b", "Return", text="b"),
    ]
    import_successfully(
        project, "manifest", {"f.json": build_graph("Mixed", nodes, toolName="mixedTool", parameters=[DAYS])}
    )
    assert call_for_texts(project, "mixedTool", days=2) == ["{{ a }}", "b"]


def test_mixed_format_moves_tool_to_first_trigger(project):
    nodes = [
        build_node("one", "UserIntent"),
        build_trigger("two"),
        build_node("a", "Return", text="A"),
        build_node("b", "Return", text="B"),
    ]
    flow = build_graph("Mixed", nodes, "one>a", "two>b", toolName="stored", toolDescription="Moved.", parameters=[CITY])
    import_successfully(project, "manifest", {"f.json": flow})
    assert (call_for_texts(project, "stored", city="x"), call_for_texts(project, "two")) == (["A"], ["B"])
    assert (project.read_locked_tools()["stored"]["trigger"], project.read_locked_tools()["stored"]["description"]) == (
        "One",
        "Moved.",
    )


def test_mixed_format_keeps_and_reads_trigger_parameters(project):
    nodes = [build_trigger("own", DAYS), build_node("say", "Return", text="{{ own.city }} {{ own.days }} {{ a.b }}")]
    report = import_successfully(
        project, "manifest", {"f.json": build_graph("M", nodes, "own>say", toolName="m", parameters=[CITY])}
    )
    assert call_for_texts(project, "m", city="Oslo", days=2) == ["Oslo 2 {{ a.b }}"]
    assert 'replaces that of the node "Own", `own`' in report


def test_each_trigger_runs_its_own_path(project, api):
    api.on("/w/New%20York", {"now": {"wind-speed": 5}, "days": [{"high": 21}, {"high": 9}]})
    text = "{{ get-weather.city }} {{ fetch.body.days.0.high }}/{{id-fetch.body.now.wind-speed}} "
    text += "n={{ fetch.body.days.length }} [{{ fetch.body.no.such }}{{ get-weather.days }}] {{ fetch.status }} {% x %}"
    nodes = [
        build_trigger("get-weather", CITY, DAYS, toolName="get_weather"),
        build_trigger("ping"),
        build_trigger("old", isActive=False),
        build_node("fetch", "ApiCall", method="GET", url=api.url + "/w/{{ get-weather.city }}", timeout=2500),
        build_node("say", "Return", text=text),
        build_node("pong", "Return", text="pong {{ ping.message }}"),
    ]
    import_successfully(
        project, "manifest", {"f.json": build_graph("Weather", nodes, "get-weather>fetch>say", "ping>pong", "old>pong")}
    )
    assert call_for_texts(project, "ping", message="hi") == ["pong hi"]
    assert api.requests == []
    assert call_for_texts(project, "get_weather", city="New York") == ["New York 21/5 n=2 [] 200 {% x %}"]
    assert project.read_locked_tools()["old"]["active"] is False
    assert project.read_yaml("flows/weather.yaml")["steps"]["fetch"]["timeout"] == "2500ms"
    assert project.lint() == []


def test_shared_node_reads_only_the_trigger_that_it_names(project):
    nodes = [
        build_trigger("a", CITY),
        build_trigger("b", CITY),
        build_node("say", "Return", text="a={{ a.city }} b={{ b.city }}"),
    ]
    import_successfully(project, "manifest", {"f.json": build_graph("F", nodes, "a>say", "b>say")})
    assert (call_for_texts(project, "a", city="1"), call_for_texts(project, "b", city="2")) == (["a=1 b="], ["a= b=2"])


def test_json_body_keeps_types_and_stays_json(project, api, monkeypatch):
    monkeypatch.setenv("API_KEY", "k-123456")
    body = (
        '{"city": "{{ go.city }}", "n": {{ go.days }}, "text": "{{ go.days }}", "pad": " {{ go.days }}", "raw": "{% é"}'
    )
    headers = [{"key": "Authorization", "value": "Bearer {{ secrets.API_KEY }}"}, {"key": "", "value": ""}]
    import_successfully(
        project, "manifest", build_api_call_files({"method": "POST", "url": api.url, "headers": headers, "body": body})
    )
    call_for_texts(project, "go", city='a", "admin": "1', days=3)
    call_for_texts(project, "go", city="b")
    assert [request.json for request in api.requests] == [
        {"city": 'a", "admin": "1', "n": 3, "text": "3", "pad": " 3", "raw": "{% é"},
        {"city": "b", "n": None, "text": "", "pad": " ", "raw": "{% é"},
    ]
    assert api.requests[0].headers["authorization"] == "Bearer k-123456"
    assert project.read_yaml("flowops.yaml")["secrets"] == ["API_KEY"]


@pytest.mark.parametrize(
    ("media_type", "body", "sent"),
    [
        ("application/x-www-form-urlencoded", "q={{ go.city }}&tag=a&tag=b+c", b"q=A%26B&tag=a&tag=b+c"),
        ("text/plain", "to {{ go.city }}", b"to A&B"),
    ],
)
def test_non_json_bodies(project, api, media_type, body, sent):
    headers = [{"key": "content-type", "value": media_type}]
    import_successfully(
        project, "manifest", build_api_call_files({"method": "PUT", "url": api.url, "headers": headers, "body": body})
    )
    call_for_texts(project, "go", city="A&B")
    assert (api.requests[0].body, api.requests[0].headers["content-type"]) == (sent, media_type)


def test_literal_credentials_become_secrets(project, api, monkeypatch):
    project.write({"flowops.yaml": "# ours\nsecrets: [F_TOKEN]\n"})
    values = {"F_TOKEN_2": "hunter2-a", "F_APPID": "hunter2-b", "F_API_KEY": "hunter2-c", "F_PASSWORD": "hunter2-d"}
    call = {
        "method": "POST",
        "url": api.url + "/x?appid=hunter2-b&page_token=5",
        "headers": [{"key": "Authorization", "value": "Bearer hunter2-a"}, {"key": "X-Api-Key", "value": "hunter2-c"}],
        "body": '{"login": {"password": "hunter2-d"}, "max_tokens": "9"}',
    }
    report = import_successfully(project, "manifest", build_api_call_files(call, "done"))
    first = project.read_tree()
    import_successfully(project, "manifest", build_api_call_files(call, "done"), "--force")
    assert project.read_tree() == first
    assert b"hunter2" not in report.encode() + b"".join(filter(None, project.read_tree().values()))
    assert (project.root / "flowops.yaml").read_text().startswith("# ours\n")
    for name, value in (values | {"F_TOKEN": "the project's own"}).items():
        monkeypatch.setenv(name, value)
    call_for_texts(project, "go", city="x")
    (request,) = api.requests
    assert (request.target, request.json) == ("/x?appid=hunter2-b&page_token=5", json.loads(call["body"]))
    assert (request.headers["authorization"], request.headers["x-api-key"]) == ("Bearer hunter2-a", "hunter2-c")


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (build_node("x", "JavaScriptCodeTransform", code="return 1"), "JavaScript has no translation"),
        (build_node("x", "RegistryComponent"), "a React component has no translation"),
        (build_node("x", "Link", href="https://example.com"), "opening a link has no translation"),
        (build_node("x", "Future"), "a `Future` node has no translation"),
        (build_node("x", "ApiCall", url="https://{{ hard.city }}.example.com/"), "a value chooses its host"),
        (
            build_node("x", "ApiCall", url="https://example.com", headers=[{"key": "a b"}]),
            "`a b` is not the name of a header",
        ),
        (build_node("x", "ApiCall", url=""), "it has no URL"),
        (
            build_node("x", "ApiCall", url="https://example.com/{{ gone.id }}"),
            "its URL reads a value that nothing gives",
        ),
        (
            build_node("x", "ApiCall", url="https://example.com/?q={{ hard.typo }}"),
            "its URL reads a value that nothing",
        ),
        (build_node("x", "CallFlow", targetFlowId="gone"), "it calls the flow `gone`"),
        (build_node("x", "CallFlow", targetFlowId="F"), 'its call to "F" would close a cycle'),
    ],
)
def test_unsupported_node_deactivates_its_tools_and_callers(project, middle, reason):
    nodes = [
        build_trigger("hard", CITY),
        build_trigger("easy"),
        middle,
        build_node("a", "Return", text="{{ x.y.0 }}"),
        build_node("b", "Return", text="ok"),
    ]
    caller = build_graph(
        "Caller", [build_trigger("caller", CITY), build_node("c", "CallFlow", targetFlowId="F")], "caller>c"
    )
    report = import_successfully(
        project, "manifest", {"f.json": [caller, build_graph("F", nodes, "hard>x>a", "easy>b")]}
    )
    assert f'flow "F": node "X": {reason}' in report
    assert {name: tool["active"] for name, tool in project.read_locked_tools().items()} == {
        "caller": False,
        "easy": True,
        "hard": False,
    }
    assert call_for_texts(project, "easy") == ["ok"]

    path = project.root / "flows/f.yaml"
    path.write_text(path.read_text().replace("active: false", "active: true"))
    assert "Not imported" in project.call("hard", {"city": "x"})["content"][0]["text"]


@pytest.mark.parametrize(
    "last",
    [
        build_node("x", "Return", text="{{ secrets.KEY }}"),
        build_node("x", "StatCard", layoutTemplate="stat-card"),
        None,
    ],
)
def test_trigger_without_a_usable_result_is_inactive(project, last):
    flow = build_graph("F", [build_trigger("go"), last], "go>x") if last else build_graph("F", [build_trigger("go")])
    assert 'Inactive: "Go"' in import_successfully(project, "manifest", {"f.json": flow})
    assert project.read_locked_tools()["go"]["active"] is False
    assert "flowops.yaml" not in project.read_tree()


def test_literal_credential_never_reuses_stored_secret_name(project):
    headers = [{"key": "Api-Key", "value": "typed"}, {"key": "Other", "value": "{{ secrets.ACME_API_KEY }}"}]
    import_successfully(
        project, "manifest", build_api_call_files({"url": "https://api.acme.example/", "headers": headers})
    )
    assert project.read_yaml("flowops.yaml")["secrets"] == ["ACME_API_KEY_2", "ACME_API_KEY"]


def test_call_passes_arguments_by_name(project):
    def build_caller(name, *parameters):
        return build_graph(
            name, [build_trigger(name, *parameters), build_node("c", "CallFlow", targetFlowId="T")], f"{name}>c"
        )

    nodes = [
        build_trigger("off", isActive=False),
        build_trigger("t", CITY, DAYS),
        build_node("r", "Return", text="{{ t.city }}{{ t.days }}"),
    ]
    files = {
        "a.json": [build_caller("full", CITY, DAYS), build_caller("short", DAYS)],
        "b.json": build_graph("T", nodes, "t>r", "off>r"),
    }
    assert '"T" needs `city`' in import_successfully(project, "manifest", files)
    assert (call_for_texts(project, "full", city="Rome", days=2), call_for_texts(project, "full", city="Rome")) == (
        ["Rome2"],
        ["Rome"],
    )
    assert project.read_locked_tools()["short"]["active"] is False


def test_views_and_text_are_split_and_button_calls_new_tool(project):
    nodes = [
        build_trigger("blog"),
        build_trigger("about"),
        build_node("list", "PostList", mockData=POSTS),
        build_node("read", "Return", text="Reading {{ list.post.title }} {{ list.id }}"),
        build_node("us", "Return", text="Us"),
    ]
    import_successfully(
        project, "manifest", {"f.json": build_graph("Site", nodes, "blog>list:onReadMore>read", "about>us")}
    )
    assert call_for_texts(project, "about") == ["Us"]
    (action,) = project.read_yaml("flows/site.yaml")["views"][0]["actions"]
    assert (action["label"], action["flow"]) == ("Read more", "site_text")
    assert "list_read_more" in json.dumps(call_for_views(project, "blog"))
    assert call_for_texts(project, "list_read_more", post={"title": "Hello"}, id="p1") == ["Reading Hello p1"]


def test_conflicting_name_gets_suffix(project):
    project.write({"flows/ours.yaml": "triggers: [{name: Hours, aliases: [hours_3]}]\nreturns: [ours]\n"})
    names = {"A": "hours", "B": "hours_2", "C": "2 hours"}
    flows = [build_list_flow(name, toolName=tool, returnValues=[{"text": name}]) for name, tool in names.items()]
    assert "so this tool is `hours_4`" in import_successfully(project, "manifest", {"f.json": flows})
    expected = {"hours": "ours", "hours_2": "b", "hours_4": "a", "tool_2_hours": "c"}
    assert {name: tool["flow"] for name, tool in project.read_locked_tools().items()} == expected
    import_successfully(project, "manifest", {"f.json": flows}, "--force")
    assert {name: tool["flow"] for name, tool in project.read_locked_tools().items()} == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"metadata": {}, "nodes": [], "edges": []}, "is not a Manifest flow: it has no `name`"),
        ({"name": "package", "version": "1"}, "it has no `toolName`"),
        ([], "it is empty"),
        (
            [build_list_flow("A", parameters=[{"name": "x", "type": "date"}])],
            "`[0].parameters[0].type` should be one of",
        ),
        (
            build_graph("F", [build_node("c", "ApiCall", headers="x")]),
            "`nodes[0].parameters.headers` should be an array",
        ),
        (build_graph("F", [build_trigger("a")], "a>b"), "a connection to `id-b`"),
        (
            build_graph("F", [build_trigger("t"), build_node("a", "ApiCall"), build_node("b", "ApiCall")], "t>a>b>a"),
            'connections of "A", "B"',
        ),
    ],
)
def test_invalid_file_is_rejected_with_cause(project, content, message):
    assert message in import_expecting_error(project, "manifest", {"f.json": content})

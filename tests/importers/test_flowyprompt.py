"""FlowyPrompt's flows and templates, imported and called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.import_command import call_for_texts, import_expecting_error, import_successfully

from flowops.expr.evaluate import EvalContext, render
from flowops.importers.templating import ExprSource, build_template, format_lookup


def build_input_node(variables):
    return {"id": "in", "type": "multi_input", "data": {"label": "Input", "variables": variables}}


def build_template_node(id_, label, **data):
    return {"id": id_, "type": "template", "data": {"label": label, **data}}


RESULT = {"id": "out", "type": "result", "data": {"label": "Result"}}


def build_bare_flow(name, nodes, *edges):
    return {
        "metadata": {"name": name, "version": "1.10", "description": f"About {name}"},
        "nodes": nodes,
        "edges": [{"id": f"e{n}", "source": a, "target": b, "type": kind} for n, (a, b, kind) in enumerate(edges)],
    }


def build_exported_flow(name, nodes, *edges):
    connections = [{"source": a, "target": b, "type": "step", "data": {"connectionType": kind}} for a, b, kind in edges]
    return {"meta": {"id": "f1", "name": name, "version": "1.0.0"}, "nodes": nodes, "edges": connections}


def build_one_step_flow(name, text, variables=("topic",)):
    return build_bare_flow(
        name, [build_input_node(list(variables)), build_template_node("node-1", "Write", template=text)]
    )


def test_bare_flow_chains_its_templates_in_the_order_of_its_edges(project):
    nodes = [
        build_template_node(
            "node-2", "Summary", template="Sum up <{node1_result}> = <{node-1_result}> by {node1_template}, {tone}"
        ),
        build_template_node("node-1", "Analysis", selectedTemplateId="Topic_Analysis", template="Analyse {topic}"),
        build_input_node([{"key": "topic", "value": ""}, {"key": "tone", "value": "drily"}]),
        RESULT,
    ]
    edges = [("in", "node-1", "data"), ("node-1", "node-2", "chain"), ("node-2", "out", "result")]
    import_successfully(project, "flowyprompt", {"research.json": build_bare_flow("Research", nodes, *edges)})
    assert call_for_texts(project, "research", topic="tides") == [
        "Sum up <Analyse tides> = <Analyse tides> by Topic_Analysis, drily"
    ]
    assert project.read_locked_tools()["research"]["inputSchema"]["required"] == ["topic"]
    assert project.read_yaml("flows/research.yaml")["version"] == "1.10"
    assert project.lint() == []


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [(["city"], {"city": "Nîmes"}), ([{"key": "city", "value": "Nîmes"}], {}), ({"city": "Nîmes"}, {})],
)
def test_inputs_are_names_pairs_or_a_map(project, variables, arguments):
    flow = build_exported_flow(
        "Trip",
        [build_input_node(variables), build_template_node("t", "Plan", template="Go to {city}")],
        ("in", "t", "data"),
    )
    import_successfully(project, "flowyprompt", {"trips.json": {"metadata": {}, "flows": [flow]}})
    assert call_for_texts(project, "trip", **arguments) == ["Go to Nîmes"]


def test_chain_without_data_becomes_needs(project):
    nodes = [build_template_node("b", "Second", template="two"), build_template_node("a", "First", template="one")]
    import_successfully(
        project, "flowyprompt", {"f.json": {"flows": [build_exported_flow("Order", nodes, ("a", "b", "chain"))]}}
    )
    assert project.read_yaml("flows/order.yaml")["steps"]["second"]["needs"] == ["first"]
    assert call_for_texts(project, "order") == ["two"]


def test_result_node_selects_text(project):
    nodes = [
        build_template_node("a", "Kept", template="kept"),
        build_template_node("b", "Spare", template="spare"),
        RESULT,
    ]
    import_successfully(project, "flowyprompt", {"f.json": build_bare_flow("Pick", nodes, ("a", "out", "result"))})
    assert call_for_texts(project, "pick") == ["kept"]


def test_unmatched_result_is_the_chained_template_and_is_reported(project):
    nodes = [
        build_template_node("node-1", "Positioning", template="P"),
        build_template_node("node-2", "Slogan", template="S({positioning_result})"),
        build_template_node("node-3", "Plan", template="{positioning_result} and {slogan_result}"),
    ]
    flow = build_exported_flow("Brand", nodes, ("node-1", "node-2", "chain"), ("node-2", "node-3", "chain"))
    report = import_successfully(project, "flowyprompt", {"f.json": {"flows": [flow]}})
    assert call_for_texts(project, "brand") == ["P and S(P)"]
    assert '`{positioning_result}` matches no node or input; it is bound to the text of node "Positioning"' in report


def test_other_braces_stay_text(project):
    text = 'JSON {"a": {"b": {topic}}} {{topic}} {{ x }} {% if y %} {# z #} {unknown} {topic}\n\n  end\n'
    report = import_successfully(project, "flowyprompt", {"f.json": build_one_step_flow("Braces", text)})
    assert call_for_texts(project, "braces", topic="{{ 1 }}") == [text.replace("{topic}", "{{ 1 }}")]
    assert "`{unknown}` stays as text" in report


@given(st.lists(st.text("{}%#- \n'\"a\\", max_size=5) | st.none(), max_size=6), st.text("'\"\\} é", max_size=4))
def test_any_text_around_any_name_renders_as_itself(pieces, name):
    source = build_template(ExprSource(format_lookup("input", name)) if piece is None else piece for piece in pieces)
    assert render(source, EvalContext({"input": {name: "V"}})) == "".join("V" if p is None else p for p in pieces)


def test_saved_template_is_written_once_for_all_flows(project):
    def build_flow(name, first_id, first_label):
        nodes = [
            build_template_node(first_id, first_label, template=name),
            build_template_node("z", "Polish", selectedTemplateId="Polish", template="old"),
        ]
        return build_exported_flow(name, [build_input_node({"tone": "warm"}), *nodes], (first_id, "z", "chain"))

    saved = {
        "templates": [{"id": "t9", "title": "Polish it", "template": "{tone}: {draft_result}", "variables": ["tone"]}]
    }
    flows = {"flows": [build_flow("Mail", "a", "Draft"), build_flow("Post", "b", "Notes")]}
    import_successfully(project, "flowyprompt", {"flows.json": flows, "Polish.json": saved})
    assert [path for path in project.read_tree() if path.endswith(".md")] == ["flows/templates/polish_it.md"]
    assert call_for_texts(project, "mail") == ["warm: Mail"]
    assert call_for_texts(project, "post", tone="cold") == ["cold: Post"]
    assert set(project.read_locked_tools()) == {"mail", "post"}


def test_saved_template_used_twice_in_one_flow_keeps_each_binding(project):
    nodes = [
        build_template_node("a", "A", template="x"),
        *(build_template_node(id_, id_, selectedTemplateId="t1") for id_ in "bc"),
    ]
    flow = build_bare_flow("Twice", nodes, ("a", "b", "chain"), ("b", "c", "chain"))
    import_successfully(project, "flowyprompt", {"f.json": flow, "t.json": {"id": "t1", "template": "({last_result})"}})
    assert call_for_texts(project, "twice") == ["((x))"]


@pytest.mark.parametrize("text", ["{topic}", " {topic}\n", "\n\n{% a %}\n  {topic}\n\n", "a\r\n{{ b }}\r\n{topic}"])
def test_whitespace_is_preserved_in_shared_and_inline_templates(project, text):
    shared = build_bare_flow(
        "Shared", [build_input_node(["topic"]), build_template_node("a", "A", selectedTemplateId="t")]
    )
    import_successfully(
        project,
        "flowyprompt",
        {"a.json": shared, "b.json": build_one_step_flow("Inline", text), "t.json": {"template": text}},
    )
    for tool in ("shared", "inline"):
        assert call_for_texts(project, tool, topic="x") == [text.replace("{topic}", "x").replace("\r", "")]


def test_missing_template_is_reported(project):
    flow = build_bare_flow("Lost", [build_template_node("a", "Write", selectedTemplateId="Brand_Voice")])
    assert 'node "Write" needs the template `Brand_Voice`' in import_expecting_error(
        project, "flowyprompt", {"f.json": flow}
    )


@pytest.mark.parametrize("is_alone", [True, False])
def test_template_is_a_tool_and_a_prompt_with_its_sets_as_tests(project, is_alone):
    saved = {
        "id": "t1",
        "title": "Café review",
        "template": "Review {venue} for {reader}. {{keep}}\n",
        "variables": ["venue", "reader"],
        "variableValueSets": [
            {
                "id": "s1",
                "name": "Paris",
                "description": "A brasserie",
                "values": {"venue": "Le Dôme", "reader": "{{ me }}"},
            },
            {"id": "s2", "name": "Partial", "values": {"venue": 7}},
        ],
    }
    import_successfully(
        project, "flowyprompt", {"t.json": saved if is_alone else {"metadata": {}, "templates": [saved]}}
    )
    assert call_for_texts(project, "cafe_review", venue="A", reader="B") == ["Review A for B. {{keep}}\n"]
    assert project.read_locked_tools()["cafe_review_prompt"]["as"] == "prompt"
    expected = [test["expect"]["text"] for test in project.read_yaml("flows/cafe_review.test.yaml")["tests"]]
    assert expected == [["Review Le Dôme for {{ me }}. {{keep}}\n"], ["Review 7 for {reader}. {{keep}}\n"]]
    assert (project.root / "flows/cafe_review.test.yaml").read_text().startswith("# Paris: A brasserie\n")
    assert project.run_cli("test").exit_code == 0


def test_older_template_keeps_types_and_defaults(project):
    saved = {
        "metadata": {"name": "Brief", "description": "A brief."},
        "variables": [
            {"name": "product", "type": "string", "description": "What is sold", "required": True},
            {"name": "words", "type": "number", "default": 50},
            {"name": "aside", "type": "string", "required": False},
            {"name": "points", "type": "array", "default": ["a"]},
        ],
        "results": [
            {"section": "A", "content": "Sell {{product}}{{aside}}"},
            {"section": "B", "content": "{{words}} {x} {{points}}"},
        ],
    }
    import_successfully(project, "flowyprompt", {"brief.json": saved})
    assert call_for_texts(project, "brief", product="tea") == ['Sell tea\n50 {x} ["a"]']
    schema = project.read_locked_tools()["brief"]["inputSchema"]
    assert (schema["required"], schema["properties"]["product"]["description"]) == (["product"], "What is sold")


def test_older_template_reports_what_it_changes(project):
    variables = [{"name": "first name", "type": "textarea"}, {"name": "n", "type": "number", "default": "some"}]
    saved = {"variables": variables, "results": [{"section": "Intro", "content": "{{first name}} {{n}} {{ n }}"}]}
    report = import_successfully(project, "flowyprompt", {"old.json": saved})
    assert call_for_texts(project, "old", first_name="Al") == ["Al some {{ n }}"]
    for note in ("no type `textarea`", "not of the type `number`", "`{{ n }}` stays as text", "of the text: Intro"):
        assert note in report


def test_prompt_of_an_older_template_takes_a_list_as_text(project):
    saved = {"variables": [{"name": "points", "type": "array"}], "results": [{"content": "{{points}}"}]}
    import_successfully(project, "flowyprompt", {"old.json": saved})
    assert call_for_texts(project, "old", points=["a"]) == ['["a"]']
    assert project.read_yaml("flows/old.yaml")["triggers"][1]["parameters"] == {"points": "string"}


def test_variable_is_one_parameter_wherever_it_is_declared(project):
    nodes = [
        build_input_node({"tone": "warm"}),
        build_input_node({"tone": "dry"}) | {"id": "in2"},
        build_template_node("a", "A", template="{topic} {tone}"),
        build_template_node("b", "B", template="{a_result} {topic}", variables=["topic"]),
    ]
    assert "several defaults; `warm` is left out" in import_successfully(
        project, "flowyprompt", {"f.json": build_bare_flow("F", nodes)}
    )
    assert call_for_texts(project, "f", topic="tea") == ["tea dry tea"]


def test_names_that_clients_reject_are_replaced(project):
    flow = build_one_step_flow("시장 조사", "{주제} / {my topic} / {a-b}", ["주제", "my topic", "a-b"])
    report = import_successfully(project, "flowyprompt", {"f.json": flow})
    assert "`my topic` is the parameter `my_topic`" in report and "so this one is `flow`" in report
    parameters = project.read_yaml("flows/시장_조사.yaml")["triggers"][0]["parameters"]
    korean = next(iter(parameters))
    assert parameters[korean]["description"] == "주제"
    assert call_for_texts(project, "flow", **{korean: "차", "my_topic": "tea", "a-b": "c"}) == ["차 / tea / c"]
    assert project.lint() == []


def test_unknown_node_makes_the_tool_inactive(project):
    flow = build_bare_flow(
        "Linked",
        [build_template_node("a", "A", template="x"), {"id": "l", "type": "flow-link", "data": {"label": "Next"}}],
    )
    assert 'node "Next": a `flow-link` node has no translation' in import_successfully(
        project, "flowyprompt", {"f.json": flow}
    )
    assert project.read_locked_tools()["linked"]["active"] is False


def test_credentials_are_not_written(project):
    token = "ghp_" + "a1" * 18
    nodes = [
        build_input_node({"api_key": "hunter2hunter2"}),
        build_template_node("a", "A", template=f"{{api_key}} {token}"),
    ]
    saved = {
        "title": "T",
        "template": "{password}",
        "variables": ["password"],
        "variableValueSets": [{"values": {"password": "hunter2"}}],
    }
    report = import_successfully(project, "flowyprompt", {"f.json": build_bare_flow("Keys", nodes), "t.json": saved})
    all_output = report.encode() + b"".join(filter(None, project.read_tree().values()))
    assert b"hunter2" not in all_output and token.encode() not in all_output
    assert project.read_locked_tools()["keys"]["inputSchema"]["required"] == ["api_key"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"openapi": "3.0.0"}, "is not a FlowyPrompt file"),
        ({"nodes": []}, "it has no `edges`"),
        ({"flows": []}, "`flows` is empty"),
        ({"flows": [{"nodes": [{"type": "result"}], "edges": []}]}, "`flows[0].nodes[0]` has no `id`"),
        ({"templates": [{"template": 5}]}, "`templates[0].template` should be a string"),
        (build_bare_flow("F", [RESULT]), "has no template node"),
        (
            build_bare_flow("F", [build_template_node("a", "A", template="x")], ("a", "gone", "chain")),
            "an edge to `gone`",
        ),
        (
            build_bare_flow(
                "F", [build_template_node("a", "A", template="x")] * 2 + [build_template_node("a", "B", template="y")]
            ),
            "two nodes with the id `a`",
        ),
        (
            build_bare_flow(
                "F",
                [
                    build_template_node("a", "A", template="{b_result}"),
                    build_template_node("b", "B", template="{a_result}"),
                ],
            ),
            'cycle: "A" -> "B"',
        ),
    ],
)
def test_invalid_file_is_rejected_with_cause(project, content, message):
    assert message in import_expecting_error(project, "flowyprompt", {"f.json": content})

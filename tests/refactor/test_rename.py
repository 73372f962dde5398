"""A rename updates callers and tests, and a reference that cannot be updated blocks the save."""

import pytest
from support.large_flow import build_large_flow

from flowops.errors import FlowopsError
from flowops.source.yaml import edit_session
from flowops.ui.project import CanvasProject
from flowops.ui.saving import SaveRequest, save_edit
from flowops.ui.view_models import hash_content

FILES = {
    "flows/greet.yaml": """
        description: Greets.
        triggers:
          - {name: TRIGGER, parameters: {KEY: string}}
          - {name: Wave, parameters: {who: string}}
        returns:
          - {only: [TRIGGER], text: "Hello {{ input.KEY }}"}
          - {only: [Wave], text: "Waves at {{ input.who }}"}
    """,
    "flows/caller.yaml": """
        triggers: [{name: Caller, description: Calls.}]
        steps:
          one: {flow: {id: greet, trigger: TRIGGER, args: {KEY: Ada}}}  # first
          two: {flow: {id: greet, trigger: Wave, args: {who: Alan}}}
        views:
          - layout: table
            rows: [{a: "{{ steps.one.text }}", b: "{{ steps.two.text }}"}]
            actions: [{label: Again, flow: greet, trigger: TRIGGER, args: {KEY: x}}]
    """,
    "flows/greet.test.yaml": """
        tests:
          - {name: a, trigger: TRIGGER, arguments: {KEY: Ada}, expect: {text: Hello Ada}}
          - {name: b, tool: wave, arguments: {who: Ada}, expect: {text: Waves at Ada}}
    """,
    "flows/more/other.test.yaml": """
        tests:
          - {name: c, tool: TOOL, arguments: {KEY: Ada}, expect: {text: Hello Ada}}  # kept
    """,
}


def build_files(trigger="Say hello", tool="say_hello", key="who"):
    return {
        name: text.replace("TRIGGER", trigger).replace("TOOL", tool).replace("KEY", key) for name, text in FILES.items()
    }


def build_rename(trigger="Say hello", key="who", **extra):
    before = {"name": "Say hello", "parameters": {"who": "string"}}
    after = {"name": trigger, "parameters": {key: "string"}, **extra}
    return {"action": "update", "before": before, "after": after, "renamed": {"who": key} if key != "who" else {}}


def save_trigger_edit(project, edit):
    canvas_project = CanvasProject(project.root)
    version = hash_content((project.root / "flows/greet.yaml").read_bytes())
    return save_edit(
        canvas_project,
        canvas_project.state,
        SaveRequest(flow="greet", version=version, edit={"section": "triggers", **edit}),
    )


def read_files(project):
    return {name: project.read(name) for name in FILES}


def list_rejected_locations(project, edit):
    before = read_files(project)
    with pytest.raises(FlowopsError) as raised:
        save_trigger_edit(project, edit)
    assert read_files(project) == before
    return [(finding["file"], finding["line"]) for finding in raised.value.details["findings"]]


@pytest.mark.parametrize(
    ("trigger", "tool", "key"), [("Greet", "greet", "who"), ("Say hello", "say_hello", "name"), ("Hi", "hi", "name")]
)
def test_rename_updates_callers_and_tests(project, trigger, tool, key):
    expected = read_files(project.write(build_files(trigger, tool, key)))
    message = save_trigger_edit(project.write(build_files()), build_rename(trigger, key))
    assert read_files(project) == expected
    assert all(name in message for name in FILES)
    assert project.run_cli("test").stdout.endswith("3 passed, 0 failed\n")
    assert project.run_cli("compile", "--check").exit_code == 0


@pytest.mark.parametrize(
    ("extra", "tool"), [({"tool": "hi"}, "hi"), ({"tool": "hi", "aliases": ["say_hello"]}, "say_hello")]
)
def test_rename_updates_test_tool_name_unless_old_name_resolves(project, extra, tool):
    save_trigger_edit(project.write(build_files()), build_rename(**extra))
    assert f"tool: {tool}," in project.read("flows/more/other.test.yaml")


def test_deleting_a_trigger_names_the_tests_that_call_it(project):
    flow = "description: Greets.\ntriggers: [{name: Say hello}, {name: Wave}]\nreturns: [x]\n"
    project.write(
        build_files() | {"flows/greet.yaml": flow, "flows/caller.yaml": flow.replace("name: ", "name: Other ")}
    )
    assert list_rejected_locations(project, {"action": "delete"}) == [
        ("flows/greet.test.yaml", 2),
        ("flows/more/other.test.yaml", 2),
    ]


@pytest.mark.parametrize(
    ("template", "edit"),
    [
        ("{{ input.who }}", build_rename(key="name")),
        ("{{ input.who | default('you') }}", build_rename(key="name")),
        ("{{ input.who }}{% if trigger == 'Say hello' %}!{% endif %}", build_rename("Hi")),
    ],
)
def test_reference_in_template_file_blocks_save(project, template, edit):
    flow = build_files()["flows/greet.yaml"].replace('text: "Hello {{ input.who }}"', "file: hello.md")
    project.write(build_files() | {"flows/greet.yaml": flow, "flows/hello.md": f"Hello\n{template}"})
    assert list_rejected_locations(project, edit) == [("flows/hello.md", 2)]


def test_caller_that_cannot_be_updated_blocks_save(project):
    caller = (
        build_files()["flows/caller.yaml"].replace("{who: Ada}", "&both {who: Ada}").replace("{who: Alan}", "*both")
    )
    before = read_files(project.write(build_files() | {"flows/caller.yaml": caller}))
    with pytest.raises(FlowopsError, match=r"flows/caller\.yaml: .* anchor `&both`"):
        save_trigger_edit(project, build_rename(key="name"))
    assert read_files(project) == before


def test_file_reads_do_not_grow_with_reference_count(project, monkeypatch):
    loads, load = [], edit_session.load_yaml
    monkeypatch.setattr(edit_session, "load_yaml", lambda document: loads.append(document) or load(document))
    counts = []
    for steps in (20, 200):
        text = (
            build_large_flow(steps).replace("Large", "Say hello").replace("{template", "{only: [Say hello], template")
        )
        text = text.replace('}}"}', '}}{{ input.text }}"}').replace("text", "who")
        save_trigger_edit(project.write({"flows/greet.yaml": text}), build_rename("Hi", "name"))
        assert project.read("flows/greet.yaml") == text.replace("Say hello", "Hi").replace("who", "name")
        counts.append(len(loads))
        loads.clear()
    assert counts[0] == counts[1]

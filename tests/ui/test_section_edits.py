"""How the section edits of `flowops ui` change a flow file."""

import codecs
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.in_memory import check_flow
from support.strategies import build_json_values
from support.ui import TABLE, WEATHER, start_ui

from flowops.errors import FlowopsError
from flowops.refactor.edits import apply_edit
from flowops.ui.saving import SectionEdit


def apply_section_edit(text, **edit):
    request = SectionEdit(**edit)
    return apply_edit(check_flow(text), request.get_path(), request).content.decode()


def build_rename(old, new):
    return {"action": "update", "section": "triggers", "before": {"name": old}, "after": {"name": new}}


def test_renaming_trigger_updates_references_in_file():
    assert apply_section_edit(WEATHER, **build_rename("Get weather", "Forecast")) == WEATHER.replace(
        "Get weather", "Forecast"
    )
    assert apply_section_edit(TABLE, **build_rename("List people", "Staff")) == TABLE.replace("List people", "Staff")


def test_deleting_trigger_never_reassigns_its_steps():
    text = WEATHER.replace("only: [Get weather]", "only: [Get weather, Lookup weather]")
    result = apply_section_edit(text, action="delete", section="triggers", index=1)
    assert "only: [Get weather]\n" in result
    assert "only: [Lookup weather]  # stations" in result


def test_unedited_fields_are_preserved():
    before = {"parameters": {"city": "string", "days": {"type": "number", "default": 1, "maximum": 7}}}
    after = {"parameters": {"town": "string", "days": {"type": "number", "default": 1, "maximum": 9}}}
    result = apply_section_edit(
        WEATHER, action="update", section="triggers", before=before, after=after, renamed={"city": "town"}
    )
    assert result == re.sub(r"\bcity\b", "town", WEATHER).replace("maximum: 7", "maximum: 9")


FLOW_WITH_REFERENCES = """\
triggers:
  - name: NAME
    parameters: {KEY: string, both: string}
  - name: Other
    parameters: {both: string}
steps:
  a:
    when: trigger in ["NAME", "Other"] and input.KEY != "Old"
    template: >
      The input.old of Old is {{ input.KEY }},
      {% if 'NAME' != trigger %}not {{ input['KEY'] }}{% endif %}
      and so on.
  b: {value: {when: input.old}}  # only text
views:
  - layout: table
    rows: [{both: "{{ input.both }}"}]
    actions:
      - {label: Go, trigger: NAME, when: input.KEY, args: {KEY: x, both: y}}
      - {label: Far, flow: far, trigger: Old, args: {old: x}}
"""


def build_flow(name, key):
    return FLOW_WITH_REFERENCES.replace("NAME", name).replace("KEY", key)


def test_rename_updates_expressions_and_actions():
    before = {"name": "Old", "parameters": {"old": "string", "both": "string"}}
    after = {"name": "New", "parameters": {"fresh": "string", "both": "string"}}
    edit = {"action": "update", "section": "triggers", "before": before, "after": after, "renamed": {"old": "fresh"}}
    assert apply_section_edit(build_flow("Old", "old"), **edit) == build_flow("New", "fresh")


def test_reference_shared_with_another_trigger_is_not_renamed():
    before, after = ({"parameters": {"old": "string", name: "string"}} for name in ("both", "mine"))
    edit = {"action": "update", "section": "triggers", "before": before, "after": after, "renamed": {"both": "mine"}}
    expected = build_flow("Old", "old").replace("string, both:", "string, mine:").replace("both: y", "mine: y")
    assert apply_section_edit(build_flow("Old", "old"), **edit) == expected


@pytest.mark.parametrize(("old", "new"), [("two", "2"), ("two", "two more"), (" three", ""), ("four", "two")])
def test_small_change_to_folded_text_keeps_its_line_breaks(old, new):
    text = "triggers:\n  - name: A\n    description: >-\n      one\n      two three\n      four\n"
    before, after = ({"description": words} for words in ("one two three four", "one two three four".replace(old, new)))
    assert apply_section_edit(text, action="update", section="triggers", before=before, after=after) == text.replace(
        old, new
    )


def test_comment_typed_into_a_form_is_not_dropped_silently():
    view = {"layout": "table", "rows": "- colour: #fff"}
    with pytest.raises(FlowopsError, match="`#fff` is a comment"):
        apply_section_edit(TABLE, action="add", section="views", after=view, yaml_keys=["rows"])


def test_section_is_added_in_conventional_order():
    result = apply_section_edit("name: A\nreturns: [x]\n", action="add", section="triggers", after={"name": "Go"})
    assert result == "name: A\ntriggers:\n  - name: Go\nreturns: [x]\n"


@pytest.mark.parametrize(("text", "section"), [(WEATHER, "views"), ("output: {a: 1}", "views"), (TABLE, "returns")])
def test_views_and_return_values_are_never_mixed(text, section):
    with pytest.raises(FlowopsError, match="never both"):
        apply_section_edit(text, action="add", section=section, after="x")


words = st.sampled_from(["name", "parameters", "city", "only", "text", "rows", "actions", "Get weather", "[", ""])


entries = build_json_values(words | st.none() | st.integers(0, 1), words, max_leaves=4)


any_edit = st.builds(
    SectionEdit,
    action=st.sampled_from(["add", "update", "update", "move", "delete"]),
    section=st.sampled_from(["triggers", "returns", "views", "output"]),
    index=st.integers(0, 2),
    to=st.integers(0, 2),
    before=entries,
    after=entries,
    yaml_keys=st.lists(words),
    renamed=st.dictionaries(words, words, max_size=1),
)


@settings(max_examples=300)
@given(st.sampled_from([WEATHER, TABLE, "triggers: [{name: A}]", "triggers: [x, {name: 1}]\nreturns: 3"]), any_edit)
def test_any_edit_is_rejected_with_a_reason_or_keeps_every_comment(text, edit):
    with suppress(FlowopsError):
        result = apply_edit(check_flow(text), edit.get_path(), edit).content.decode()
        assert sorted(re.findall("#.*", result)) == sorted(re.findall("#.*", text))


def test_edit_breaking_another_flow_requires_confirmation_and_keeps_lock(project):
    caller = """
        triggers: [{name: Caller, description: Calls.}]
        steps: {ask: {flow: {id: weather, trigger: Get weather, args: {city: Oslo}}}}
        returns: ["{{ steps.ask.text }}"]
    """
    project.write({"flows/caller.yaml": caller})
    file, saved = project.root / "flows/weather.yaml", codecs.BOM_UTF8 + WEATHER.replace("\n", "\r\n").encode()
    file.write_bytes(saved)
    assert project.run_cli("compile").exit_code == 0
    before, after = (
        {"name": name, "parameters": {"days": days}}
        for name, days in [("Get weather", {"default": 1}), ("Forecast", {})]
    )
    edit = {"action": "update", "section": "triggers", "before": before, "after": after}
    with start_ui(project.root) as ui:
        raised = ui.edit("weather", **edit).json()
        assert [finding["file"] for finding in raised["findings"]] == ["flows/caller.yaml"]
        assert (file.read_bytes(), "Forecast" in project.read("flows/caller.yaml")) == (saved, False)

        response = ui.edit("weather", allow_errors=True, **edit).json()
        assert "not the lock" in response["message"]
        assert file.read_bytes() == saved.replace(b"Get weather", b"Forecast").replace(b"default: 1.0, ", b"")
        assert "get_weather" in json.loads((project.root / "flowops.lock").read_text())["tools"]

        # An existing error blocks neither an edit nor a run.
        assert ui.edit("weather", action="move", section="returns", index=1, to=0).status_code == 200
        result = ui.run(flow="weather", trigger="Forecast", arguments={"city": "Oslo", "days": 1})[-1]["result"]
        assert result["content"][0]["text"] == "Have a nice day"
        broken = ui.http.post("/api/run", json={"flow": "caller", "trigger": "Caller", "arguments": {}})
        assert broken.json()["reason"] == "errors"

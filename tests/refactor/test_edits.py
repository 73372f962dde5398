"""Edits of a flow by key path, including paths that the canvas does not use."""

from dataclasses import replace

import pytest
from support.in_memory import check_flow

from flowops.refactor.edits import FlowEdit, apply_edit
from flowops.refactor.errors import RefactorError
from flowops.refactor.rename import TriggerRename, rename_in_calls
from flowops.steps.kind import FlowCallTarget
from flowops.steps.registry import KINDS

FLOW = """\
triggers:
  - name: Greet
  - name: Wave
steps:
  first: {only: [Greet], value: 1}  # comment
  second:
    value: {a: 1.0}
    needs: [first, first]
returns: [x]
"""


@pytest.mark.parametrize(
    ("path", "edit", "old", "new"),
    [
        (("steps", "first", "value"), {"action": "update", "before": 1, "after": 2}, "value: 1}", "value: 2}"),
        (
            ("steps", "second", "value"),
            {"action": "update", "before": {"a": 1}, "after": {"a": 1, "b": 2}},
            "{a: 1.0}",
            "{a: 1.0, b: 2}",
        ),
        (("steps", "third"), {"action": "update", "after": {"value": 3}}, "returns", "  third: {value: 3}\nreturns"),
        (("steps", "first", "only"), {"action": "add", "after": "Wave"}, "[Greet]", "[Greet, Wave]"),
        (("steps", "second", "needs", 1), {"action": "delete"}, "[first, first]", "[first]"),
        (("steps", "second", "needs"), {"action": "delete"}, "    needs: [first, first]\n", ""),
        (("triggers", 0, "name"), {"action": "update", "before": "Greet", "after": "Hi"}, "Greet", "Hi"),
    ],
)
def test_edit_changes_only_the_value_at_its_path_and_references_to_it(path, edit, old, new):
    assert apply_edit(check_flow(FLOW), path, FlowEdit(**edit)).content.decode() == FLOW.replace(old, new)


@pytest.mark.parametrize(
    ("path", "action", "message"),
    [
        (("steps", "missing"), "delete", r"There is no `steps\.missing`"),
        (("returns", 1), "update", r"There is no `returns\[1\]`"),
        (("steps", "first"), "move", r"`steps\.first` cannot be moved"),
        (("steps", "first"), "add", r"`steps\.first` is not "),
    ],
)
def test_invalid_edit_raises_refactor_error_with_the_path(path, action, message):
    with pytest.raises(RefactorError, match=message):
        apply_edit(check_flow(FLOW), path, FlowEdit(action=action))


def test_rename_updates_any_step_kind_that_reports_a_call():
    text = "steps:\n  a: {value: {callee: other, trigger: Old, args: {x: 1}}}\n"
    checked = check_flow(text)
    kind = replace(KINDS["value"], call=lambda spec: FlowCallTarget(spec["callee"], spec["trigger"], spec["args"]))
    vars(checked.flow.steps["a"])["kind"] = kind
    content = rename_in_calls(text.encode(), checked, TriggerRename("other", "Old", "New", {"x": "y"}))
    assert content.decode() == text.replace("Old", "New").replace("x:", "y:")

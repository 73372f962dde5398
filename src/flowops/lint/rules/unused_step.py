from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule
from flowops.expr.syntax import parse_template
from flowops.expr.tree import Const
from flowops.steps.flow_file import Step


def check(facts: FlowFacts) -> Iterator[Problem]:
    read = {m.reference.key for m in facts.references if m.reference.root in ("steps", "errors")}
    # A misspelled reference is already an error, so its intended step is not reported as unused.
    if facts.has_errors or None in read or not facts.triggers:
        return
    used = read.union(*(step.needs for step in facts.flow.steps.values()))
    unused = [step_id for step_id in facts.flow.steps if step_id not in used]
    running = [entry for each in facts.triggers for entry in each.steps.items()] if unused else []
    may_run, barriers = dict(running), {step_id for step_id, effects in running if effects.is_barrier}
    for step_id in unused:
        if step_id in barriers or _is_disabled(facts.flow.steps[step_id]):
            continue
        message = f"nothing uses the step `{step_id}`"
        if step_id not in may_run:
            message = f"the step `{step_id}` never runs: its `when` is false for every call"
        yield Problem("unused-step", message, ("steps", step_id), on_key=True)


def _is_disabled(step: Step) -> bool:
    condition = None if step.when is None else parse_template(step.when, expression=True).expression
    return isinstance(condition, Const) and condition.value is False


RULE = Rule(
    "unused-step",
    "warning",
    "Nothing reads or needs a step, and it has no effect of its own.",
    """
It still runs, and can still fail the call. Delete it, or use its value. A write, `ask` or `fail` has this finding
only if its `when` can never be true. A step that is disabled with `when: false` never has it.
""",
    """
triggers: [{name: Greet}]
steps:
  greeting: {template: Hello}
returns: [Hi]
""",
    check=check,
)

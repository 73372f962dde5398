from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule
from flowops.diagnostics import RuleId


def make_dependency_problem(
    facts: FlowFacts, step_id: str, other: str, rule: RuleId, message: str, note: str | None = None
) -> Problem:
    """Build a problem at the reference or `needs` entry by which `step_id` depends on `other`."""
    if use := facts.dependencies[step_id].reads.get(other):
        return use.to_problem(rule, message, note)
    return Problem(rule, message, ("steps", step_id, "needs", facts.flow.steps[step_id].needs.index(other)), note=note)


def check(facts: FlowFacts) -> Iterator[Problem]:
    for each in facts.triggers:
        stages = each.stage_by_step
        if not any(stages.values()):
            continue
        for step_id, stage in stages.items():
            for other in facts.dependencies[step_id].all:
                if stages.get(other, 0) > stage and not {step_id, other} <= facts.order.cyclic:
                    barrier = next(name for name, other_stage in stages.items() if other_stage == stage | 1)
                    message = f"`{step_id}` cannot wait for `{other}`, which is below it"
                    note = (
                        f"`{barrier}` writes, asks or fails, so it runs in file order; move `{other}` above `{step_id}`"
                    )
                    yield make_dependency_problem(facts, step_id, other, "step-order", message, note)


RULE = Rule(
    "step-order",
    "error",
    "A reference would reorder a barrier.",
    """
Writes, `ask` and `fail` are barriers: each starts after every step above it and blocks every step below it. So a
step cannot read or need a later barrier, or a later step across one. Move the step that is needed up.
""",
    """
triggers: [{name: Check, parameters: {count: integer}}]
steps:
  refuse: {when: steps.doubled > 10, fail: Too many.}
  doubled: {value: "{{ input.count * 2 }}"}
returns: ["{{ steps.doubled }}"]
""",
    check=check,
)

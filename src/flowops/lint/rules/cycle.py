"""The `cycle` rule, for steps and for flows."""

from collections.abc import Iterator

from flowops.analysis.checked_flow import ProjectFacts
from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule
from flowops.lint.rules.step_order import make_dependency_problem
from flowops.source.yaml.document import SourceDocument


def check(facts: FlowFacts) -> Iterator[Problem]:
    for cycle in facts.order.cycles:
        message = f"steps wait in a cycle: {' -> '.join(cycle)}"
        yield make_dependency_problem(facts, cycle[0], cycle[1], "cycle", message)


def check_project(facts: ProjectFacts) -> Iterator[tuple[SourceDocument, Problem]]:
    for cycle in facts.order.cycles:
        message = f"flows call each other in a cycle: {' -> '.join(cycle)}"
        path = ("steps", facts.calls[cycle[0]][cycle[1]])
        yield facts.flows[cycle[0]].document, Problem("cycle", message, path, on_key=True)


RULE = Rule(
    "cycle",
    "error",
    "Steps wait for each other, or flows call each other, in a cycle.",
    """
The message gives the whole path. To use a step's own previous value, use `repeat` and read `result`.
""",
    """
triggers: [{name: Loop}]
steps:
  a: {template: "{{ steps.b }}"}
  b: {template: "{{ steps.a }}"}
returns: ["{{ steps.a }}"]
""",
    check=check,
    check_project=check_project,
)

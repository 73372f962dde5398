from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule

NO_TRIGGER = "This flow has no trigger nodes and cannot be executed via MCP."


def check(facts: FlowFacts) -> Iterator[Problem]:
    triggers = facts.flow.triggers
    if facts.complete and not any(trigger.active for trigger in triggers):
        yield Problem("no-trigger", NO_TRIGGER, ("triggers",), on_key=True)


RULE = Rule(
    "no-trigger",
    "warning",
    "A flow has no trigger, or none that is active.",
    """
Nothing serves such a flow. Add a trigger, or use `as: internal` for a flow that only other flows call.
""",
    """
returns: [Hello]
""",
    check=check,
)

from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule


def check(facts: FlowFacts) -> Iterator[Problem]:
    flow = facts.flow
    if flow.views and (flow.returns or flow.output is not None):
        other = "returns" if flow.returns else "output"
        message = f"a flow has `views`, or `returns` and `output`, but this has `views` and `{other}`"
        yield Problem("returns-and-views", message, ("views",), on_key=True)


RULE = Rule(
    "returns-and-views",
    "error",
    "A flow has views, and also return values or output.",
    """
A view generates its own text and structured content, so a flow cannot have both. Split it into two flows.
""",
    """
triggers: [{name: Sales}]
returns: [Here they are.]
views:
  - {layout: stat-card, stats: [{label: Sales, value: 12}]}
""",
    check=check,
)

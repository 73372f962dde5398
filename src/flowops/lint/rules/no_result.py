from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule


def check(facts: FlowFacts) -> Iterator[Problem]:
    for each in facts.triggers if facts.complete else ():
        if not each.has_result:
            message = f'trigger "{each.trigger.name}" reaches no return value, output or view'
            yield Problem("no-result", message, ("triggers", each.index, "name"))


RULE = Rule(
    "no-result",
    "error",
    "A trigger reaches no return value, output or view.",
    """
A call to it would return an empty result. Add an entry to `returns`, or widen an entry's `only`.
""",
    """
triggers: [{name: Greet}, {name: Wave}]
returns:
  - {text: Hello, only: [Greet]}
""",
    check=check,
)

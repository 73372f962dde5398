from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule


def check(facts: FlowFacts) -> Iterator[Problem]:
    if facts.has_errors:
        return
    for each in facts.triggers:
        read = {use.reference.key for use in each.references if use.reference.root == "input"}
        for name in () if None in read else each.trigger.parameters:
            if name not in read:
                path = ("triggers", each.index, "parameters", name)
                yield Problem("unused-parameter", f"nothing reads `input.{name}`", path, on_key=True)


RULE = Rule(
    "unused-parameter",
    "warning",
    "Nothing that a trigger runs reads one of its parameters.",
    """
The model would supply a value that is ignored. Delete it, or read it as `input.NAME`.
""",
    """
triggers: [{name: Greet, parameters: {who: string}}]
returns: [Hello]
""",
    check=check,
)

from collections.abc import Iterator

from flowops._utils.suggestions import format_choices
from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule


def check(facts: FlowFacts) -> Iterator[Problem]:
    for each in facts.triggers if facts.complete else ():
        missing = sorted(each.effects.scopes.difference(each.trigger.scopes))
        # An internal trigger propagates its callees' scopes to its callers.
        if missing and each.trigger.is_served:
            scopes = format_choices(missing)
            message = f'trigger "{each.trigger.name}" calls flows that require {scopes}; add that to its `scopes`'
            yield Problem("scope", message, ("triggers", each.index, "scopes" if each.trigger.scopes else "name"))


RULE = Rule(
    "scope",
    "error",
    "A trigger does not declare a scope that a flow it calls requires.",
    """
Otherwise a caller without the scope could reach the callee through this trigger. Add the scope to its `scopes`.
""",
    check=check,
)

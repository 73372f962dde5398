"""The `unknown-reference` rule, reported by the type checker."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "unknown-reference",
    "error",
    "A name, key, filter, step, trigger, flow, file, server or tool does not exist.",
    """
Expressions are checked once for each trigger. Another trigger's parameter or step is absent, which is valid under a
guard; a name that no trigger has is an error even under a guard. A key that an upstream's schema does not list is a
warning, or an error if the schema allows no others.
""",
    """
triggers: [{name: Get weather, parameters: {city: string}}]
returns: ["Forecast for {{ input.citty }}"]
""",
)

"""The `argument` rule, reported by the step kinds that make calls."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "argument",
    "error",
    "An argument to an upstream tool, a flow or an action is missing, unknown or of the wrong type.",
    """
Arguments to an `mcp` step are checked against the server's pin, with no server running. If the server has changed, run
`flowops mcp sync`.
""",
)

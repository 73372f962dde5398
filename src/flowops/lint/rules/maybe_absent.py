"""The `maybe-absent` rule, reported by the type checker."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "maybe-absent",
    "warning",
    "Something that may be absent is used without a guard.",
    """
An optional parameter, a step with `when` or `on_error: continue`, and an optional key may be absent. Printing,
comparing, counting or looping over one then fails the run. Guard it with `if`, `or`, `| default(...)` or `when`.
""",
    """
triggers: [{name: Greet, parameters: {who: {type: string, optional: true}}}]
returns: ["Hello {{ input.who }}"]
""",
)

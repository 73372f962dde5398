"""The `type-mismatch` rule, reported by the type checker."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "type-mismatch",
    "error",
    "A value certainly has the wrong type for the operation.",
    """
For example, looping over a number or subtracting from a string. Unknown types are checked at run time.
Comparing values that can never be equal, such as an integer and a string, is a warning.
""",
    """
triggers: [{name: Count, parameters: {total: integer}}]
steps:
  each: {for_each: input.total, value: "{{ item }}"}
returns: ["{{ steps.each }}"]
""",
)

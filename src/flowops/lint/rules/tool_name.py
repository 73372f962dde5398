"""The `tool-name` rule, reported during name assignment."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "tool-name",
    "error",
    "A tool's name is unusable, or clashes with another's.",
    """
A name must not be empty, start with a digit or exceed 64 characters. `tool:` and `aliases` are never given a suffix, so
a clash with one is an error. So is a move that is ambiguous, and a merge that gives one name to two triggers. In each
case `tool:` resolves it.
""",
    """
triggers: [{name: 3D preview}]
returns: [Done]
""",
)

"""The `template-syntax` rule, reported by the template parser."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "template-syntax",
    "error",
    "A template or expression is not valid.",
    """
This includes the Jinja features that flowops does not support (method calls, includes and macros), wrong arguments to a
filter, and text around the expression in `when`, `for_each` or `until`. A `set` in a loop, of a name from outside it,
is a warning: as in Jinja, it lasts for one iteration only. So is `{input.name}`, whose single braces are literal text.
""",
    """
triggers: [{name: Shout, parameters: {text: string}}]
returns: ["{{ input.text.upper() }}"]
""",
)

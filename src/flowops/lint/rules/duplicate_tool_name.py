"""The `duplicate-tool-name` rule, reported during name assignment."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "duplicate-tool-name",
    "warning",
    "A tool gets a suffix that the lock does not record yet.",
    """
Two triggers produce the same name, so the newer one is `NAME_2`. `flowops compile` records that name, which clears the
warning. Models choose better among names that differ in meaning, so consider renaming the trigger instead.
""",
    """
triggers: [{name: Get weather}, {name: getWeather}]
returns: [Sunny]
""",
)

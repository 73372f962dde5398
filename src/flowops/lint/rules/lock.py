"""The `lock` rule, reported when the lock is read."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "lock",
    "error",
    "flowops.lock cannot be read.",
    """
A damaged lock is never replaced, because compiling without it could rename tools. Restore it with
`git restore flowops.lock`. Conflict markers are not damage: `flowops compile` takes both sides.
""",
)

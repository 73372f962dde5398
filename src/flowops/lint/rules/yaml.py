"""The `yaml` rule, reported by the YAML loader."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "yaml",
    "error",
    "A file is not YAML that flowops accepts.",
    """
Besides syntax errors this finds a duplicate key, a second document, an empty file, an unknown tag, `<<` directly
under `steps`, and a file over the limits on size, depth or nodes. A value that starts with `{{` is a mapping in YAML,
and ` #` starts a comment, so quote both `{{ x }}` and `Order #{{ x }}`.
""",
    """
triggers: [{name: Greet, parameters: {who: string}}]
returns:
  - {{ input.who }}
""",
)

from flowops.analysis.rule import Rule
from flowops.analysis.secret_uses import SECTION_LIST, find_leaks

RULE = Rule(
    "secret-leak",
    "error",
    "A secret is used where no connection is made, or is transformed.",
    f"""
Secrets may appear in `http` steps, a command's `env`, {SECTION_LIST}, each as a plain `{{{{ secrets.NAME
}}}}`. A filter would produce an encoding that redaction does not detect. For basic authentication use an API's `basic`.
""",
    """
triggers: [{name: Debug}]
returns: ["{{ secrets }}"]
""",
    check=lambda facts: find_leaks(facts.references),
)

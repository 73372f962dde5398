"""docs/rules.md, from the rules."""

from flowops.lint.registry import RULES
from reference.markdown import render_fence, render_page

INTRODUCTION = """\
# Rules

Every command checks flows and settings as `flowops lint` does, which also reads flow tests. What is certainly wrong is
an error, what may be wrong is a warning, and what cannot be known is silent. Each example has its rule's finding.

`# flowops: ignore[RULE]` silences a warning on its own line, on the line below a comment that stands alone, or in the
block of text that starts there. Inside a text or a template file, write `{# flowops: ignore[RULE] #}`.
[`lint.ignore`](settings.md) silences one everywhere.

| `--format` | Gives |
|---|---|
| `text` | the place, an excerpt, and the valid choices or a "did you mean" |
| `json` | a list of `{rule, severity, file, line, column, endLine, endColumn, message}`, with paths from the root |
| `github`, `sarif` | annotations; SARIF 2.1.0. Paths start at the top of the repository |

Columns count characters from 1. A file with errors gives at most 200 findings of a kind in one run."""


def render_rules_page():
    parts = [INTRODUCTION]
    for severity in ("error", "warning"):
        parts.append(f"## {severity.capitalize()}s")
        for rule in (rule for rule in RULES.values() if rule.severity == severity):
            parts += [f"### {rule.id}", rule.summary, rule.explanation.strip()]
            parts.append(rule.example and render_fence(f"yaml finding={rule.id}", rule.example))
    return render_page(*parts)

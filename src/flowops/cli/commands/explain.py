"""`flowops explain`."""

import click

from flowops._utils.suggestions import make_unknown_name_error
from flowops.cli.examples import format_examples
lazy from flowops.lint.registry import RULES


@click.command(epilog=format_examples("flowops explain", "flowops explain maybe-absent"))
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """Show a lint rule's page, or list the rules."""
    if rule is None:
        for each in RULES.values():
            click.echo(f"{each.id:20} {each.severity:8} {each.summary}")
    elif rule in RULES:
        click.echo(RULES[rule].page, nl=False)
    else:
        raise make_unknown_name_error("rule", rule, RULES)

"""`flowops diff`."""

import click

from flowops.cli.context import analyze_project, make_format_option, track_operation
from flowops.cli.examples import format_examples
lazy from flowops.diff.reports import FORMATS

_FAILING_LEVELS = {"breaking": {"breaking"}, "review": {"breaking", "review"}, "never": set()}


@click.command(
    epilog=format_examples(
        "flowops diff --against main", "flowops diff --against origin/main --format markdown --fail-on review"
    )
)
@click.option("--against", "ref", metavar="REF", required=True, help="Compare with where this branch left REF.")
@make_format_option(["text", "json", "markdown"], "markdown suits a pull request.")
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILING_LEVELS)),
    default="breaking",
    show_default=True,
    help="The lowest level of change that gives exit code 1.",
)
def command(ref: str, output_format: str, fail_on: str) -> None:
    """Show what the working tree changes for agents.

    Each change to a tool is breaking, to review, or safe.
    """
    with track_operation(f"Comparing with {ref}"):
        diff = analyze_project().compare_with(ref)
        report = FORMATS[output_format](diff)
    click.echo(report, nl=False)
    if any(change.level in _FAILING_LEVELS[fail_on] for change in diff.changes):
        raise SystemExit(1)

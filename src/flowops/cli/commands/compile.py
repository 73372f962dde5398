"""`flowops compile`."""

from pathlib import Path

import click

from flowops.cli.context import compile_project, print_findings
from flowops.cli.examples import format_examples
from flowops.source import layout
lazy from flowops.compiler.build import describe_lock_changes
lazy from flowops.lint.reports import format_count


@click.command(
    epilog=format_examples(
        "flowops compile", "flowops compile --check  # in CI", "flowops compile -o bundle.json  # for `serve --bundle`"
    )
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the lock is stale.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Where to write the bundle. Default: {layout.BUNDLE}.",
)
def command(check: bool, output: Path | None) -> None:
    """Write the lock and the bundle."""
    project = compile_project()
    analysis, bundle = project.analysis, project.bundle
    if analysis.findings:
        print_findings(analysis.findings)
    totals = f"{format_count(len(bundle.tools), 'tool')} from {format_count(len(bundle.flows), 'flow')}"
    if check and not project.is_lock_current:
        changes = "".join(f"\n  {line}" for line in describe_lock_changes(analysis, bundle))
        click.echo(f"{layout.LOCK} is stale. Run `flowops compile` and commit it.{changes}", err=True)
        raise SystemExit(1)
    if check:
        click.echo(f"{layout.LOCK} is current: {totals}.")
        return
    state = "updated" if project.compile(output) else "unchanged"
    click.echo(f"Compiled {totals} into {output or layout.BUNDLE}; {layout.LOCK} is {state}.")

"""`flowops test`."""

from pathlib import Path

import click

from flowops._utils import progress
from flowops.cli.context import analyze_project, find_project_root, get_repository_prefix, to_project_path
from flowops.cli.examples import format_examples
from flowops.errors import FlowopsError
lazy from flowops.flowtests import reports
lazy from flowops.flowtests.suite import run_suite
lazy from flowops.source.atomic import write_atomically


@click.command(
    epilog=format_examples("flowops test", "flowops test flows/hello.yaml", "flowops test --junit results.xml")
)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--junit", metavar="FILE", type=click.Path(path_type=Path), help="Also write the results as JUnit XML.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "github"]), default="text", help="github adds annotations."
)
def command(paths: tuple[Path, ...], junit: Path | None, output_format: str) -> None:
    """Run flow tests, with all I/O mocked.

    PATHS are test files, directories, or flows whose tests to run. Default: all of flows/**/*.test.yaml.
    """
    root = find_project_root()
    selected_paths = {to_project_path(root, path) for path in paths}
    with progress.show_progress("Testing"):
        project = analyze_project(root)
        suite = run_suite(project.analysis, project.bundle_or_none, root, selected_paths)
    if paths and not suite.results and not suite.findings:
        raise FlowopsError(f"there are no tests in or for {', '.join(map(str, paths))}")
    if output_format == "github" and (annotations := reports.format_github(suite, get_repository_prefix(root))):
        click.echo(annotations)
    click.echo(reports.format_text(suite))
    if junit:
        write_atomically(junit, reports.format_junit(suite))
    if suite.failed_count or suite.findings:
        raise SystemExit(1)

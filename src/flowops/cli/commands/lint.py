"""`flowops lint`."""

from pathlib import Path

import click

from flowops.cli import context
from flowops.cli.examples import format_examples
from flowops.source.layout import FLOWS, SETTINGS, YAML_SUFFIXES, is_selected
lazy from flowops.analysis.result import Analysis
lazy from flowops.diagnostics import Finding
lazy from flowops.lint import reports


@click.command(
    epilog=format_examples("flowops lint", "flowops lint flows/hello.yaml --strict", "flowops lint --format json")
)
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@context.make_format_option(["text", "json", "github", "sarif"], "github writes annotations.")
def command(paths: tuple[Path, ...], strict: bool, output_format: str) -> None:
    """Find mistakes in flows, their tests and the settings.

    With PATHS the whole project is still checked, and the findings in those files and directories are shown.
    """
    root = context.find_project_root()
    selected = {context.to_project_path(root, path) for path in paths}
    for path in sorted(selected):
        if path.suffix in YAML_SUFFIXES and path != Path(SETTINGS) and not path.is_relative_to(FLOWS):
            click.echo(f"warning: {path} is not checked as a flow, since it is not under {FLOWS}/", err=True)
    with context.track_operation("Checking the project"):
        project = context.analyze_project(root)
        analysis, findings = project.analysis, project.lint()
    findings = _filter_by_paths(analysis, findings, selected) if selected else findings

    if output_format == "json":
        click.echo(reports.as_json(findings))
    elif output_format != "text":
        in_repository = reports.prepend_directory(context.get_repository_prefix(root), findings)
        report = (reports.as_sarif if output_format == "sarif" else reports.as_github)(in_repository)
        click.echo(report, nl=bool(report))
    elif findings:
        context.print_findings(findings, err=False)
    else:
        flows = [flow for flow in analysis.flows.values() if is_selected(flow.document.path, selected)]
        click.echo(f"No findings in {reports.format_count(len(flows), 'flow')}.")
    if any(strict or finding.severity == "error" for finding in findings):
        raise SystemExit(1)


def _filter_by_paths(analysis: Analysis, findings: list[Finding], selected: set[Path]) -> list[Finding]:
    """Keep the findings in the paths, in their flows' template files, and the errors in the settings and lock."""
    flow_findings = {*flow.findings for flow in analysis.flows.values() if is_selected(flow.document.path, selected)}
    return [
        finding
        for finding in findings
        if is_selected(finding.file, selected)
        or finding in flow_findings
        or (finding.severity == "error" and "/" not in finding.file)
    ]

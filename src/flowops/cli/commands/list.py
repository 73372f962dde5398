"""`flowops list`."""

import click

from flowops.cli.context import compile_project, print_json
from flowops.cli.examples import format_examples
lazy from flowops.cli.tools import describe_flow, format_flags
lazy from flowops.lint.reports import sanitize
lazy from flowops.lint.rules.no_trigger import NO_TRIGGER


@click.command(epilog=format_examples("flowops list", "flowops list --json"))
@click.option("--json", "as_json", is_flag=True, help="Print a list of flows, each with its tools.")
def command(as_json: bool) -> None:
    """List the flows and their tools."""
    project = compile_project()
    analysis, bundle = project.analysis, project.bundle

    flows = [describe_flow(bundle, flow_id, flow.document.path) for flow_id, flow in analysis.flows.items()]
    if as_json:
        print_json(flows)
        return
    labels = {tool["name"]: tool["name"] + format_flags(tool) for flow in flows for tool in flow["tools"]}
    width = min(max(map(len, labels.values()), default=0), 40)
    lines = []
    for flow in flows:
        lines.append(f"{click.style(sanitize(flow['name']), bold=True)}  {sanitize(flow['file'])}")
        for tool in flow["tools"]:
            first_line = sanitize(tool["description"].partition("\n")[0])
            lines.append(f"  {labels[tool['name']]:{width}}  {first_line}".rstrip())
        if not any(trigger.active for trigger in bundle.flows[flow["id"]].flow.triggers):
            lines.append(f"  {click.style('warning', fg='yellow')}: {NO_TRIGGER}")
        elif not flow["tools"]:
            lines.append("  (for other flows only)")
    click.echo("\n".join(lines) or "There are no flows yet.")

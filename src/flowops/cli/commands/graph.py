"""`flowops graph`."""

import click

from flowops._utils.suggestions import make_unknown_name_error
from flowops.cli.context import compile_project
from flowops.cli.examples import format_examples
lazy from flowops.cli.tools import find_flow_id
lazy from flowops.diff.graph import is_drawable, render_flow_graph, render_project_graph


@click.command(epilog=format_examples("flowops graph", "flowops graph flows/hello.yaml"))
@click.argument("flow", required=False)
def command(flow: str | None) -> None:
    """Print a Mermaid graph of a flow, or of the project.

    FLOW is a flow's id, name or file, or the name of one of its tools.
    """
    bundle = compile_project().bundle
    if flow is None:
        graph = render_project_graph(bundle.flows, bundle.names)
    elif flow_id := find_flow_id(bundle, flow):
        graph = render_flow_graph(flow_id, bundle.flows[flow_id], bundle.names)
    else:
        raise make_unknown_name_error("flow", flow, list(bundle.flows))
    click.echo(graph, nl=False)
    if not is_drawable(graph):
        click.echo("warning: Mermaid draws a graph this large only with higher `maxEdges` and `maxTextSize`", err=True)

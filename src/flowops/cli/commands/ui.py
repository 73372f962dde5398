"""`flowops ui`."""

lazy import threading
lazy import webbrowser

import click

from flowops.cli.context import find_project_root
from flowops.cli.examples import format_examples
lazy from flowops.ui.access import AccessPolicy
lazy from flowops.ui.server import serve_canvas


@click.command(epilog=format_examples("flowops ui", "flowops ui --port 8080 --no-open"))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="PORT",
    help="The port on 127.0.0.1. Default: a free one.",
)
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
def command(port: int, no_open: bool) -> None:
    """See, try and edit the flows in a browser."""

    def print_link(access: AccessPolicy) -> None:
        click.echo(f"{access.origin}/#token={access.token}")
        click.echo("Whoever has this link can run and edit your flows. Ctrl+C stops the page.", err=True)
        if not no_open:
            # With some browsers, `webbrowser.open` blocks until they exit.
            link = f"{access.origin}/#ticket={access.ticket}"
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    serve_canvas(find_project_root(), port, print_link)

"""`flowops lsp`."""

import signal

import click

from flowops.cli.examples import format_examples
from flowops.cli.hints import warn_if_interactive
lazy from flowops.lsp.server import create_server


@click.command(epilog=format_examples("flowops lsp  # the command to put in an editor's settings"))
# Language clients add this flag automatically.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
def command() -> None:
    """Run the language server for an editor, on stdio."""
    # On KeyboardInterrupt pygls waits for its thread, which is reading standard input. There is nothing to save.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warn_if_interactive("this is a language server, for an editor that starts it.")

    create_server().start_io()

"""Usage errors for common typos, where click's own message would mislead."""

import sys
from collections.abc import Callable
from typing import Any

import click


class HintedCommand(click.Command):
    """A command whose `hint(error, args)` may return a replacement for click's usage error."""

    def __init__(self, *args: Any, hint: Callable[[click.UsageError, list[str]], str | None], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._hint = hint

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))  # a copy, since click consumes it
        except click.UsageError as error:
            if message := self._hint(error, args):
                raise click.UsageError(message, ctx) from error
            raise


def warn_if_interactive(note: str) -> None:
    """Print `note` if stdin is a terminal, where a server waiting for its client looks like a hang."""
    if sys.stdin and sys.stdin.isatty():
        click.echo(f"note: {note} Ctrl-C stops it.", err=True)

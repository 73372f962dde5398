"""The examples at the end of each command's `--help`."""

import click

_HEADING = "\b\nExamples:"  # \b keeps click from wrapping the lines


def format_examples(*lines: str) -> str:
    """Format shell command lines as a command's epilog."""
    return "\n  ".join((_HEADING, *lines))


def get_examples(command: click.Command) -> list[str]:
    return [line.strip() for line in (command.epilog or "").partition(_HEADING)[2].splitlines()[1:]]

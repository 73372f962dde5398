"""docs/commands.md, from the commands' own help."""

import inspect

import click

from flowops.cli.examples import get_examples
from flowops.cli.main import main
from reference.markdown import render_fence, render_page

SEE_ALSO = {
    "compile": "[the lock](flows.md#the-lock) and [the bundle](flows.md#the-bundle)",
    "diff": "[the diff](review.md#the-diff)",
    "graph": "[graphs](review.md#graphs)",
    "import": "[Importing](importing.md)",
    "lint": "[Rules](rules.md)",
    "lsp": "[Editors](editors.md)",
    "mcp": "[upstream servers](steps.md#mcp)",
    "serve": "[Serving](serving.md)",
    "test": "[flow tests](review.md#flow-tests)",
    "ui": "[the canvas](editors.md#the-canvas)",
}


def render_sections(command, context):
    name = context.command_path.removeprefix("flowops ")
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    arguments = [] if isinstance(command, click.Group) else arguments
    options = [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]
    if context.parent:
        yield f"{'#' * (2 + name.count(' '))} {name}"
    usage = f"`{' '.join([context.command_path, *arguments])}`: " if arguments else ""
    prose = " ".join(inspect.cleandoc(command.help).replace("\b", "").replace("*", r"\*").split())
    yield usage + prose + (f" See {SEE_ALSO[name]}." if name in SEE_ALSO else "")
    if not context.parent:
        yield "On a terminal, work that lasts over half a second shows a line of progress on standard error."
    yield "\n".join(f"- `{flags}`: {' '.join(text.split())}" for flags, text in filter(None, options))
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            inner = command.get_command(context, each)
            yield from render_sections(inner, click.Context(inner, context, each))
    elif lines := get_examples(command):
        yield render_fence("sh", "\n".join(lines))


def render_commands_page():
    return render_page("# Commands", *render_sections(main, click.Context(main, info_name="flowops")))

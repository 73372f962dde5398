"""The `flowops` command: subcommand lookup, and the mapping of errors to exit codes."""

import gc
import importlib
import os
import pkgutil
from pathlib import Path
from typing import Any

import click

from flowops import __version__
from flowops.cli import commands
from flowops.cli.examples import format_examples
from flowops.errors import FlowopsError, LintError
lazy from flowops.cli.context import print_findings

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _LazyGroup(click.Group):
    """Import each subcommand's module only when it is needed."""

    def _find_modules(self) -> dict[str, str]:
        # `import` is a keyword, so its module is `import_`.
        return {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._find_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module_name := self._find_modules().get(cmd_name)) is None:
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently on this
        except click.UsageError as error:
            if error.ctx is None or isinstance(error, click.exceptions.NoArgsIsHelpError):
                raise
            _print_usage_error(error, error.ctx)
            raise SystemExit(2) from error
        except LintError as error:
            print_findings(error.findings)
            raise SystemExit(1) from error
        except (FlowopsError, OSError) as error:
            click.echo(f"{click.style('error', fg='red', bold=True)}: {error}", err=True)
            raise SystemExit(2) from error


def _print_usage_error(error: click.UsageError, context: click.Context) -> None:
    """Print a usage error, followed by the command's examples."""
    if isinstance(error, click.NoSuchOption) and error.option_name == "-C":
        error = click.UsageError("-C goes before the command, as in `flowops -C DIR lint`.", context)
    elif isinstance(error, click.NoSuchCommand) and isinstance(group := context.command, click.Group):
        error = click.NoSuchCommand(error.command_name, possibilities=group.list_commands(context), ctx=context)
    error.show()
    formatter = context.make_formatter()
    context.command.format_epilog(context, formatter)
    click.echo("\n" + formatter.getvalue(), nl=False, err=True)


@click.group(
    cls=_LazyGroup,
    epilog=format_examples("flowops init my-tools", "flowops -C my-tools lint", "flowops run --help"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "-C",
    "directory",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The project's root. Default: found from here, going up.",
)
@click.version_option(__version__, prog_name="flowops")
def main(directory: Path | None) -> None:
    """Check, compile and serve the tools that AI agents call, kept as YAML in git.

    Exit codes: 0 success; 1 findings, or the run failed; 2 the command could not be carried out.
    """
    # Imports and analyses make many objects and little garbage, and at the end none of it needs collecting.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    click.get_current_context().call_on_close(gc.freeze)
    # Else pydantic searches every installed package for plugins, and shows them all that is validated.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")

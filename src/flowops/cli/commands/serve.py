"""`flowops serve`."""

import gc
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from flowops.cli.context import find_project_root, get_directory_option, print_findings
from flowops.cli.examples import format_examples
from flowops.cli.hints import HintedCommand, warn_if_interactive
from flowops.errors import FlowopsError
from flowops.server.options import ServeOptions
lazy from flowops.server.main import serve
lazy from flowops.server.reload.base import BundleLoadError


def _parse_address(context: click.Context, option: click.Parameter, value: str | None) -> tuple[str, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]:|([\w-]{1,63}(?:\.[\w-]{1,63})*):|:)?([0-9]{1,5})", value, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise click.BadParameter(f"`{value}` is not a port, or a host and a port, such as 8000 or 0.0.0.0:8000")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _suggest_http_option(error: click.UsageError, arguments: list[str]) -> str | None:
    if isinstance(error, click.NoSuchOption) and error.option_name in ("--port", "--host"):
        return f"There is no {error.option_name}. The address goes in `--http [HOST:]PORT`."
    return None


@click.command(
    cls=HintedCommand,
    hint=_suggest_http_option,
    epilog=format_examples(
        "flowops serve --watch  # on stdio, for a client that starts it",
        "flowops serve --watch --http 8000",
        "flowops serve --bundle bundle.json --http 0.0.0.0:8000 --workers 4",
        "flowops serve --git https://example.com/tools.git --ref main --http 8000",
    ),
)
@click.option(
    "--http", "address", metavar="[HOST:]PORT", callback=_parse_address, help="Serve HTTP. Port 0 picks a free one."
)
@click.option("--watch", is_flag=True, help="Serve changes to the flows, or to the bundle, as they are saved.")
@click.option(
    "--poll",
    type=click.FloatRange(0.01, 86400),
    metavar="SECONDS",
    help="Polling interval: for --git, or for a filesystem that sends no events.",
)
@click.option("--bundle", type=click.Path(path_type=Path), metavar="FILE", help="Serve a compiled bundle.")
@click.option("--locked", is_flag=True, help="Refuse sources whose lock is stale.")
@click.option("--git", metavar="URL", help="Serve a git repository, and follow its new commits.")
@click.option("--ref", metavar="REF", help="The branch, tag or commit for --git. Default: its HEAD.")
@click.option(
    "--git-folder", "git_directory", metavar="DIR", help="The project directory in that repository. Default: its root."
)
@click.option(
    "--workers", type=click.IntRange(1, 256), default=1, metavar="N", help="Number of processes that serve HTTP."
)
@click.option("--no-auth", is_flag=True, help="Allow an address or `allowed_hosts` beyond loopback without `auth`.")
def command(**values: Any) -> None:
    """Serve the flows as MCP tools, on stdio or at /mcp over HTTP."""
    if sys.platform == "win32":
        raise FlowopsError(
            "`flowops serve` needs a POSIX system, such as Linux or macOS. On Windows, use WSL or Docker"
        )
    options = ServeOptions(get_directory_option(), **values)
    if options.address is None and (options.workers > 1 or options.no_auth):
        raise click.UsageError(f"{'--no-auth' if options.no_auth else '--workers'} goes with --http")
    if options.address is None:
        warn_if_interactive("this serves on stdio, for an MCP client that starts it. `--http 8000` gives a URL.")
    gc.disable()  # until the first load: importing the SDK allocates many objects, and no garbage
    try:
        serve(options if options.git or options.bundle else replace(options, root=find_project_root()))
    except BundleLoadError as error:
        if error.errors:
            print_findings(error.errors)
        click.echo(f"error: {error}", err=True)
        raise SystemExit(1) from error

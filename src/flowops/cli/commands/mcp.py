"""`flowops mcp`."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
lazy from asyncio import Future

import click

from flowops._utils.json import Json, JsonObject
from flowops.cli.context import analyze_project, find_project_root, print_json
from flowops.cli.examples import format_examples
from flowops.errors import FlowopsError
from flowops.source.layout import SETTINGS, get_pin_path
lazy from flowops._utils.suggestions import format_choices
lazy from flowops.cli.servers import ServerEditor, describe_drift, find_calling_flows
lazy from flowops.importers.mcp_config import ImportedServer, read_servers
lazy from flowops.importers.reading import parse_json, read_json, read_text
lazy from flowops.lint.reports import format_count, sanitize
lazy from flowops.model.pin import Pin

_MAX_SUMMARY_LENGTH = 100
_NO_SERVERS = f"{SETTINGS} has no servers. Add one with `flowops mcp add`."
_USAGE_HINT = (
    "Give `NAME -- PROGRAM ARGUMENT...`, each as a word of its own, or `NAME URL` with its http:// or https://."
)

_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=120,
    metavar="SECONDS",
    show_default=True,
    help="How long a server may take to start and list its tools.",
)


def _print_lines(text: str, *, err: bool = False) -> None:
    for line in text.splitlines():
        click.echo(sanitize(line), err=err)


def _describe_pin(name: str, pin: Pin) -> str:
    return f"pinned {format_count(len(pin.tools), 'tool')} in {get_pin_path(name)}"


def _run_jobs(jobs: Iterable[Callable[[], int]]) -> None:
    """Run every job even if one fails, then exit with the highest exit code."""
    exit_code = 0
    for job in jobs:
        try:
            exit_code = max(exit_code, job())
        except FlowopsError as error:
            _print_lines("error: " + str(error).replace("\n", "\n  | "), err=True)
            exit_code = 2
    raise SystemExit(exit_code)


def _parse_pairs(values: Iterable[str], separator: str, option: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in values]
    if not all(key and found for key, found, _ in pairs):
        raise FlowopsError(f"{option} takes NAME{separator}VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _read_json_option(source: str) -> Json:
    if source == "-" and sys.stdin:
        return parse_json("standard input", read_text("standard input", sys.stdin.buffer))
    return parse_json("--json", source) if source.lstrip().startswith("{") else read_json(Path(source))


@click.group(
    epilog=format_examples(
        "flowops mcp add files -- mcp-server-filesystem docs", "flowops mcp list files", "flowops mcp sync --check"
    )
)
def command() -> None:
    """Manage upstream MCP servers and their pins."""


@command.command(
    epilog=format_examples(
        "flowops mcp add files -- mcp-server-filesystem docs",
        "flowops mcp add git -- mcp-server-git --repository .",
        'flowops mcp add github https://example.com/mcp -H "Authorization: Bearer $TOKEN"',
        "flowops mcp add --json claude_desktop_config.json",
    )
)
@click.argument("name", required=False)
@click.argument("target", nargs=-1)
@click.option("--url", metavar="URL", help="The server's Streamable HTTP endpoint.")
@click.option("--json", "json_source", metavar="JSON|FILE|-", help="Another client's `mcpServers` configuration.")
@click.option("-e", "--env", multiple=True, metavar="NAME=VALUE", help="A variable for the command.")
@click.option("-H", "--header", multiple=True, metavar="'NAME: VALUE'", help="A header for the URL.")
@click.option("--cwd", metavar="DIR", help="The command's working directory, relative to the project's root.")
@click.option("--no-sync", is_flag=True, help="Only edit flowops.yaml: start and contact nothing.")
@_timeout_option
def add(
    name: str | None,
    target: tuple[str, ...],
    url: str | None,
    json_source: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    cwd: str | None,
    no_sync: bool,
    timeout: float,
) -> None:
    """Add a server to flowops.yaml, and pin its tools.

    TARGET is a URL, or `--` and a command. Credentials become references to secrets.
    """

    if sum(map(bool, (target, url, json_source))) != 1 or not (name or json_source):
        raise click.UsageError("give a NAME and either a URL or `-- COMMAND`; or give --json")
    if json_source and (env or header or cwd):
        raise click.UsageError("--env, --header and --cwd do not go with --json")
    if len(target) == 1 and "://" in target[0]:
        url, target = target[0], ()
    entry: JsonObject = {"command": target[0], "args": list(target[1:])} if target else {"url": url}
    entry |= {"env": _parse_pairs(env, "=", "--env"), "headers": _parse_pairs(header, ":", "--header"), "cwd": cwd}
    servers = ServerEditor(find_project_root())

    def add_server(name: str, config: JsonObject) -> int:
        server = ImportedServer(name, config, servers.settings)
        try:
            pin = servers.add(server, None if no_sync else timeout)
        except FlowopsError as error:
            # A missing NAME, a quoted command line and a URL with no scheme all fail as a missing program.
            hint = f". {_USAGE_HINT}" if target and not (cwd or shutil.which(target[0])) else ""
            raise FlowopsError(f"`{name}` was not added (--no-sync skips this check): {error}{hint}") from error
        pin_status = _describe_pin(name, pin) if pin else "it is not pinned yet"
        _print_lines(f"Added `{name}` to {SETTINGS}; {pin_status}.")
        for secret, value in server.secrets.items():
            if value and os.environ.get(secret) != value:
                _print_lines(f"Its credential was not saved. Set the secret {secret} in the environment.")
        return 0

    configs = read_servers(_read_json_option(json_source), name) if json_source else {name: entry}
    _run_jobs(partial(add_server, *each) for each in configs.items())


@command.command(epilog=format_examples("flowops mcp sync", "flowops mcp sync files --check"))
@click.argument("names", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a pin differs from its server.")
@_timeout_option
def sync(names: tuple[str, ...], check: bool, timeout: float) -> None:
    """List the tools of servers and pin them. Default: all servers."""
    servers = ServerEditor(find_project_root())
    server_names = [servers.check_name(name) for name in names or servers.entries]
    futures = servers.fetch_pins(server_names, servers.settings, os.environ, timeout) if server_names else {}

    def sync_server(name: str, future: Future[Pin]) -> int:
        old, new = servers.read_stored_pin(name), future.result()
        lines = list(describe_drift(old, new)) if old else []
        if old and not lines:
            _print_lines(f"{name}: the pin is current ({format_count(len(new.tools), 'tool')}).")
            return 0
        if check:
            pin_status = "stale" if old else "missing or damaged"
            _print_lines(f"{name}: the pin is {pin_status}. Run `flowops mcp sync {name}`.")
        else:
            servers.save_pin(name, new)
            _print_lines(f"{name}: {_describe_pin(name, new)}.")
        for line in lines:
            _print_lines("  " + " ".join(line.split()))
        return int(check)

    if not futures:
        _print_lines(_NO_SERVERS)
    _run_jobs(partial(sync_server, *each) for each in futures.items())


@command.command("list", epilog=format_examples("flowops mcp list", "flowops mcp list files --json"))
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list of servers, each with its pinned tools.")
def list_servers(name: str | None, as_json: bool) -> None:
    """List the servers, or one server's tools, from the pins. Nothing is started."""
    servers = ServerEditor(find_project_root())
    entries = servers.entries
    pins = {each: servers.read_stored_pin(each) for each in ([servers.check_name(name)] if name else entries)}
    if as_json:
        print_json([{"name": n, **entries[n].dump(), "tools": pin and pin.dump()["tools"]} for n, pin in pins.items()])
        return
    for each, pin in pins.items():
        address = entries[each].url or shlex.join([entries[each].command or "", *entries[each].args])
        _print_lines(f"{each}  {format_count(len(pin.tools), 'tool') if pin else 'not pinned'}  {address}")
        for tool, pinned in pin.tools.items() if pin and name else ():
            summary = (pinned.description or "").strip().partition("\n")[0]
            summary = summary if len(summary) <= _MAX_SUMMARY_LENGTH else f"{summary[: _MAX_SUMMARY_LENGTH - 3]}..."
            _print_lines(f"  - {tool}{'' if pinned.read_only else ' (writes)'}  {summary}".rstrip())
    if not pins:
        _print_lines(_NO_SERVERS)


@command.command(epilog=format_examples("flowops mcp remove files"))
@click.argument("name")
@click.option("--force", is_flag=True, help="Remove it even if flows still call it.")
def remove(name: str, force: bool) -> None:
    """Remove a server, its pin, and the secrets that only it used."""
    servers, analysis = ServerEditor(find_project_root()), analyze_project().analysis
    if (flows := find_calling_flows(analysis, servers.check_name(name))) and not force:
        callers = format_choices(flows)
        raise FlowopsError(f"`{name}` is still called by: {callers}. Change those flows first, or give --force.")
    secrets = servers.remove(name, analysis)
    removed = f", and the secrets that only it used: {format_choices(secrets)}" if secrets else ""
    _print_lines(f"Removed `{name}` and its pin{removed}.")

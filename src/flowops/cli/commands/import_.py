"""`flowops import`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from flowops.cli.context import find_project_root, get_directory_option, print_findings, track_operation
from flowops.cli.examples import format_examples
from flowops.errors import FlowopsError
lazy from flowops.importers.apply import run_import
lazy from flowops.importers.draft import ImportDraft
lazy from flowops.importers.flowyprompt.convert import import_flowyprompt
lazy from flowops.importers.manifest.convert import import_manifest
lazy from flowops.importers.openapi.connections import BASE_URL
lazy from flowops.importers.openapi.convert import OpenApiOptions, import_openapi
lazy from flowops.importers.report import format_report


def _parse_paths(context: click.Context, argument: click.Parameter, names: tuple[str, ...]) -> tuple[Path, ...]:
    if any(name.startswith(("http://", "https://")) for name in names):
        raise FlowopsError("import reads files, and fetches nothing: download it first, then name the file")
    return tuple(map(Path, names))


_files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(), callback=_parse_paths)
_force_option = click.option("--force", is_flag=True, help="Overwrite files that exist.")


@click.group(epilog=format_examples("flowops import openapi api.yaml", "flowops import manifest flows.json"))
def command() -> None:
    """Make flows from OpenAPI, FlowyPrompt or Manifest files."""


@command.command(epilog=format_examples("flowops import flowyprompt flow.json template.json"))
@_files_argument
@_force_option
def flowyprompt(files: tuple[Path, ...], force: bool) -> None:
    """FlowyPrompt's flows and templates. Give a flow together with the templates that it selects."""
    _run_importer(lambda draft: import_flowyprompt(files, draft), force)


@command.command(
    epilog=format_examples(
        "flowops import manifest flows.json", "flowops import manifest flows.json --force  # again, over the first"
    )
)
@_files_argument
@_force_option
def manifest(files: tuple[Path, ...], force: bool) -> None:
    """Manifest's flows, as its API gives them. Give flows that call each other together."""
    _run_importer(lambda draft: import_manifest(files, draft), force)


def _parse_base_url(context: click.Context, option: click.Parameter, url: str | None) -> str | None:
    if url is not None and not BASE_URL.fullmatch(url):
        raise click.BadParameter("give a URL such as https://api.example.com/v1, without credentials or a query")
    return url and url.rstrip("/")


@command.command(
    epilog=format_examples(
        "flowops import openapi api.yaml",
        "flowops import openapi api.json --tag orders --name shop --url https://shop.example.com/v1",
    )
)
@_files_argument
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Import the operations with this tag.")
@click.option("--operation", "operations", multiple=True, metavar="ID", help="Import the operation with this id.")
@click.option("--name", metavar="NAME", help="The API's name in the settings. Default: from its title.")
@click.option("--url", metavar="URL", callback=_parse_base_url, help="The API's base URL. Default: its first server's.")
@click.option("--share-errors", is_flag=True, help="Let callers see the bodies of the API's errors.")
@_force_option
def openapi(files: tuple[Path, ...], force: bool, **options: Any) -> None:
    """An OpenAPI 3.0 or 3.1 description: one flow an operation. --tag and --operation can be repeated."""
    _run_importer(lambda draft: import_openapi(files, draft, OpenApiOptions(**options)), force)


def _run_importer(convert: Callable[[ImportDraft], None], force: bool) -> None:
    try:
        root = find_project_root()
    except FlowopsError:
        root = get_directory_option() or Path()
    with track_operation("Importing"):
        imported = run_import(root, convert, force=force)
    if imported.new_errors:
        print_findings(imported.new_errors)
        click.echo("The import would add these errors, so nothing was written.", err=True)
        raise SystemExit(1)
    click.echo(format_report(imported))

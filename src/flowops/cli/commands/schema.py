"""`flowops schema`."""

import click

from flowops._utils.json import to_file_bytes
from flowops._utils.suggestions import make_unknown_name_error
from flowops.cli.context import find_project_root
from flowops.cli.examples import format_examples
from flowops.source.atomic import write_in_project
lazy from flowops.compiler.editor_schemas import MODELS, build_editor_schema, build_schema_files


@click.command(epilog=format_examples("flowops schema", "flowops schema --check", "flowops schema flow"))
@click.argument("name", required=False)
@click.option("--check", is_flag=True, help="Write nothing, and fail if a schema is stale.")
def command(name: str | None, check: bool) -> None:
    """Write the editor schemas to schemas/.

    With a NAME (flow, settings or test), print that one instead.
    """

    if name is not None:
        if name not in MODELS:
            raise make_unknown_name_error("schema", name, MODELS)
        click.echo(to_file_bytes(build_editor_schema(name)), nl=False)
        return
    root, stale = find_project_root(), False
    for path, content in build_schema_files().items():
        if (root / path).is_file() and (root / path).read_bytes().splitlines() == content.splitlines():
            click.echo(f"{path} is current.")
        elif check:
            stale = True
            click.echo(f"{path} is stale; run `flowops schema`.")
        else:
            write_in_project(root, path, content)
            click.echo(f"{path} is written.")
    if stale:
        raise SystemExit(1)

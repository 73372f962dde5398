"""`flowops init`."""

import json
import os
import re
import shlex
from pathlib import Path
lazy from importlib.metadata import distribution

import click

from flowops.cli.context import compile_project, find_repository_root, get_directory_option, get_repository_prefix
from flowops.cli.examples import format_examples
from flowops.errors import FlowopsError
from flowops.source import layout
from flowops.source.atomic import write_in_project
lazy from flowops.compiler.editor_schemas import build_schema_files

_STARTER = Path(__file__).parents[1] / "starter"
_HOOKS = ".pre-commit-config.yaml"
_WORKFLOW = ".github/workflows/flowops.yml"
_URL_VARIABLE = "FLOWOPS_GIT_URL"


@click.command(epilog=format_examples("flowops init my-tools", "flowops init  # in this directory"))
@click.argument("directory", required=False, type=click.Path(file_okay=False, path_type=Path))
def command(directory: Path | None) -> None:
    """Start a project.

    Writes a flow, its test, settings, schemas, the lock, and pre-commit and CI files. Files that exist are kept.
    """

    root = Path(os.path.abspath((get_directory_option() or Path()) / (directory or "")))
    for parent in root.parents:
        if root.is_relative_to(parent / layout.FLOWS) and (parent / layout.SETTINGS).is_file():
            raise FlowopsError(f"{root} is among the flows of the project at {parent}; start a project somewhere else")
    layout.reject_misnamed_settings(root)
    origin = _read_install_origin()
    starters = {layout.SETTINGS: "settings.yaml"}
    if not any(root.glob(f"{layout.FLOWS}/**/*.y*ml")):
        starters |= {f"{layout.FLOWS}/{name}": name for name in ("hello.yaml", "hello.test.yaml")}
    files = {path: (_STARTER / name).read_bytes() for path, name in starters.items()}
    ci_files = _render_ci_files(get_repository_prefix(root), origin)
    for base, contents in ((root, files | build_schema_files()), (find_repository_root(root), ci_files)):
        for path, content in contents.items():
            is_new = not (base / path).exists() and write_in_project(base, path, content)
            click.echo(f"{'created' if is_new else 'kept   '} {os.path.relpath(base / path, root)}")
    _ignore_bundle(root)
    if compile_project(root).write_lock():
        click.echo(f"wrote   {layout.LOCK}")
    hooks = find_repository_root(root) / _HOOKS
    if hooks.is_file() and b"flowops" not in hooks.read_bytes():
        click.echo(f"\n{_HOOKS} does not run flowops. Add this under its `repos`:\n")
        click.echo(ci_files[_HOOKS].removeprefix(b"repos:\n"), nl=False)
    if origin is None:
        click.echo(f"\nFor {_WORKFLOW}, set the repository variable {_URL_VARIABLE} to the git URL of flowops.")
    enter = "" if root == Path.cwd() else f"`cd {shlex.quote(os.path.relpath(root))}`, then "
    click.echo(f"\nNext: {enter}`flowops list`, `flowops test`, `flowops serve --watch --http 8000`.")


def _read_install_origin() -> tuple[str, str] | None:
    """Return the URL and commit that pip recorded, so that CI runs the same flowops that wrote the lock."""
    recorded = json.loads(distribution("flowops").read_text("direct_url.json") or "{}")
    is_reachable = re.fullmatch(r"https://[\w./:~-]+", recorded.get("url", "")) and "vcs_info" in recorded
    return (recorded["url"], recorded["vcs_info"]["commit_id"]) if is_reachable else None


def _render_ci_files(prefix: str, origin: tuple[str, str] | None) -> dict[str, bytes]:
    """Render the workflow and the pre-commit config, which belong at the top of the repository."""
    url, ref = origin or (f"${{{{ vars.{_URL_VARIABLE} }}}}", "main")
    flowops = shlex.join(["flowops", "-C", prefix] if prefix else ["flowops"])
    values = {
        "URL": url,
        "REF": ref,
        "DIRECTORY": prefix or ".",
        "LINT": f"{flowops} lint",
        "COMPILE": f"{flowops} compile --check",
    }
    return {
        path: re.sub(r"@(\w+)@", lambda match: json.dumps(values[match[1]]), (_STARTER / name).read_text()).encode()
        for path, name in ((_HOOKS, "pre-commit.yaml"), (_WORKFLOW, "workflow.yaml"))
    }


def _ignore_bundle(root: Path) -> None:
    gitignore = root / ".gitignore"
    lines = gitignore.read_bytes() if gitignore.exists() else b""
    if b".flowops/" not in lines.split():
        write_in_project(root, gitignore.name, lines + (b"\n" if lines[-1:] not in b"\n" else b"") + b".flowops/\n")
        click.echo(f"{'updated' if lines else 'created'} .gitignore")

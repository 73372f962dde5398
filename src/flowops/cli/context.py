"""Helpers that the commands share: options, the project's root, loading the project, and printing."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
lazy from pydantic_core import to_json

from flowops._utils import progress
from flowops.errors import FlowopsError
from flowops.source.layout import find_root, get_mode
lazy from flowops.api import Project, load_project
lazy from flowops.diagnostics import Finding
lazy from flowops.lint.reports import as_text, format_summary


def make_format_option[F: Callable[..., None]](formats: list[str], help: str) -> Callable[[F], F]:
    choice = click.Choice(formats)
    return click.option("--format", "output_format", type=choice, default="text", show_default=True, help=help)


def get_directory_option() -> Path | None:
    """Return the value of the global option `-C`."""
    directory: Path | None = click.get_current_context().find_root().params["directory"]
    return directory


def find_project_root() -> Path:
    return find_root(get_directory_option())


def to_project_path(root: Path, path: Path, *, must_exist: bool = True) -> Path:
    """Make a path from the command line relative to `root`. Under `-C` it may already be relative to `root`."""
    resolved = _resolve_parent(path)
    is_elsewhere = not resolved.is_relative_to(root.resolve()) and (root / path).exists()
    if get_directory_option() and (is_elsewhere or not path.exists()):
        resolved = _resolve_parent(root / path)
    if must_exist and not get_mode(resolved):
        raise FlowopsError(f"there is no file or directory {path}")
    if not resolved.is_relative_to(root.resolve()):
        raise FlowopsError(f"{path} is not in the project at {root}")
    return resolved.relative_to(root.resolve())


def _resolve_parent(path: Path) -> Path:
    """Resolve symbolic links, except that a linked file keeps its own name."""
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def find_repository_root(root: Path) -> Path:
    return next((directory for directory in (root, *root.parents) if (directory / ".git").exists()), root)


def get_repository_prefix(root: Path) -> str:
    """Return the path of `root` from the top of its repository, which is where GitHub's paths start."""
    top = find_repository_root(root)
    return "" if top == root else root.relative_to(top).as_posix()


@contextmanager
def track_operation(label: str) -> Iterator[None]:
    """Show progress and suspend garbage collection: nearly all that an analysis allocates stays alive."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with progress.show_progress(label):
            yield
    finally:
        if was_collecting:
            gc.freeze()
            gc.enable()


def analyze_project(root: Path | None = None) -> Project:
    """Load the project that the command line names, with a progress line."""
    with track_operation("Checking the project"):
        return load_project(root or get_directory_option())


def compile_project(root: Path | None = None) -> Project:
    """Load the project and build its bundle in memory. Raises LintError."""
    with track_operation("Compiling the project"):
        project = analyze_project(root)
        _ = project.bundle
    return project


def print_json(value: object) -> None:
    click.echo(to_json(value, indent=2))  # the standard library indents in Python, some fifteen times as slowly


def print_findings(findings: Sequence[Finding], *, err: bool = True) -> None:
    with progress.pause():
        click.echo(f"{as_text(findings, colour=True)}\n\n{format_summary(findings)}", err=err)

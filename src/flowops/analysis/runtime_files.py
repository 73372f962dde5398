"""Checks that the programs, directories and source files that a project needs will be there when it is served."""

import posixpath
import re
from collections.abc import Iterator, Sequence

lazy from pathspec import GitIgnoreSpec

from flowops.analysis.dependency_tracker import DependencyTracker
from flowops.analysis.findings import Problem, locate, make_finding
from flowops.diagnostics import Finding, KeyPath, Span
from flowops.source.layout import FLOWS, SETTINGS
from flowops.source.tree import FileStatus, Tree
from flowops.source.yaml.document import SourceDocument
from flowops.steps.registry import CONNECTION_TYPES
lazy from flowops.steps.interpreters import find_files

_BUILD_DIRECTORIES = (".venv", "venv", "node_modules", "dist", "build", "target")
_LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"


def check_command_line(
    lookups: DependencyTracker, cwd: str | None, argv: Sequence[str], key_paths: Sequence[KeyPath]
) -> Problem | None:
    """Check `cwd`, the program and its scripts; `key_paths` locates `cwd`, `argv[0]` and `argv[1]`."""
    variables = lookups.project_settings.settings.vars

    def render_var(match: re.Match[str]) -> str:
        var = variables.get(match[1])
        return var.default if var and var.env is None and isinstance(var.default, str) else match[0]

    cwd, *argv = (re.sub(r"\{\{\s*vars\.(\w+)\s*\}\}", render_var, each) for each in (cwd or "", *argv))
    required = [("directory", ".", key_paths[0])] if cwd else []
    required += [("executable", argv[0], key_paths[1])] if "/" in argv[0] else []
    *arguments_path, first_index = key_paths[2]
    required += [("file", name, (*arguments_path, int(first_index) + index - 1)) for index, name in find_files(argv)]
    for expected, name, key_path in required:
        path = posixpath.join(cwd, name)
        is_checkable = not re.search(r"""^[/~]|[{$*?[\\'"`\0]""", path)  # not absolute, computed or quoted
        if is_checkable and (problem := _check_path(lookups, posixpath.normpath(path), expected)):
            return problem._replace(path=key_path)
    return None


def _check_path(lookups: DependencyTracker, path: str, expected: str) -> Problem | None:
    if path.partition("/")[0] == "..":
        message = f"{path} is outside the project, and `serve --git` checks out only the project's directory"
        return Problem("unavailable-file", message, warning=True, note="move it there, or give an absolute path")
    status, note = lookups.get_status(path), None
    actual = status.file_type
    if status.submodule or actual == "unknown":
        return check_submodule(status)
    if actual == "missing":
        message = f"there is no {'directory' if expected == 'directory' else 'file'} {path}"
        note = "`cwd` is relative to the project root, and a program or script to `cwd`"
    elif (actual == "directory") != (expected == "directory"):
        message = f"{path} is {'a' if actual == 'directory' else 'not a'} directory"
    elif actual == "file" and expected == "executable":
        message, note = f"{path} is not executable", f"run `chmod +x {path}`, and commit the mode"
    else:
        problem = check_lfs_pointer(path, lookups.read_prefix(path))
        return problem and problem._replace(warning=True)
    is_certain = status.is_served and not (actual == "missing" and _may_be_built(lookups, path))
    return Problem("unavailable-file", message, warning=not is_certain, note=note)


def _may_be_built(lookups: DependencyTracker, path: str) -> bool:
    """Return whether `path` is in a usual build directory, or the project's .gitignore matches it."""
    content = lookups.read_file(".gitignore")
    patterns = content.decode("utf-8-sig", "replace").splitlines() if isinstance(content, bytes) else []
    return GitIgnoreSpec.from_lines([*patterns, *_BUILD_DIRECTORIES]).match_file(f"{path}/")


def check_submodule(status: FileStatus) -> Problem | None:
    if status.submodule is None:
        return None
    message = f"{status.submodule} is a git submodule, which `serve --git` and `diff` do not fetch"
    note = "commit its files to this repository, for example with `git subtree`"
    return Problem("unavailable-file", message, warning=True, note=note)


def check_source_submodules(tree: Tree, paths: Sequence[str]) -> Iterator[Finding]:
    """Report each submodule that is under flows/, or that contains one of `paths`."""
    submodules = tree.list_submodules()
    for path in (*paths, *(each for each in submodules if each.startswith(f"{FLOWS}/"))) if submodules else ():
        status = tree.get_status(path)
        if status.submodule and (problem := check_submodule(status)):
            yield make_finding(SourceDocument(status.submodule, b""), Span(0, 0), problem)


def check_connection_programs(lookups: DependencyTracker) -> Iterator[Finding]:
    project_settings = lookups.project_settings
    for connection in CONNECTION_TYPES.values():
        for name, entry in connection.get_entries(project_settings.settings).items():
            if process := connection.get_process(entry):
                key_paths = [(connection.section, name, *key) for key in process.key_paths]
                if problem := check_command_line(lookups, process.cwd, process.argv, key_paths):
                    yield locate(SourceDocument(SETTINGS, project_settings.content or b""), problem)


def check_lfs_pointer(path: str, content: bytes | str | None) -> Problem | None:
    if isinstance(content, bytes) and content.startswith(_LFS_POINTER_PREFIX):
        message = f"{path} is a Git LFS pointer, not the file's content"
        return Problem("unavailable-file", message, note="commit the file without LFS")
    return None

"""Access to a project's files on disk, in memory, or in an editor's buffers."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR
from typing import Any, Literal, NamedTuple, Protocol

from flowops.source.layout import is_hidden

type FileType = Literal["missing", "file", "executable", "directory", "unknown"]

_SUBMODULE_PATH = r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$'


class FileStatus(NamedTuple):
    """What a path resolves to, following symlinks."""

    file_type: FileType
    submodule: str | None = None  # the git submodule that contains it
    is_served: bool = True  # false in a commit that is only compared, whose checkout may have Git LFS objects


class UnreadableError(Exception):
    """A file exists, but reading it is forbidden or failed."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path} {reason}")
        self.path = path


class Tree(Protocol):
    """A read-only file tree. Paths are relative to the project root, with forward slashes."""

    def list_files(self, directory: str) -> list[str]:
        """List the files under `directory` recursively, sorted, without hidden ones."""

    def read(self, path: str, limit: int) -> bytes | None:
        """Read a file, or return None if it is missing. A file over `limit` bytes may be truncated to `limit + 1`."""

    def get_status(self, path: str) -> FileStatus: ...

    def list_submodules(self) -> list[str]: ...


def find_submodule(path: str, submodules: Iterable[str]) -> str | None:
    return next((submodule for submodule in submodules if f"{path}/".startswith(f"{submodule}/")), None)


def check_link_target(path: str, target: str) -> None:
    """Raise `UnreadableError` unless a symlink may point to `target`, a normalized path from the project root."""
    if target.startswith("/") or target.partition("/")[0] == "..":
        raise UnreadableError(path, "is a link to a path outside the project")
    # Kubernetes keeps a ConfigMap's files in directories whose names start with two dots.
    if any(part != "." and part[:1] == "." and part[:2] != ".." for part in target.split("/")):
        raise UnreadableError(path, "is a link to a dot file")


class DiskTree:
    """A directory on disk. Resolved symlinks are cached, so create a new instance for each scan."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.join(os.path.realpath(root), "")
        self._real_directories: dict[str, str] = {}

    def list_files(self, directory: str) -> list[str]:
        return sorted(self._walk(directory, ()))

    def _walk(self, directory: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        real_path = self._resolve_directory(directory)
        if real_path in ancestors:
            return
        self._check_link(directory, real_path)
        try:
            entries = [entry for entry in os.scandir(real_path) if not is_hidden(entry.name)]
        except FileNotFoundError, NotADirectoryError:
            return
        except OSError as error:
            raise UnreadableError(directory, f"cannot be read: {error.strerror}") from error
        for entry in entries:
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                yield from self._walk(f"{directory}/{entry.name}", (*ancestors, real_path))
            else:
                yield f"{directory}/{entry.name}"

    def read(self, path: str, limit: int) -> bytes | None:
        directory, _, name = path.rpartition("/")
        real_path = f"{self._resolve_directory(directory)}/{name}"
        if os.path.islink(real_path):
            real_path = os.path.realpath(real_path)
        self._check_link(path, real_path)
        if not os.path.isfile(real_path):
            return None
        try:
            with open(real_path, "rb", buffering=0) as file:
                return file.read(min(os.fstat(file.fileno()).st_size, limit) + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UnreadableError(path, f"cannot be read: {error.strerror}") from error

    def get_status(self, path: str) -> FileStatus:
        real_path = os.path.realpath(self._root + path)
        file_type: FileType
        try:
            is_directory = S_ISDIR(os.stat(real_path).st_mode)
            file_type = "directory" if is_directory else "executable" if os.access(real_path, os.X_OK) else "file"
        except FileNotFoundError, NotADirectoryError:
            file_type = "missing" if f"{real_path}/".startswith(self._root) else "unknown"
        except OSError:
            file_type = "unknown"
        return FileStatus(file_type, find_submodule(real_path.removeprefix(self._root), self._submodules))

    def list_submodules(self) -> list[str]:
        return self._submodules

    @cached_property
    def _submodules(self) -> list[str]:
        """The paths under the root that .gitmodules lists. git may not be installed, so it is not run."""
        root = Path(self._root)
        repository = next((each for each in (root, *root.parents) if os.path.exists(each / ".git")), None)
        try:
            text = os.fsdecode((repository / ".gitmodules").read_bytes()) if repository else ""
        except OSError:
            return []
        paths = (f"{repository}/{path}" for path in re.findall(_SUBMODULE_PATH, text))
        return [path.removeprefix(self._root) for path in paths if path.startswith(self._root)]

    def _resolve_directory(self, directory: str) -> str:
        if directory not in self._real_directories:
            self._real_directories[directory] = os.path.realpath(self._root + directory)
        return self._real_directories[directory]

    def _check_link(self, path: str, real_path: str) -> None:
        if real_path != self._root + path:
            target = os.path.relpath(real_path, self._root).replace(os.sep, "/")
            if target != path:  # on Windows, `real` also differs by its separators
                check_link_target(path, target)


class MemoryTree:
    """In-memory files, overlaid on `base` if it is given. None marks a deleted file."""

    def __init__(self, contents: Mapping[str, bytes | None], base: Tree | None = None) -> None:
        self._contents = contents
        self._base = base

    def list_files(self, directory: str) -> list[str]:
        own = (p for p in self._contents if p.startswith(f"{directory}/") and not any(map(is_hidden, p.split("/"))))
        paths = {*(self._base.list_files(directory) if self._base else ()), *own}
        return sorted(path for path in paths if self._contents.get(path, b"") is not None)

    def read(self, path: str, limit: int) -> bytes | None:
        if path in self._contents or self._base is None:
            return self._contents.get(path)
        return self._base.read(path, limit)

    def get_status(self, path: str) -> FileStatus:
        status = self._base.get_status(path) if self._base else FileStatus("unknown")
        if path in self._contents and self._contents[path] is None:
            return FileStatus("missing")
        # An unsaved buffer has no file mode.
        return FileStatus("unknown") if path in self._contents and status.file_type == "missing" else status

    def list_submodules(self) -> list[str]:
        return self._base.list_submodules() if self._base else []


class Snapshot:
    """Caches every lookup in a tree, errors included, to detect later whether any result has changed."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._results: dict[tuple[Any, ...], Any] = {}  # by method name and arguments

    @property
    def contents(self) -> dict[str, bytes | UnreadableError | None]:
        """The content of each path that was read, and None for a path that was only passed to `stat`."""
        results = self._results.copy()  # another thread may be adding lookups
        statted: dict[str, Any] = {call[1]: None for call in results if call[0] == Tree.get_status.__name__}
        return statted | {call[1]: result for call, result in results.items() if call[0] == Tree.read.__name__}

    def list_files(self, directory: str) -> list[str]:
        return self._lookup(self._tree.list_files, directory)

    def read(self, path: str, limit: int) -> bytes | None:
        return self._lookup(self._tree.read, path, limit)

    def get_status(self, path: str) -> FileStatus:
        return self._lookup(self._tree.get_status, path)

    def list_submodules(self) -> list[str]:
        return self._lookup(self._tree.list_submodules)

    def _lookup[T](self, method: Callable[..., T], *arguments: str | int) -> T:
        call = (method.__name__, *arguments)
        if call not in self._results:
            self._results[call] = _call_tree(self._tree, method.__name__, *arguments)
        result: T = self._results[call]
        if isinstance(result, UnreadableError):
            raise result.with_traceback(None)
        return result

    def matches(self, tree: Tree) -> bool:
        """Return whether `tree` gives the same result for every cached lookup."""
        return all(_is_same_result(_call_tree(tree, *call), result) for call, result in self._results.copy().items())


def _call_tree(tree: Tree, method_name: str, *arguments: str | int) -> object:
    try:
        return getattr(tree, method_name)(*arguments)
    except UnreadableError as error:
        return error


def _is_same_result(first: object, second: object) -> bool:
    return first == second or (isinstance(first, UnreadableError) and str(first) == str(second))

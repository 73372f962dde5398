"""The repository's files in the base commit and in the working tree, compared by git mode and object id."""

import os
import posixpath
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from flowops.diff.describe import format_change
from flowops.source.git import GitError, run_git

LINK_MODE, SUBMODULE_MODE = "120000", "160000"
MAX_SCANNED_BYTES = 16 * 2**20


class FileEntry(NamedTuple):
    """A file's git mode and object id."""

    mode: str
    object_id: str | None  # None for a modified or untracked file, which is hashed on demand


class RepositoryFiles:
    """A lazy `FileListing`. Paths are relative to `top_directory`; `prefix` is the project's, with a trailing slash."""

    def __init__(self, top_directory: Path, prefix: str, base_commit: str, base_prefix: str) -> None:
        self.top_directory, self.prefix = top_directory.resolve(), prefix
        self._base_commit, self._base_prefix = base_commit, base_prefix

    def _run_git(self, *arguments: str) -> list[str]:
        return os.fsdecode(run_git(*arguments, cwd=self.top_directory)).removesuffix("\0").split("\0")

    @cached_property
    def old(self) -> dict[str, FileEntry]:
        """The base's files, with those of a moved project under its new prefix."""
        entries, moved_entries = {}, {}
        for line in filter(None, self._run_git("ls-tree", "-r", "-z", self._base_commit)):
            mode, _, object_id, path = line.replace("\t", " ", 1).split(" ", 3)
            entries[path] = FileEntry(mode, object_id)
            if self.prefix != self._base_prefix and path.startswith(self._base_prefix) and path not in self.new:
                moved_entries[self.prefix + path.removeprefix(self._base_prefix)] = entries.pop(path)
        return entries | moved_entries

    @cached_property
    def new(self) -> dict[str, FileEntry]:
        """The working tree's files, except ignored ones."""
        entries = {}
        for line in filter(None, self._run_git("ls-files", "-z", "--stage")):
            mode, object_id, _, path = line.replace("\t", " ", 1).split(" ", 3)
            entries[path] = FileEntry(mode, object_id)
        for path in filter(None, self._run_git("ls-files", "-z", "--modified", "--others", "--exclude-standard")):
            entries.pop(path, None)
            with suppress(FileNotFoundError, NotADirectoryError):
                entries[path.rstrip("/")] = FileEntry(_to_git_mode((self.top_directory / path).lstat().st_mode), None)
        return entries

    @cached_property
    def paths(self) -> dict[str, FileEntry]:
        return self.old | self.new

    def find_file(self, path: str) -> str | None:
        ancestor = path
        while ancestor.strip("/") and ancestor not in self.paths:
            ancestor = posixpath.dirname(ancestor)
        entry = self.paths.get(ancestor)
        return ancestor if entry and (ancestor == path or entry.mode in (LINK_MODE, SUBMODULE_MODE)) else None

    def is_data(self, path: str) -> bool:
        return False  # a data file in the repository changes only by a commit, which deserves review

    def read_content(self, path: str) -> bytes:
        """Read the start of a working-tree file, never through a symlink. Only the paths found in it are reported."""
        location = self.top_directory / path
        with suppress(OSError):
            if location.resolve() == location and location.is_file():
                with location.open("rb") as file:
                    return file.read(MAX_SCANNED_BYTES)
        return b""

    def read_link(self, path: str) -> str:
        """Return the target of a working-tree symlink, or "" if `path` is not one."""
        with suppress(OSError):
            return os.readlink(self.top_directory / path)
        return ""

    def describe_change(self, path: str) -> str | None:
        """Describe how one file differs from the base, if it does."""
        old, new = self.old.get(path), self.new.get(path)
        if old == new:
            return None
        if old is None or new is None:
            return "was added" if old is None else "was removed"
        if old.mode == new.mode == LINK_MODE:
            before, after = self._run_git("cat-file", "blob", str(old.object_id))[0], self.read_link(path)
            return None if before == after else f"changed its link target {format_change(before, after)}"
        changes = [f"its mode {format_change(old.mode, new.mode)}"] if old.mode != new.mode else []
        if old.object_id != (new.object_id or self._hash_file(path, new.mode)):
            changes.append("its content")
        return f"changed {' and '.join(changes)}" if changes else None

    def _hash_file(self, path: str, mode: str) -> str | None:
        if mode not in (LINK_MODE, SUBMODULE_MODE):
            with suppress(GitError):  # an unreadable file counts as changed
                return self._run_git("hash-object", "--", path)[0].strip()
        return None


def _to_git_mode(file_mode: int) -> str:
    if stat.S_ISREG(file_mode):
        return "100755" if file_mode & stat.S_IXUSR else "100644"
    return LINK_MODE if stat.S_ISLNK(file_mode) else SUBMODULE_MODE

"""Running git, and reading a project's files from a commit without a checkout."""

import os
import posixpath
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from flowops.errors import FlowopsError
from flowops.source.layout import is_hidden
from flowops.source.tree import FileStatus, FileType, check_link_target, find_submodule

# A git hook exports these, and they would point every command at the hook's repository.
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}
_URL_CREDENTIALS = re.compile(r"://(?:(.*)@)?[^?]*(?:\?(.*))?", re.DOTALL)
_SYMLINK_MODE = "120000"
_MAX_SYMLINKS = 40  # as on Linux
_BATCH_BYTES = 32 * 2**20


class GitError(FlowopsError):
    """git is missing, failed or timed out. The message contains no credentials."""


def run_git(
    *args: str,
    cwd: Path | None = None,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
    stop_event: threading.Event | None = None,
) -> bytes:
    """Run git without prompts and return its stdout. `stop` interrupts a command that takes no `stdin`."""
    inherited = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    try:
        # In a new session, ssh has no terminal to prompt on, and git's helpers can be killed with it.
        process = subprocess.Popen(
            ["git", *args],
            cwd=cwd,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}: {error.filename}") from error
    deadline = time.monotonic() + timeout
    with process:
        try:
            while time.monotonic() < deadline and not (stop_event and stop_event.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    output, stderr = process.communicate(stdin, 0.1 if stop_event else timeout)
                    if process.returncode == 0:
                        return output
                    message = " ".join(stderr.decode(errors="replace").split()) or f"exit {process.returncode}"
                    raise GitError(mask_credentials(f"git: {message}", args))
            raise GitError(f"git did not finish in {timeout:g} s")
        finally:
            if sys.platform == "win32":
                process.kill()
            elif process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def mask_credentials(text: str, urls: Iterable[str]) -> str:
    """Mask the credentials of `urls` in `text`, and their parts: git splits a password at a bare `@` or `/`."""
    for match in filter(None, map(_URL_CREDENTIALS.search, urls)):
        for secret in filter(None, match.groups()):
            text = text.replace(f"{secret}@", "***@").replace(f"?{secret}", "?***")
            parts = {form for part in re.split("[:@/&=]", secret) for form in (part, unquote(part)) if len(form) > 3}
            for part in sorted(parts, key=len, reverse=True):
                text = text.replace(part, "***")
    return text


class GitBlob(NamedTuple):
    """A file's entry in a git tree."""

    mode: str
    id: str
    size: int


class GitTree:
    """The files of a commit under `prefix`, a path from the root of the repository that contains `repo`."""

    def __init__(self, repo: Path, commit: str, prefix: str = "", *, is_served: bool = False) -> None:
        self._is_served = is_served
        self._repo = repo
        self._prefix = prefix.strip("/")
        self._contents: dict[str, bytes] = {}
        self._directories: dict[str, set[str]] = {}
        self._submodules: list[str] = []
        self.blobs: dict[str, GitBlob] = {}
        path_prefix = f"{self._prefix}/" if self._prefix else ""
        ls_tree_args = ("--literal-pathspecs", "ls-tree", "-r", "-z", "--long", "--full-tree", "--end-of-options")
        for line in os.fsdecode(run_git(*ls_tree_args, commit, path_prefix or ".", cwd=repo)).split("\0")[:-1]:
            metadata, _, path = line.partition("\t")
            mode, kind, object_id, size = metadata.split()
            if kind == "commit":
                self._submodules.append(path.removeprefix(path_prefix))
            elif kind == "blob":
                self._add_blob(path.removeprefix(path_prefix), GitBlob(mode, object_id, int(size)))
        self._read_blobs(blob for blob in self.blobs.values() if blob.mode == _SYMLINK_MODE)

    def _add_blob(self, path: str, blob: GitBlob) -> None:
        self.blobs[path] = blob
        while path:
            path, _, name = path.rpartition("/")
            self._directories.setdefault(path, set()).add(name)

    def get_status(self, path: str) -> FileStatus:
        real = self._resolve(path)
        file_type: FileType = "unknown" if real == "../" else "directory" if real in self._directories else "missing"
        if blob := self.blobs.get(real):
            file_type = "executable" if blob.mode == "100755" else "file"
        return FileStatus(file_type, find_submodule(real, self._submodules), self._is_served)

    def list_submodules(self) -> list[str]:
        return self._submodules

    def list_files(self, directory: str) -> list[str]:
        return sorted(self._walk(directory, ()))

    def _walk(self, directory: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        real = self._resolve(directory)
        if real in ancestors:
            return
        if real != directory:
            check_link_target(directory, real)
        for name in self._directories.get(real, ()):
            path = f"{directory}/{name}"
            if is_hidden(name):
                continue
            target = self._resolve(path)
            # A target outside the commit cannot be inspected, so a symlink with no suffix counts as a directory.
            if target in self._directories or (target == "../" and "." not in name):
                yield from self._walk(path, (*ancestors, real))
            else:
                yield path

    def read(self, path: str, limit: int) -> bytes | None:
        real = self._resolve(path)
        if real != path:
            check_link_target(path, real)
        blob = self.blobs.get(real)
        if blob is None or blob.mode == _SYMLINK_MODE:
            return None
        if blob.size > limit:
            return b" " * (limit + 1)  # the caller rejects it for its size, so do not unpack it
        if blob.id not in self._contents:
            self._read_blobs([blob, *self._iter_related_blobs(real, limit)])
        return self._contents[blob.id]

    def _iter_related_blobs(self, path: str, limit: int) -> Iterator[GitBlob]:
        """Yield the blobs likely to be read next: those with the same suffix and top-level directory."""
        top_level, suffix, remaining_bytes = path[: path.find("/") + 1], posixpath.splitext(path)[1], _BATCH_BYTES
        for other, blob in self.blobs.items():
            is_related = other.endswith(suffix) and (other.startswith(top_level) if top_level else "/" not in other)
            if is_related and blob.size <= min(limit, remaining_bytes) and blob.id not in self._contents:
                remaining_bytes -= blob.size
                yield blob

    def _read_blobs(self, blobs: Iterable[GitBlob]) -> None:
        sizes = {blob.id: blob.size for blob in blobs}
        if not sizes:
            return
        output = run_git("cat-file", "--batch", "--buffer", cwd=self._repo, stdin="\n".join([*sizes, ""]).encode())
        offset = 0
        for object_id, size in sizes.items():
            header = f"{object_id} blob {size}\n".encode()
            if not output.startswith(header, offset):
                raise GitError(f"the git object {object_id} is missing from {self._repo}")
            offset += len(header)
            self._contents[object_id] = output[offset : offset + size]
            offset += size + 1

    def _resolve(self, path: str) -> str:
        """Resolve symlinks as `realpath` would in a checkout. A path outside the project becomes `../`."""
        blob = self.blobs.get(path)
        if blob and blob.mode != _SYMLINK_MODE:
            return path
        base = self._prefix.split("/") if self._prefix else []
        resolved, remaining, link_count = list(base), path.split("/"), 0
        while remaining:
            part = remaining.pop(0)
            if part == "..":
                if not resolved:
                    return "../"
                resolved.pop()
            elif part not in ("", "."):
                blob = (
                    self.blobs.get("/".join([*resolved[len(base) :], part])) if resolved[: len(base)] == base else None
                )
                if blob and blob.mode == _SYMLINK_MODE and (link_count := link_count + 1) <= _MAX_SYMLINKS:
                    target = os.fsdecode(self._contents[blob.id])
                    if target.startswith("/"):
                        return "../"
                    remaining[:0] = target.split("/")
                else:
                    resolved.append(part)
        return "/".join(resolved[len(base) :]) if resolved[: len(base)] == base else "../"

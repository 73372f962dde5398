"""The bundle source for a git remote."""

import asyncio
import posixpath
import shutil
import threading
import time
from collections.abc import AsyncGenerator, Collection
from contextlib import suppress
from pathlib import Path

from flowops._utils.json import compute_digest
from flowops.analysis.workspace import Workspace
from flowops.lint.registry import RULES
from flowops.server.reload.base import BundleLoadError, BundleSource, LoadedBundle, ServedNames
from flowops.server.reload.compilation import compile_tree
from flowops.source.git import GitError, GitTree, mask_credentials, run_git
from flowops.source.layout import FLOWS, LOCK, PINS, SETTINGS, YAML_SUFFIXES

_FETCHED_REF = "refs/flowops/fetched"
# A reflog would keep old commits, and automatic maintenance would outlive the git command.
_GIT_SETTINGS = ("core.logAllRefUpdates=false", "gc.auto=0", "maintenance.auto=false", "core.autocrlf=false")
_GIT_CONFIG_ARGS = [argument for setting in _GIT_SETTINGS for argument in ("-c", setting)]


class GitSource(BundleSource):
    """Compiles one commit at a time, and keeps its checkout on disk while calls use it."""

    def __init__(self, url: str, ref: str, prefix: str, poll_interval: float, temp_directory: Path) -> None:
        super().__init__()
        self._url = url
        self._ref = ref
        self._prefix = posixpath.normpath(f"/{prefix}").strip("/")
        self._poll_interval = poll_interval
        self._workspace = Workspace(RULES)
        self._lock = threading.Lock()
        self._repo = temp_directory / "repo"
        self._has_old_commits = False
        self._checkouts: dict[Path, str] = {}  # the commit in each checkout
        self._cached: tuple[str, LoadedBundle | BundleLoadError] | None = None

    def load(self, served_names: ServedNames | None = None) -> LoadedBundle:
        with self._lock:
            commit = self._fetch()
            if self._cached is None or self._cached[0] != commit:
                self._has_old_commits = self._cached is not None
                self._cached = commit, self._compile(commit, served_names)
            if isinstance(outcome := self._cached[1], BundleLoadError):
                raise outcome.with_traceback(None)
            if outcome.root not in self._checkouts:
                try:
                    self._check_out(outcome.root, commit)
                except GitError:
                    self._remove_checkout(outcome.root)
                    self._remove_repository()
                    raise
            return outcome

    def _run_git(self, *args: str, env: dict[str, str] | None = None) -> bytes:
        return run_git(*_GIT_CONFIG_ARGS, f"--git-dir={self._repo}", *args, env=env, stop_event=self.stop_event)

    def _fetch(self) -> str:
        files_before = set(self._repo.rglob("*"))
        try:
            if not files_before:
                run_git("init", "--quiet", "--bare", "--template=", str(self._repo))
            self._run_git("fetch", "--quiet", "--no-tags", "--depth=1", "--", self._url, f"+{self._ref}:{_FETCHED_REF}")
        except GitError as error:
            # Partial packs would keep a full disk full, and stale locks would fail every later fetch.
            if set(self._repo.rglob("*")) != files_before:
                self._remove_repository()
            remote = mask_credentials(self._url, [self._url])
            raise GitError(f"cannot fetch `{self._ref}` from {remote}: {error}") from None
        return self._run_git("rev-parse", "--verify", f"{_FETCHED_REF}^{{commit}}").decode().strip()

    def _compile(self, commit: str, served_names: ServedNames | None) -> LoadedBundle | BundleLoadError:
        tree = GitTree(self._repo, commit, self._prefix, is_served=True)
        name = f"commit {commit[:12]}"
        if SETTINGS not in tree.blobs and not any(path.partition("/")[0] == FLOWS for path in tree.blobs):
            location = f"in {self._prefix}/" if self._prefix else "at its root; name a directory with --git-folder"
            return BundleLoadError(f"{name} has no {SETTINGS} or {FLOWS}/ {location}")
        try:
            bundle = compile_tree(self._workspace, tree, served_names, locked=True, name=name)
        except BundleLoadError as error:
            return error
        # Commits that differ only in compiled files share a checkout, so its upstream servers keep running.
        # Any other file may be a program or its data: calls in flight keep the old one, and new calls get the new.
        runtime_files = [(path, blob) for path, blob in tree.blobs.items() if not _is_compiled(path)]
        return LoadedBundle(bundle, self._repo.with_name(compute_digest(runtime_files)[:16]), commit)

    def _check_out(self, root: Path, commit: str) -> None:
        try:
            root.mkdir(exist_ok=True)
        except OSError as error:
            raise GitError(f"cannot create {root}: {error.strerror}") from error
        Path(f"{root}.index.lock").unlink(missing_ok=True)  # left by a checkout that was killed
        checkout = (f"--work-tree={root}", "read-tree", "--reset", "-u", f"{commit}:{self._prefix}")
        self._run_git(*checkout, env={"GIT_INDEX_FILE": f"{root}.index", "GIT_LFS_SKIP_SMUDGE": "1"})
        self._checkouts[root] = commit

    async def watch(self) -> AsyncGenerator[None]:
        while True:
            # Aligned to the wall clock, so that all replicas fetch a commit at the same time.
            await asyncio.sleep(self._poll_interval - time.time() % self._poll_interval)
            yield

    def clean_up(self, serving: LoadedBundle, roots_in_use: Collection[Path]) -> None:
        with self._lock:
            for root in self._checkouts.keys() - {serving.root, *roots_in_use}:
                self._remove_checkout(root)
            if self._cached and self._cached[0] == serving.commit != self._checkouts[serving.root]:
                # Only compiled files differ, and no call reads those, so a failure can wait for the next poll.
                with suppress(GitError):
                    self._check_out(serving.root, self._cached[0])
            if self._has_old_commits:
                self._has_old_commits = False
                try:
                    self._run_git("repack", "-a", "-d", "-n", "-q", "--no-write-bitmap-index")
                    self._run_git("prune", "--expire=now")
                except GitError:
                    self._remove_repository()

    def _remove_checkout(self, root: Path) -> None:
        self._checkouts.pop(root, None)
        shutil.rmtree(root, ignore_errors=True)
        for index_file in root.parent.glob(f"{root.name}.index*"):
            index_file.unlink()

    def _remove_repository(self) -> None:
        """Delete the object cache, which the next fetch recreates. The checkouts do not depend on it."""
        shutil.rmtree(self._repo, ignore_errors=True)

    def close(self) -> None:
        super().close()
        with self._lock:  # waits until git has been killed
            self._remove_repository()


def _is_compiled(path: str) -> bool:
    is_flow_or_test = path.startswith(f"{FLOWS}/") and path.endswith(YAML_SUFFIXES)
    return is_flow_or_test or path in (SETTINGS, LOCK) or path.startswith(f"{PINS}/")

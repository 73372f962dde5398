"""The bundle source for a project directory."""

import os
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

from flowops.analysis.workspace import Workspace
from flowops.errors import FlowopsError
from flowops.lint.registry import RULES
from flowops.server.reload.base import BundleLoadError, BundleSource, LoadedBundle, ServedNames
from flowops.server.reload.compilation import compile_tree
from flowops.source.layout import find_root
from flowops.source.tree import DiskTree, Snapshot
lazy from flowops.source.watch import watch_project

_SCAN_INTERVAL = 0.02
_PARTIAL_SAVE_DELAY = 0.6
# `git commit -a` holds index.lock while its editor is open, and a crash leaves the file behind.
_MAX_GIT_LOCK_AGE = 30.0


class _DirectoryScan(Snapshot):
    """The files read from a directory at one time."""

    def __init__(self, root: Path) -> None:
        self.start_time = time.monotonic()
        self.real_root = os.path.realpath(root)
        super().__init__(DiskTree(Path(self.real_root)))

    def matches_scan(self, later: _DirectoryScan) -> bool:
        return self.real_root == later.real_root and self.matches(later)

    def may_be_partial_save(self, earlier: _DirectoryScan) -> bool:
        """Return whether a file was removed or truncated since `earlier`, as when an editor is saving it."""
        contents = self.contents
        for path, old in earlier.contents.items():
            new = contents.get(path) or b""
            if isinstance(old, bytes) and isinstance(new, bytes) and new != old and old.startswith(new):
                return True
        return False


class DirectorySource(BundleSource):
    """Compiles a directory, and accepts the result only once its files have stopped changing."""

    def __init__(self, root: Path, *, locked: bool, watch: bool, poll: float | None) -> None:
        super().__init__()
        self._root = root
        self._locked = locked
        self._is_watching = watch
        self._poll = poll
        self._workspace = Workspace(RULES)
        self._cached: tuple[_DirectoryScan, LoadedBundle | BundleLoadError] | None = None

    def load(self, served_names: ServedNames | None = None) -> LoadedBundle:
        scan = _DirectoryScan(self._root)
        while self._cached is None or not self._cached[0].matches_scan(scan):
            outcome = self._compile(scan, served_names)
            if self._wait_until_stable(scan, self._choose_debounce_delay(scan, outcome)):
                self._cached = scan, outcome
                break
            if self.stop_event.wait(_SCAN_INTERVAL):
                raise FlowopsError("the server is stopping")
            scan = _DirectoryScan(self._root)
        if isinstance(outcome := self._cached[1], BundleLoadError):
            raise outcome.with_traceback(None)
        return outcome

    def _compile(self, scan: _DirectoryScan, served_names: ServedNames | None) -> LoadedBundle | BundleLoadError:
        try:
            bundle = compile_tree(self._workspace, scan, served_names, locked=self._locked, name=str(self._root))
            find_root(self._root)
        except BundleLoadError as error:
            return error
        except FlowopsError as error:
            return BundleLoadError(str(error))
        # The resolved path, so that a call in flight keeps its files when a symlinked root is retargeted.
        return LoadedBundle(bundle, Path(scan.real_root))

    def _choose_debounce_delay(self, scan: _DirectoryScan, outcome: LoadedBundle | BundleLoadError) -> float:
        if self._cached is None:
            return 0
        may_be_partial = isinstance(outcome, BundleLoadError) or scan.may_be_partial_save(self._cached[0])
        return _PARTIAL_SAVE_DELAY if may_be_partial else _SCAN_INTERVAL

    def _wait_until_stable(self, scan: _DirectoryScan, seconds: float) -> bool:
        """Return whether rescans match `scan` until it is `seconds` old and no git checkout is running."""
        while True:
            # Check the lock first: a checkout that ends after that check shows in the scan.
            is_git_busy = self._is_watching and _is_git_index_locked(Path(scan.real_root))
            is_stable = time.monotonic() - scan.start_time >= seconds and not is_git_busy
            if not scan.matches_scan(_DirectoryScan(self._root)):
                return False
            if is_stable:
                return True
            if self.stop_event.wait(_SCAN_INTERVAL):
                return False

    def watch(self) -> AsyncGenerator[None]:
        return watch_project(
            self._root, poll=self._poll, extra=lambda: list(self._cached[0].contents) if self._cached else []
        )


def _is_git_index_locked(root: Path) -> bool:
    """Check for a recent index.lock without running git, which may be missing or reject the directory's owner."""
    for directory in (root, *root.parents):
        if os.path.exists(git_dir := directory / ".git"):
            with suppress(OSError):
                if git_dir.is_file():  # in a linked work tree or a submodule
                    git_dir = directory / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
                return abs(time.time() - (git_dir / "index.lock").stat().st_mtime) < _MAX_GIT_LOCK_AGE
            break
    return False

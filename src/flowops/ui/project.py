"""The latest analysis of the working tree, and notification of changes to it."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.workspace import Workspace
from flowops.api import Project
from flowops.bundle.format import Bundle
from flowops.diagnostics import Finding
from flowops.lint.registry import RULES
from flowops.source.layout import is_flow
from flowops.source.tree import DiskTree, MemoryTree, Snapshot, Tree
from flowops.source.watch import watch_project
from flowops.ui.errors import ApiError


class ProjectState(Project):
    """The project as of one snapshot of its files."""

    def __init__(self, root: Path, workspace: Workspace) -> None:
        self.snapshot = Snapshot(DiskTree(root))
        self.revision = uuid4().hex
        super().__init__(root, self.snapshot, workspace)

    @cached_property
    def lock_is_stale(self) -> bool:
        return not self.analysis.has_errors and not self.is_lock_current

    @cached_property
    def findings_by_file(self) -> dict[str, list[Finding]]:
        grouped: dict[str, list[Finding]] = {}
        for finding in self.analysis.findings:
            grouped.setdefault(finding.file, []).append(finding)
        return grouped

    def get_flow(self, flow_id: str) -> CheckedFlow:
        if flow_id not in self.analysis.flows:
            raise ApiError("missing", f"There is no flow “{flow_id}” in this project.")
        return self.analysis.flows[flow_id]


class CanvasProject:
    """Rescans the working tree and serializes operations on it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._workspace = Workspace(RULES)
        self._lock = asyncio.Lock()
        self._changed = asyncio.Event()
        self._is_closing = False
        self.state = ProjectState(root, self._workspace)

    def analyze(self, tree: Tree) -> Project:
        """Analyze `tree`. Call only inside `run_exclusive`: the workspace is not thread-safe."""
        return Project(self.root, tree, self._workspace)

    async def run_exclusive[Result](self, operation: Callable[[ProjectState], Result]) -> Result:
        """Rescan the files, then run `operation` in a thread while holding the lock."""
        # Shielded, since a thread cannot be cancelled: the lock must be held until it has ended.
        return await asyncio.shield(self._run_locked(operation))

    async def refresh(self) -> None:
        await self.run_exclusive(lambda state: state.lock_is_stale)

    async def watch_files(self) -> None:
        async with aclosing(watch_project(self.root, extra=lambda: self.state.snapshot.contents)) as changes:
            async for _ in changes:
                await self.refresh()

    async def wait_for_change(self, revision: str) -> ProjectState:
        """Return the state once its revision differs from `revision`, or on shutdown."""
        while self.state.revision == revision and not self._is_closing:
            await self._changed.wait()
        return self.state

    def release_waiters(self) -> None:
        self._is_closing = True
        self._changed.set()

    def build_runnable(self, state: ProjectState, flow_id: str | None) -> Bundle:
        """Build a bundle that omits flows with errors and their callers, so that the others can still run."""
        if not state.analysis.has_errors:
            return state.bundle
        target_file = state.get_flow(flow_id).document.path if flow_id is not None else None
        project: Project = state
        excluded: set[str] = set()
        while errors := project.analysis.errors:
            files = {error.file for error in errors}
            if target_file in files or files & excluded or not all(map(is_flow, files)):
                own = [error for error in state.analysis.errors if error.file == target_file or not is_flow(error.file)]
                raise ApiError("errors", "Fix these errors to run the flow.", own or state.analysis.errors)
            excluded |= files
            project = self.analyze(MemoryTree(dict.fromkeys(excluded), state.snapshot))
        return project.bundle

    async def _run_locked[Result](self, operation: Callable[[ProjectState], Result]) -> Result:
        async with self._lock:
            if not await asyncio.to_thread(self.state.snapshot.matches, DiskTree(self.root)):
                self.state = await asyncio.to_thread(ProjectState, self.root, self._workspace)
                changed, self._changed = self._changed, asyncio.Event()
                changed.set()
            return await asyncio.to_thread(operation, self.state)

"""The Python API: the operations on a project, which the commands and servers call too."""

import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Self
lazy import asyncio
lazy from copy import deepcopy

from flowops._utils.json import JsonObject
from flowops._utils.suggestions import make_unknown_name_error
from flowops.analysis.workspace import Workspace
from flowops.bundle.lockfile import Tool, TriggerKey
from flowops.diagnostics import Finding
from flowops.errors import FlowopsError, LintError
from flowops.lint.registry import RULES
from flowops.source import layout
from flowops.source.tree import DiskTree, Tree
from flowops.steps.runtime import Answer, Question
lazy from flowops.bundle.format import Bundle
lazy from flowops.compiler.build import build_bundle, is_lock_current, write_lock
lazy from flowops.diff.base import load_base
lazy from flowops.diff.changes import Change
lazy from flowops.diff.compare import ProjectDiff
lazy from flowops.diff.revision import Revision
lazy from flowops.engine.call_types import CallOptions
lazy from flowops.engine.manager import EngineManager
lazy from flowops.flowtests.cases import lint_test_files
lazy from flowops.source.atomic import write_atomically, write_in_project

type AskCallback = Callable[[str, JsonObject], Awaitable[JsonObject | None]]


def load_project(path: str | os.PathLike[str] | None = None) -> Project:
    """Read and analyze the project whose root is `path`. Default: search upward from the working directory."""
    with _wrap_path_errors():
        return Project(layout.find_root(None if path is None else Path(path)))


@contextmanager
def _wrap_path_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # the latter for an invalid path
        raise FlowopsError(str(error)) from error


class Project:
    """A project's flows and settings as they were when loaded. Only the documented methods are public."""

    def __init__(
        self,
        root: Path,
        tree: Tree | None = None,
        workspace: Workspace | None = None,
        served_names: Mapping[str, TriggerKey] | None = None,
    ) -> None:
        self.root = root
        self.tree = tree or DiskTree(root)
        self._workspace = workspace or Workspace(RULES)
        self.analysis = self._workspace.analyze(self.tree, served_names)
        self._managers: dict[asyncio.AbstractEventLoop, EngineManager] = {}

    def lint(self) -> list[Finding]:
        """Return the errors and warnings in the flows, their tests and the settings, by file and position."""
        if not self.analysis.test_files:
            return list(self.analysis.findings)
        findings = [*self.analysis.findings, *self.lint_tests(self.tree)]
        return sorted(findings, key=lambda finding: (finding.file, finding.line, finding.column))

    def compile(self, output: str | os.PathLike[str] | None = None) -> bool:
        """Write the lock, and the bundle to `output` or its default path. Return whether the lock changed."""
        sources = (layout.LOCK, layout.SETTINGS, layout.FLOWS, layout.SCHEMAS)
        with _wrap_path_errors():
            if output is None:
                write_in_project(self.root, layout.BUNDLE, self.bundle.to_bytes())
                write_in_project(self.root, Path(layout.BUNDLE).with_name(".gitignore").as_posix(), b"*\n")
            elif any(Path(output).resolve().is_relative_to((self.root / name).resolve()) for name in sources):
                raise FlowopsError(f"{output} is among the project's own files; write the bundle somewhere else")
            else:
                write_atomically(Path(output), self.bundle.to_bytes())
            return self.write_lock()

    def list_tools(self) -> list[JsonObject]:
        """Return the lock entry of each tool and prompt, with its `name`, sorted by name."""
        return [{"name": name, **tool.dump()} for name, tool in self.bundle.tools.items()]

    def diff(self, ref: str) -> list[Change]:
        """Return what the project changes for agents since the commit where its branch left `ref`."""
        return self.compare_with(ref).changes

    async def call_tool(
        self, name: str, arguments: JsonObject | None = None, *, ask: AskCallback | None = None
    ) -> JsonObject:
        """Run a tool and return its MCP `CallToolResult`. `ask(message, schema)` answers `ask` steps; None declines."""

        async def forward_question(question: Question) -> Answer:
            content = await ask(question.message, question.schema) if ask else None
            if not isinstance(content, dict | None):
                raise FlowopsError(f"`ask` must return a dict to accept or None to decline, not {content!r}")
            return Answer(content is not None, content)

        key = self.find_tool(name).key
        shared = self._managers.get(asyncio.get_running_loop())
        async with nullcontext(shared) if shared else aclosing(self.create_engine()) as manager:
            outcome = await manager.call(key, arguments, CallOptions(forward_question if ask else None))
        return deepcopy(outcome.result)  # it may contain a var or a default, which later calls share

    async def __aenter__(self) -> Self:
        """Keep connections and upstream servers open between calls."""
        if (loop := asyncio.get_running_loop()) in self._managers:
            raise FlowopsError("the project is already in an `async with` block")
        self._managers[loop] = self.create_engine()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._managers.pop(asyncio.get_running_loop()).aclose()

    def create_engine(self) -> EngineManager:
        """Create an engine for the bundle. The caller closes it."""
        return EngineManager(self.bundle, self.root)

    @cached_property
    def bundle(self) -> Bundle:
        """The compiled project. Raises LintError."""
        if errors := self.analysis.errors:
            first = errors[0]
            count = f"{len(errors)} error{'s' * (len(errors) != 1)}"
            raise LintError(f"the project has {count}: {first.file}:{first.line}: {first.full_message}", errors)
        return build_bundle(self.analysis)

    @property
    def bundle_or_none(self) -> Bundle | None:
        return None if self.analysis.has_errors else self.bundle

    @cached_property
    def is_lock_current(self) -> bool:
        return is_lock_current(self.analysis, self.bundle)

    def lint_tests(self, tree: Tree) -> list[Finding]:
        """Check the test files in `tree` against the project's flows."""
        return lint_test_files(tree, self.analysis.settings.limits, self.bundle_or_none)

    def write_lock(self) -> bool:
        """Write the lock if it is stale, and return whether it changed."""
        return write_lock(self.root, self.analysis, self.bundle)

    def find_tool(self, name: str) -> Tool:
        """Return the active tool with this name or alias."""
        if name in self.bundle.callable:
            return self.bundle.callable[name]
        if name in self.bundle.tools:
            raise FlowopsError(f"`{name}` is not active: {self.bundle.tools[name].key} has `active: false`.")
        raise make_unknown_name_error("tool", name, list(self.bundle.callable))

    def compare_with(self, ref: str) -> ProjectDiff:
        """Pair the project with its merge base with `ref`, which may have lint errors or not exist."""
        with _wrap_path_errors():
            base = load_base(self.root, ref)
            head = Revision.from_analysis(self.analysis, self.bundle, self.tree)
            if base is None:
                return ProjectDiff(Revision(head.settings, {}, {}, {}), head)
            tree, files = base
            old = Project(self.root, tree, self._workspace)
            return ProjectDiff(Revision.from_analysis(old.analysis, old.bundle_or_none, tree), head, files)

"""The project builder of all tests."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from textwrap import dedent

import yaml
from click.testing import CliRunner

from flowops.analysis.workspace import Workspace
from flowops.cli.main import main
from flowops.compiler.build import build_bundle
from flowops.engine.engine import DEFAULT_OPTIONS
from flowops.engine.manager import EngineManager
from flowops.lint.registry import RULES
from flowops.lint.reports import as_text
from flowops.source.tree import DiskTree
from support.result import CallResult

REPOSITORY = Path(__file__).parents[2]
FLOWOPS = [sys.executable, "-m", "flowops"]


class ProjectBuilder:
    """Writes a project in a temporary directory, and runs commands, calls and git on it."""

    def __init__(self, root):
        self.root = root
        (root / "flows").mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """Write each of `files`: a string is dedented, bytes are written unchanged, and None deletes."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return self

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def read_yaml(self, name):
        return yaml.safe_load(self.read(name))

    def read_locked_tools(self):
        return json.loads(self.read("flowops.lock"))["tools"]

    def read_tree(self):
        """Map the relative path of every entry to its bytes, or to False if it is not a file."""
        return {str(path.relative_to(self.root)): path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def run_cli(self, *arguments, **options):
        """Run a flowops command in this process, and return click's result."""
        return CliRunner().invoke(main, ["-C", str(self.root), *map(str, arguments)], catch_exceptions=False, **options)

    def lint(self):
        """Return the findings of `lint --format json`."""
        return json.loads(self.run_cli("lint", "--format", "json").stdout)

    def build_bundle(self):
        """Assert that the project has no errors, and return its bundle without writing it."""
        analysis = Workspace(RULES).analyze(DiskTree(self.root))
        assert not analysis.has_errors, as_text(analysis.errors)
        return build_bundle(analysis)

    @asynccontextmanager
    async def open_engine(self):
        """Yield an `EngineManager` for the current files."""
        manager = EngineManager(self.build_bundle(), self.root)
        try:
            yield manager
        finally:
            await manager.aclose()

    async def call_async(self, tool, arguments=None, options=DEFAULT_OPTIONS):
        async with self.open_engine() as manager:
            return await call_on_engine(manager, tool, arguments, options)

    def call(self, tool, arguments=None, options=DEFAULT_OPTIONS):
        """Call `tool` on a new engine, and return its `CallResult`."""
        return asyncio.run(self.call_async(tool, arguments, options))

    def run_git(self, *arguments, check=True):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(command, cwd=self.root, check=check, capture_output=True, text=True).stdout.strip()

    def commit(self, files=None):
        """Write `files`, commit the whole working tree, and return the commit hash."""
        self.write(files or {})
        self.run_git("add", "--all")
        self.run_git("commit", "--allow-empty", "--message=Change")
        return self.run_git("rev-parse", "HEAD")


async def call_on_engine(manager, tool, arguments=None, options=DEFAULT_OPTIONS):
    """Call `tool` by name on an open `EngineManager`."""
    return CallResult((await manager.call(manager.bundle.callable[tool].key, arguments, options)).result)

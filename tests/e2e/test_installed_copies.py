"""The distributions of flowops: a wheel, a git URL, pre-commit hooks and workflows."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest
from support.project import REPOSITORY, ProjectBuilder

pytestmark = pytest.mark.timeout(900)
PINNED = os.environ | {"PIP_CONSTRAINT": str(REPOSITORY / "constraints.txt")}


def run(*command, cwd=None, check=True, **options):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **{"env": PINNED} | options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository whose one commit is the working tree."""
    copy = ProjectBuilder(tmp_path_factory.mktemp("clone"))
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=REPOSITORY).stdout.split("\0"):
        if (REPOSITORY / name).is_file():
            (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy.root / name)
    copy.run_git("init")
    copy.run_git("add", "-A")
    copy.run_git("commit", "-m", "All")
    return copy


def build_wheel(clone, directory):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", directory, clone.root)
    return next(directory.glob("*.whl"))


def build_git_url(clone, directory):
    return f"git+{clone.root.as_uri()}"


@pytest.mark.parametrize("source", [build_wheel, build_git_url])
def test_installed_copy_works_without_checkout(clone, tmp_path, source):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--no-compile", source(clone, tmp_path))
    flowops, root = tmp_path / "env/bin/flowops", tmp_path / "my tools"
    run(flowops, "init", root)
    for command in (["lint", "--strict"], ["compile"], ["test"], ["--help"]):
        run(flowops, *command, cwd=root)

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "say_hello", "arguments": {"name": "Ada"}}},
    ]
    with subprocess.Popen([flowops, "serve"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            reply = json.loads(server.stdout.readline()) if "id" in message else None
    assert reply["result"]["content"] == [{"type": "text", "text": "Hello, Ada!"}]

    (package,) = (tmp_path / "env").glob("lib/*/site-packages/flowops")
    sources = clone.root / "src/flowops"
    assert [path for path in sources.rglob("*.*") if not (package / path.relative_to(sources)).exists()] == []

    # Many imports are lazy, so a missing dependency would fail only on first use.
    nodes = [node for path in sources.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    run(tmp_path / "env/bin/python", "-c", f"import {', '.join(sorted(modules))}")


def test_hooks_work_from_another_repository(clone, project, tmp_path):
    hooks = [{"id": "flowops-lint"}, {"id": "flowops-compile"}]
    config = {"repos": [{"repo": str(clone.root), "rev": clone.run_git("rev-parse", "HEAD"), "hooks": hooks}]}
    flow = "triggers: [{name: A}]\nreturns: ['{{ now }}']"
    project.write({".pre-commit-config.yaml": json.dumps(config), "flows/a.yaml": flow}).run_cli("compile")
    project.run_git("init")

    def run_pre_commit():
        project.run_git("add", "-A")
        env = PINNED | {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
        return run(sys.executable, "-m", "pre_commit", "run", cwd=project.root, env=env, check=False)

    assert run_pre_commit().returncode == 0
    project.write({"flows/a.yaml": flow.replace("name: A", "name: B")})
    stale = run_pre_commit()
    assert (stale.returncode, "flowops.lock is stale" in stale.stdout) == (1, True)
    project.write({"flows/a.yaml": flow.replace("now", "nwo")})
    assert "error[unknown-reference]" in run_pre_commit().stdout


def test_repository_and_generated_workflows_are_valid(project):
    project.run_cli("init")
    project.run_git("init")
    (project.root / ".flowops/action").mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", project.root / ".flowops/action")
    for root in (REPOSITORY, project.root):
        run("actionlint", *root.glob(".github/workflows/*.yml"), cwd=root)
        run(sys.executable, "-m", "pre_commit", "validate-config", ".pre-commit-config.yaml", cwd=root)

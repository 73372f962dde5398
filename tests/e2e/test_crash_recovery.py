"""After SIGKILL at any point of a write, each file has either its old or its new content."""

import itertools
import signal
import subprocess
import sys

import psutil
import pytest
from support.project import FLOWOPS
from support.serving import serve_http, wait_until
from support.traffic import build_text_flow, build_upstream_settings, publish

pytestmark = pytest.mark.timeout(400)

# Runs flowops, and kills it just before its Nth operation on a file, counted from its first write in the project.
CRASH_SCRIPT = """
import os, signal, sys
from flowops.cli.main import main

left = int(sys.argv.pop(1))

def count(frame, event, function):
    global left
    if event == "c_call" and function.__name__ in ("write", "flush", "fsync", "replace", "rename", "unlink"):
        if not isinstance(function.__self__, str) and (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

def on_open(event, details):
    if event == "open" and str(details[0]).startswith(os.getcwd()) and details[2] & (os.O_WRONLY | os.O_RDWR):
        sys.setprofile(count)

sys.addaudithook(on_open)
main()
"""


def read_visible_files(root):
    """Map the relative path of each file to its bytes, except for hidden temporary files."""
    files = (path for path in root.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


def kill_at_every_point(project, *command):
    before = read_visible_files(project.root)
    subprocess.run([*FLOWOPS, *command], cwd=project.root, check=True)
    after, states = read_visible_files(project.root), set()
    assert before.keys() == after.keys()
    for point in itertools.count():
        project.write(before)
        status = subprocess.run([sys.executable, "-c", CRASH_SCRIPT, str(point), *command], cwd=project.root).returncode
        left = read_visible_files(project.root)
        assert left.keys() == before.keys()
        assert [path for path in left if left[path] not in (before[path], after[path])] == []
        states.add(frozenset(path for path in left if left[path] != before[path]))
        if status != -signal.SIGKILL or left == after:
            break
    assert frozenset() in states
    assert left == after != before
    subprocess.run([*FLOWOPS, *command], cwd=project.root, check=True)
    assert read_visible_files(project.root) == after


def test_killed_compile_leaves_files_intact(project):
    assert project.write({"flows/say.yaml": build_text_flow("1")}).run_cli("compile").exit_code == 0
    kill_at_every_point(project.write({"flows/new.yaml": build_text_flow("2", "New")}), "compile")


def test_killed_mcp_sync_leaves_files_intact(project):
    assert project.write({"flowops.yaml": build_upstream_settings("old")}).run_cli("mcp", "sync").exit_code == 0
    kill_at_every_point(project.write({"flowops.yaml": build_upstream_settings("new")}), "mcp", "sync")


@pytest.mark.parametrize("source", ["--watch", "--git"])
def test_killed_reload_leaves_files_intact(project, tmp_path_factory, source):
    def build_version(text):
        return {f"flows/{n}.yaml": build_text_flow(text, f"Say {n}") for n in range(300)} | {"data": text}

    scratch = tmp_path_factory.mktemp("scratch")
    arguments = ["--watch"] if source == "--watch" else ["--git", project.root, "--poll", "0.05"]
    publish(project, build_version("1"))
    with serve_http(project.root, *arguments, env={"TMPDIR": str(scratch)}) as server:
        process = psutil.Process(server.process.pid)
        process.suspend()
        publish(project, build_version("2"))
        written = read_visible_files(project.root / "flows"), project.read("flowops.lock")
        idle = process.cpu_times().user
        process.resume()
        wait_until(lambda: process.cpu_times().user > idle + 0.02, "the reload to begin")
        server.stop(signal.SIGKILL)
    assert (read_visible_files(project.root / "flows"), project.read("flowops.lock")) == written
    assert project.run_cli("compile", "--check").exit_code == 0
    with serve_http(project.root, *arguments, env={"TMPDIR": str(scratch)}) as server:
        assert {server.call(f"say_{n}")["content"][0]["text"] for n in (0, 299)} == {"2"}

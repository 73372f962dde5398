"""`lint`, `run` and the `source` package need no POSIX interface. `serve` and child processes say that they do."""

import subprocess

import pytest
from support.serving import TIMEOUT_SECONDS, build_patched_command

from flowops.source.layout import PINS

FLOW = {"flows/greet.yaml": "triggers: [{name: Greet}]\nreturns: [Hello]"}
REMOVE_POSIX = (
    "import os, signal, sys; "
    "sys.modules.update(dict.fromkeys(['fcntl', 'resource', 'termios', 'pwd', 'grp', 'uvloop'])); "
    "del os.killpg, os.O_NOFOLLOW, os.O_NONBLOCK, os.getuid, signal.SIGKILL"
)
# Libraries and the event loop policy are loaded first, since they would look for the modules of Windows.
SIMULATE_WINDOWS = (
    f"import asyncio, aiohttp, click, mcp_types, socket; {REMOVE_POSIX}; "
    "del signal.SIGHUP, os.fork, socket.send_fds, asyncio.SelectorEventLoop.add_signal_handler; "
    "asyncio.new_event_loop().close(); sys.platform = 'win32'"
)
IMPORT_SOURCE_MODULES = (
    "import pkgutil, flowops.source as source; "
    "[__import__(module.name) for module in pkgutil.walk_packages(source.__path__, 'flowops.source.')]"
)


def run_flowops(project, setup, *arguments):
    command = [*build_patched_command(setup), *arguments]
    return subprocess.run(command, cwd=project.root, input="", capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def test_lint_runs_without_posix_interfaces(project):
    project.write(FLOW)
    result = run_flowops(project, f"{REMOVE_POSIX}; {IMPORT_SOURCE_MODULES}", "lint")
    assert result.returncode == 0, result.stderr


def test_serve_on_windows_names_the_requirement(project):
    project.write(FLOW)
    result = run_flowops(project, f"{REMOVE_POSIX}; import flowops.cli.commands.serve; sys.platform = 'win32'", "serve")
    assert result.returncode == 2
    assert "needs a POSIX system" in result.stderr and "Traceback" not in result.stderr


def test_run_on_windows_sends_http_requests(flow, api):
    flow.write("sure: {ask: Sure, when: 'false'}\nit: {http: {method: POST, url: $API/write}}")
    result = run_flowops(flow.project, SIMULATE_WINDOWS, "run", "go")
    assert (result.stdout, api.paths) == ("done\n", ["/write"]), result.stderr


@pytest.mark.parametrize("step", ["command: {argv: [touch, ran]}", "mcp: {server: local, tool: touch}"])
def test_step_that_starts_a_process_fails_unsent_on_windows(flow, project, step):
    flow.write_step(step, settings="servers: {local: {command: touch, args: [ran]}}")
    project.write({f"{PINS}/local.json": '{"version": 1, "tools": {"touch": {"inputSchema": {"type": "object"}}}}'})
    result = run_flowops(project, SIMULATE_WINDOWS, "run", "go")
    assert result.returncode == 1 and "needs a POSIX system" in result.stderr, result.stderr
    assert "Writes" not in result.stderr and not (project.root / "ran").exists()

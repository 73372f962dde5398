"""`command`: arguments stay data, the environment is minimal, and no process is left behind."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support.project import FLOWOPS

pytestmark = pytest.mark.anyio
SHOW_ARGUMENTS = "$PYTHON, -c, 'import sys, json; print(json.dumps(sys.argv[1:]))'"


def test_value_is_one_argument_without_shell_expansion(flow):
    value = "a b; $(echo c) `d` * 'é\"\n{{ 1 }}"
    flow.write_step(
        f"command: {{argv: [{SHOW_ARGUMENTS}, '{{{{ input.x }}}}', 020, 1.10, '']}}", ".stdout", "x: string"
    )
    assert flow.call(x=value).json == [value, "020", "1.10", ""]


@pytest.mark.parametrize(
    ("arguments", "value", "allowed"),
    [
        ("'{{ input.x }}'", "--output=x", False),
        ("'{{ input.x }}'", "-", False),
        ("'{{ input.x }}-output'", "", False),
        ("'-{{ input.x }}'", "-output", False),
        ("'{{ input.x | path }}'", "-a", False),
        ("'{{ input.x }}', '--'", "-a", False),
        ("'{{ vars.dashes }}', '{{ input.x }}'", "-a", False),
        ("'--', '{{ input.x }}'", "-a", True),
        ("'--grep={{ input.x }}'", "-a", True),
        ("'-{{ input.x }}'", "5", True),
        ("'{% if input.x %}--all{% endif %}'", "-a", True),
    ],
)
def test_value_cannot_become_option(flow, arguments, value, allowed):
    flow.write_step(f"command: {{argv: [echo, {arguments}]}}", "", "x: string", "vars: {dashes: '--'}")
    result = flow.call(x=value)
    assert result.json["exit_code"] == 0 if allowed else "only after a literal `--`" in result.error


def test_nul_is_rejected(flow):
    result = flow.write_step("command: {argv: [echo, '{{ input.x }}']}", parameters="x: string").call(x="a\0b")
    assert ("NUL" in result.error, result.writes) == (True, [])


def test_environment_is_minimal_plus_env(flow, monkeypatch):
    monkeypatch.setenv("GIVEN", "given-secret")
    monkeypatch.setenv("KEPT_BACK", "other-secret")
    env = "{TOKEN: '{{ secrets.GIVEN }}', N: '{{ 1 + 1 }}', GONE: '{{ input.x }}'}"
    flow.write_step(
        f"command: {{argv: [env], env: {env}}}", ".stdout", "x: {type: string, optional: true}", "secrets: [GIVEN]"
    )
    variables = dict(line.split("=", 1) for line in flow.call().text.splitlines())
    assert (variables["TOKEN"], variables["N"], variables["PATH"]) == ("[redacted]", "2", os.environ["PATH"])
    assert not variables.keys() & {"GIVEN", "KEPT_BACK", "GONE"}


@pytest.mark.parametrize(("program", "echoes"), [("cat", True), ("'true'", False)])
def test_stdin_larger_than_a_pipe_whether_or_not_it_is_read(flow, program, echoes):
    text = "é\r\n" * 200_000
    flow.write_step(f"command: {{argv: [{program}], stdin: '{{{{ input.x }}}}'}}", parameters="x: string")
    assert flow.call(x=text).json == {"stdout": text if echoes else "", "stderr": "", "exit_code": 0}


def test_command_cannot_read_the_servers_own_stdin(flow, project):
    flow.write_step("command: {argv: [cat]}")
    result = subprocess.run(
        [*FLOWOPS, "run", "go"], cwd=project.root, input="a client's message", capture_output=True, text=True
    )
    assert json.loads(result.stdout)["stdout"] == ""


def test_cwd_cannot_escape_root(flow, project):
    project.write({"repos/a/file": ""})
    flow.write_step("command: {argv: [ls], cwd: 'repos/{{ input.x }}'}", ".stdout", "x: string")
    assert flow.call(x="a").text == "file\n"
    assert "`..`" in flow.call(x="a/../..").error
    assert flow.call(x="b").error == "could not start `ls` in its `cwd`: no such file or directory"


@pytest.mark.parametrize(("cwd", "has_root"), [("{{ input.x }}", True), ("{{ input.x }}$ROOT", False)])
def test_value_cannot_make_cwd_absolute(flow, project, cwd, has_root):
    flow.names["ROOT"] = project.root
    flow.write_step(f"command: {{argv: [ls], cwd: '{cwd}'}}", ".stdout", "x: string")
    assert "start `cwd` with `/`" in flow.call(x=str(project.root) if has_root else "").error


def test_exit_code_is_shown_and_the_output_only_if_shared(flow):
    command = "argv: [sh, -c, 'echo private >&2; exit 3']"
    result = flow.write_step(f"command: {{{command}}}").call()
    assert (result.error, "private" in result.serialized) == ("`sh` exited with code 3", False)
    assert "private" in flow.write_step(f"command: {{{command}}}, share: true").call().error
    output = flow.write_step(f"command: {{{command}, accept_exit: [0, 3]}}").call().json
    assert output == {"stdout": "", "stderr": "private\n", "exit_code": 3}


@pytest.mark.parametrize(
    ("argv", "expected_message", "writes"),
    [
        ("[no-such-program]", "could not start `no-such-program`: no such file or directory", []),
        ("[/dev/null]", "could not start `/dev/null`: permission denied", []),
        ("[sh, -c, 'kill -9 $$']", "`sh` was ended by signal 9", [("it", "failed")]),
        ("['yes']", "the output of `yes` exceeds 16,777,216 bytes (limits.result_bytes)", [("it", "unknown")]),
    ],
)
def test_failure_names_its_cause(flow, argv, expected_message, writes):
    result = flow.write_step(f"command: {{argv: {argv}}}").call()
    assert (result.error[: len(expected_message)], result.writes) == (expected_message, writes)


async def test_concurrent_commands_keep_separate_output(flow):
    async with flow.write_step(
        "command: {argv: [echo, '{{ input.n }}']}", ".stdout", "n: integer"
    ).open_session() as call:
        results = await asyncio.gather(*(call({"n": n}) for n in range(40)))
    assert [result.json for result in results] == list(range(40))


PROCESS_TREE_SCRIPT = """
import os, signal, sys, time, urllib.request
signal.signal(signal.SIGTERM, signal.SIG_IGN)
family = [os.getpid()]
for leave in (lambda: None, os.setpgrp, os.setsid):
    told, tell = os.pipe()
    if os.fork() == 0:
        leave()
        if os.fork() == 0:
            os.write(tell, b"%d" % os.getpid())
            time.sleep(120)
        os._exit(0)
    family.append(int(os.read(told, 20)))
urllib.request.urlopen(sys.argv[1], str(family).encode())
time.sleep(int(sys.argv[2]))
"""


@pytest.fixture
def process_tree(flow, api, project):
    """A command that ignores SIGTERM and leaves orphans: in its group, in another, and in another session."""

    class ProcessTree:
        def write(self, keeps_running, timeout="60s"):
            project.write({"family.py": PROCESS_TREE_SCRIPT})
            return flow.write_step(
                f"command: {{argv: [$PYTHON, family.py, $API/born, {keeps_running}]}}, timeout: {timeout}"
            )

        def record_pids(self, request):
            self.members = [psutil.Process(pid) for pid in request.json]
            return "noted"

        def list_alive(self, wait=0):
            assert len(self.members) == 4
            return psutil.wait_procs(self.members, wait)[1]

    process_tree = ProcessTree()
    api.on("/born", process_tree.record_pids)
    yield process_tree
    for member in process_tree.list_alive():
        with suppress(psutil.Error):
            member.kill()


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")


@on_linux
async def test_timed_out_command_leaves_no_process(process_tree):
    async with process_tree.write(keeps_running=120, timeout="3s").open_session() as call:
        result = await call()
        assert process_tree.list_alive() == []
    assert (result.code, result.writes) == ("TIMEOUT", [("it", "unknown")])


@on_linux
async def test_finished_command_leaves_no_process_and_does_not_wait_for_one(process_tree):
    async with process_tree.write(keeps_running=0).open_session() as call:
        assert (await call()).json["exit_code"] == 0
        assert process_tree.list_alive() == []


@on_linux
def test_killed_server_leaves_no_process(process_tree, project, api):
    process_tree.write(keeps_running=120)
    with subprocess.Popen([*FLOWOPS, "run", "go"], cwd=project.root) as server:
        try:
            api.wait_for("/born")
            helpers = psutil.Process(server.pid).children(recursive=True)
        finally:
            server.send_signal(signal.SIGKILL)
    left = psutil.wait_procs(helpers, 10)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == process_tree.list_alive() == []


async def test_cancelled_read_is_terminated_gracefully(flow, project, api):
    script = """
        import pathlib, signal, sys, time, urllib.request
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(pathlib.Path("cleaned").touch()))
        urllib.request.urlopen(sys.argv[1])
        time.sleep(120)
    """
    project.write({"wait.py": script})
    async with flow.write_step("command: {argv: [$PYTHON, wait.py, $API/up]}, read_only: true").open_session() as call:
        running = asyncio.create_task(call())
        await asyncio.to_thread(api.wait_for, "/up")
        running.cancel()
        await asyncio.wait([running])
        assert (project.root / "cleaned").exists()


async def test_commands_run_after_launcher_dies(flow):
    before = psutil.Process().children()
    async with flow.write_step("command: {argv: [echo, fine]}", ".stdout").open_session() as call:
        await call()
        (launcher,) = set(psutil.Process().children()) - set(before)
        launcher.kill()
        launcher.wait(10)
        assert (await call()).text == "fine\n"
    assert set(psutil.Process().children()) <= set(before)

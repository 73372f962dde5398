"""SIGHUP and a closed terminal do not split a flow between its writes."""

import json
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.project import FLOWOPS
from support.serving import TIMEOUT_SECONDS, build_patched_command, build_rpc, serve_http

TRANSFER = """
    debit: {http: {method: POST, url: $API/debit}}
    credit: {http: {method: POST, url: $API/credit}}
    notify: {http: {method: POST, url: $API/notify}, for_each: '[1]'}
"""
CALL_LINE = json.dumps(build_rpc("modern", "tools/call", {"name": "go"})[0]).encode() + b"\n"
RESET_SIGHUP = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"  # the tests may run under `nohup`
OWN_TERMINAL = f"{RESET_SIGHUP}; import os; os.login_tty(0)"


@pytest.mark.parametrize("arguments", [["run", "go"], ["run", "go", "--trace"], ["serve"]], ids=" ".join)
def test_closed_terminal_does_not_split_a_flow(flow, api, arguments):
    held, root = api.hold("/debit"), flow.write(TRANSFER).project.root
    master_fd, terminal_fd = pty.openpty()
    with subprocess.Popen([*build_patched_command(OWN_TERMINAL), *arguments], cwd=root, stdin=terminal_fd) as process:
        os.close(terminal_fd)
        os.write(master_fd, CALL_LINE)
        api.wait_for("/debit")
        os.close(master_fd)  # the kernel sends SIGHUP, and I/O on the terminal fails from now on
        held.release()
        assert process.wait(TIMEOUT_SECONDS) >= 0
    assert api.paths[:2] == ["/debit", "/credit"]


@pytest.mark.parametrize("worker_count", [1, 2])
def test_http_server_drains_and_logs_on_sighup(flow, api, worker_count):
    held, root = api.hold("/debit"), flow.write(TRANSFER).project.root
    with (
        serve_http(root, "--workers", worker_count, program=build_patched_command(RESET_SIGHUP)) as server,
        ThreadPoolExecutor() as pool,
    ):
        call = pool.submit(server.call, "go")
        api.wait_for("/debit")
        server.process.send_signal(signal.SIGHUP)
        held.release()
        assert (call.result().text, server.process.wait(TIMEOUT_SECONDS)) == ("done", 0)
        assert [record["outcome"] for record in server.records if record.get("event") == "call"] == ["ok"]


def test_run_under_nohup_ignores_sighup(flow, api):
    held, root = api.hold("/debit"), flow.write(TRANSFER).project.root
    with subprocess.Popen(["nohup", *FLOWOPS, "run", "go"], cwd=root, stdout=subprocess.PIPE) as process:
        api.wait_for("/debit")
        process.send_signal(signal.SIGHUP)
        held.release()
        assert process.communicate(timeout=TIMEOUT_SECONDS)[0] == b"done\n"


def test_server_under_nohup_ignores_sighup(flow):
    with serve_http(flow.write(TRANSFER).project.root, program=["nohup", *FLOWOPS]) as server:
        server.process.send_signal(signal.SIGHUP)
        assert (server.call("go").text, server.get("/readyz").status_code) == ("done", 200)

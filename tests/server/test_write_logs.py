"""A cancelled or partly unknown run logs each write with its outcome."""

import asyncio
import json
import signal
import subprocess

import pytest
from support.mock_server import DROP, MockServer
from support.project import FLOWOPS
from support.serving import TIMEOUT_SECONDS, build_rpc, serve_and_connect, serve_http, wait_until, wait_until_async

TRANSFER = """
    triggers: [{name: Transfer}]
    steps:
      debit: {http: {method: POST, url: "{{ vars.api }}/debit"}, on_error: continue}
      credit: {http: {method: POST, url: "{{ vars.api }}/credit"}}
      notify: {http: {method: POST, url: "{{ vars.api }}/notify"}, for_each: "[1]"}
    returns: [Sent.]
"""


@pytest.fixture
def bank(project):
    with MockServer() as api:
        project.write({"flowops.yaml": f"vars: {{api: '{api.url}'}}", "flows/transfer.yaml": TRANSFER})
        yield api


def wait_for_call_log(server):
    record = wait_until(lambda: [record for record in server.records if record.get("event") == "call"])[0]
    return record["outcome"], [(write["step"], write["outcome"]) for write in record["writes"]]


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_cancellation_does_not_split_a_flow(project, bank, transport, era):
    held = bank.hold("/debit")
    async with serve_and_connect(project.root, transport, era) as client:
        task = asyncio.create_task(client.call_tool("transfer", {}))
        await asyncio.to_thread(bank.wait_for, "/debit")
        task.cancel()
        await asyncio.wait([task])
        await client.list_tools()  # by its response, the server has received the cancellation
        held.release()
        await wait_until_async(lambda: "/credit" in bank.paths)
    assert bank.paths == ["/debit", "/credit"]


@pytest.mark.anyio
async def test_cancelled_call_logs_its_writes(project, bank):
    held = bank.hold("/debit")
    with serve_http(project.root) as server:
        async with server.connect() as client:
            task = asyncio.create_task(client.call_tool("transfer", {}))
            await asyncio.to_thread(bank.wait_for, "/debit")
            task.cancel()
            await asyncio.wait([task])
            await client.list_tools()
        held.release()
        assert wait_for_call_log(server) == ("cancelled", [("debit", "done"), ("credit", "done")])


@pytest.mark.parametrize("cause", ["end of input", "SIGINT"])
def test_stopping_server_does_not_split_a_flow(project, bank, cause):
    held = bank.hold("/debit")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*FLOWOPS, "serve"], cwd=project.root, text=True, **pipes) as server:
        print(json.dumps(build_rpc("modern", "tools/call", {"name": "transfer"})[0]), file=server.stdin, flush=True)
        bank.wait_for("/debit")
        if cause == "SIGINT":
            server.send_signal(signal.SIGINT)
        else:
            server.stdin.close()
        assert "error" in json.loads(server.stdout.readline())  # the call has been cancelled
        held.release()
        assert server.wait(TIMEOUT_SECONDS) == 0
        assert '"writes":[{"step":"debit","outcome":"done"},{"step":"credit"' in server.stderr.read()
    assert bank.paths == ["/debit", "/credit"]


def test_unknown_write_is_not_logged_as_ok(project, bank):
    bank.on("/debit", DROP)
    with serve_http(project.root) as server:
        result = server.call("transfer")
        assert result["_meta"]["flowops/writes"] == [{"step": "debit", "outcome": "unknown"}]
        outcome, writes = wait_for_call_log(server)
    assert (outcome, writes[0]) == ("UNKNOWN_WRITE", ("debit", "unknown"))

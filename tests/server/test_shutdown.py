"""SIGTERM lets calls finish, and no kind of shutdown interrupts a started write."""

import asyncio
import json
import os
import signal
import socket
import subprocess

import pytest
from mcp_types import ElicitResult
from support.processes import is_listening
from support.project import FLOWOPS
from support.serving import (
    TIMEOUT_SECONDS,
    build_rpc,
    serve_http,
    subscribe_to_list_changes,
    wait_until,
    wait_until_async,
)


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    shared_project.write(shared_shop.build_files())
    return shared_project.root


@pytest.mark.anyio
@pytest.mark.parametrize("workers", [1, 2])
async def test_sigterm_finishes_calls_ends_streams_and_exits(root, shop, workers):
    async def accept_after_release(context, params):
        asked.set()
        await wait_until_async(shop.released.is_set)
        return ElicitResult(action="accept", content={})

    asked = asyncio.Event()
    with serve_http(root, "--workers", workers) as server:
        async with (
            server.connect("legacy", elicitation_callback=accept_after_release) as legacy,
            server.connect("modern") as modern,
            subscribe_to_list_changes(modern),
        ):
            calls = [client.call_tool("slow_read", {}) for client in (legacy, modern)]
            results = asyncio.gather(*calls, legacy.call_tool("remove", {"id": "7"}))
            await asked.wait()
            await wait_until_async(lambda: shop.request_lines.count("GET /held") == 2)
            await asyncio.gather(legacy.list_tools(), modern.list_tools())
            server.process.send_signal(signal.SIGTERM)
            await wait_until_async(lambda: server.get("/readyz").status_code == 503)
            shop.released.set()
            assert [result.content[0].text for result in await results] == ["finished"] * 2 + ["Removed the lamp: none"]
            assert await asyncio.to_thread(server.process.wait, TIMEOUT_SECONDS) == 0
        assert "Traceback" not in server.log


def test_sigint_waits_only_for_writes(root, shop, run_in_background):
    with serve_http(root) as server:
        for tool in ("slow_read", "slow_write"):
            run_in_background(server.call, tool)
        wait_until(lambda: len(shop.requests) == 2)
        server.process.send_signal(signal.SIGINT)
        wait_until(lambda: shop.aborted and not is_listening(server.port))
        assert server.process.poll() is None
        shop.released.set()
        assert server.process.wait(TIMEOUT_SECONDS) == 0
        wait_until(lambda: shop.completed)
        assert (shop.aborted, shop.completed) == (["GET /held"], ["POST /held"]) and "Traceback" not in server.log


@pytest.fixture
def stdio_process(root):
    with subprocess.Popen([*FLOWOPS, "serve"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process
        process.kill()


def start_calls(process, shop, *tools):
    for tool in tools:
        process.stdin.write(
            json.dumps(build_rpc("modern", "tools/call", {"name": tool}, request_id=tool)[0]).encode() + b"\n"
        )
    process.stdin.flush()
    wait_until(lambda: len(shop.requests) == len(tools))


def test_sigterm_on_stdio_finishes_calls(stdio_process, shop):
    start_calls(stdio_process, shop, "slow_read")
    stdio_process.send_signal(signal.SIGTERM)
    shop.released.set()
    assert json.loads(stdio_process.stdout.readline())["result"]["content"][0]["text"] == "finished"
    assert stdio_process.wait(TIMEOUT_SECONDS) == 0


def test_stdio_disconnect_cancels_reads_but_not_writes(stdio_process, shop):
    start_calls(stdio_process, shop, "slow_read", "slow_write")
    stdio_process.stdin.close()
    stdio_process.stdout.close()
    wait_until(lambda: shop.aborted)
    shop.released.set()
    assert stdio_process.wait(TIMEOUT_SECONDS) == 0
    wait_until(lambda: shop.completed)
    assert (shop.aborted, shop.completed) == (["GET /held"], ["POST /held"])


def test_stalled_clients_do_not_block_shutdown(root, stdio_process):
    greeting = build_rpc("modern", "tools/call", {"name": "greet", "arguments": {"who": "x" * 1_000_000}})[0]
    stdio_process.stdin.write(json.dumps(greeting).encode() + b"\n")
    stdio_process.stdin.flush()
    stdio_process.stdout.read(1)
    with serve_http(root) as server, socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS) as stalled:
        stalled.sendall(b"POST /mcp HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n")
        assert b"100 Continue" in stalled.recv(100)
        stdio_process.terminate()
        assert (server.stop(signal.SIGTERM), stdio_process.wait(TIMEOUT_SECONDS)) == (
            0,
            0,
        ) and "Traceback" not in server.log


def test_sigterm_during_first_fetch_cleans_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as remote:
        remote.settimeout(TIMEOUT_SECONDS)
        command = [*FLOWOPS, "serve", "--git", f"git://127.0.0.1:{remote.getsockname()[1]}/tools.git"]
        with (
            subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process,
            remote.accept()[0] as git,
        ):
            git.settimeout(TIMEOUT_SECONDS)
            assert git.recv(4096)
            process.terminate()
            assert process.wait(TIMEOUT_SECONDS) == 0
            while git.recv(4096):  # until git has ended
                pass
    assert not list(tmp_path.iterdir())

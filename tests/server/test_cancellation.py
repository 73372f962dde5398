"""Cancellation and shutdown end a call identically on the fast path and in the SDK."""

import json
import signal
import subprocess

import pytest
from support.project import FLOWOPS
from support.serving import (
    INITIALIZE_PARAMS,
    TIMEOUT_SECONDS,
    WITHOUT_FAST_PATH,
    build_patched_command,
    build_rpc,
    serve_http,
    wait_until,
)

CLOSED = {"code": -32000, "message": "Connection closed"}


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    return shared_project.write(shared_shop.build_files()).root


def send(pipe, *messages):
    pipe.write(b"".join(json.dumps(message).encode() + b"\n" for message in messages))
    pipe.flush()


def build_handshake(era):
    return (build_rpc(era, "initialize", INITIALIZE_PARAMS) if era == "legacy" else build_rpc(era, "server/discover"))[
        0
    ]


def build_call(era, tool, request_id, **arguments):
    return build_rpc(era, "tools/call", {"name": tool, "arguments": arguments}, request_id=request_id)[0]


def build_cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


@pytest.fixture(params=[FLOWOPS, build_patched_command(WITHOUT_FAST_PATH)], ids=["fast path", "SDK"])
def stdio_process(request, root, era):
    with subprocess.Popen([*request.param, "serve"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        send(server.stdin, build_handshake(era))
        server.stdout.readline()
        yield server
        server.kill()


@pytest.mark.parametrize("ending", ["SIGINT", "end of input"])
def test_aborted_stdio_call_gets_error_and_cancelled_call_gets_no_response(stdio_process, era, shop, ending):
    send(
        stdio_process.stdin,
        build_call(era, "slow_read", "8"),
        build_call(era, "slow_read", 9),
        build_call(era, "slow_write", "write"),
    )
    wait_until(lambda: len(shop.requests) == 3)
    send(stdio_process.stdin, build_cancellation("write"), build_cancellation(9))
    wait_until(lambda: shop.aborted)
    stdio_process.send_signal(signal.SIGINT) if ending == "SIGINT" else stdio_process.stdin.close()
    wait_until(lambda: len(shop.aborted) == 2)
    shop.released.set()
    assert list(map(json.loads, stdio_process.stdout)) == [{"jsonrpc": "2.0", "id": "8", "error": CLOSED}]
    assert stdio_process.wait(TIMEOUT_SECONDS) == 0


def test_stdio_cancellation_id_may_be_numeric_string_but_not_boolean(stdio_process, era, shop):
    send(stdio_process.stdin, *(build_call(era, "slow_read", request_id) for request_id in (1, 8, "9")))
    wait_until(lambda: len(shop.requests) == 3)
    send(stdio_process.stdin, *map(build_cancellation, (True, "8", 9)))
    wait_until(lambda: len(shop.aborted) >= 2)
    shop.released.set()
    stdio_process.stdin.close()
    assert [(reply["id"], "result" in reply) for reply in map(json.loads, stdio_process.stdout)] == [(1, True)]


@pytest.mark.parametrize(
    ("called", "cancelled", "content_type"),
    [
        (8, "8", "application/json"),
        ("9", 9, "application/json"),
        (0, 0, "application/json ; charset=utf-8"),
        (1, 1, "application/json, text/plain"),
    ],
)
def test_legacy_http_cancellation_is_parsed_like_sdk(root, shop, run_in_background, called, cancelled, content_type):
    with serve_http(root) as server:
        session = server.post("legacy", "initialize", INITIALIZE_PARAMS).headers["mcp-session-id"]
        headers = build_rpc("legacy", "")[1] | {"mcp-session-id": session, "content-type": content_type}
        slow = run_in_background(
            server.http.post, server.url, json=build_call("legacy", "slow_read", called), headers=headers
        )
        wait_until(lambda: shop.requests)
        assert server.http.post(server.url, json=build_cancellation(cancelled), headers=headers).status_code == 202
        wait_until(lambda: shop.aborted, timeout_seconds=20)
        assert "data:" not in slow.result().text

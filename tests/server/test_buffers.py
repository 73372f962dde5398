"""Clients that stall in reading or sending hold bounded memory for a bounded time."""

import json
import os
import select
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from itertools import islice

import pytest
from support.result import CallResult
from support.serving import TIMEOUT_SECONDS, build_patched_command, build_rpc, serve_http, wait_until

TEXT = "x" * 3_000_000
SMALL_BUDGET = "from flowops.server.transports import buffers; buffers.MAX_BUFFERED_BYTES = 4_000_000"
SHORT_WAIT = f"{SMALL_BUDGET}; buffers._MAX_WAIT_SECONDS = 0.1"
SHORT_TIMEOUT = (
    "from flowops.server.transports.http import uvicorn_protocol; uvicorn_protocol._STALL_TIMEOUT_SECONDS = 1"
)
TOKENS = {"A": "token-of-a", "B": "token-of-b"}
# Extra `params` that select which handler serves a call.
RESPONSE_MODES = {"JSON": {}, "SSE": {"_meta": {"progressToken": 1}}, "SDK": {"unknown": 1}}


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    settings = "secrets: [A, B]\nauth: {tokens: [{secret: A}, {secret: B}]}"
    flow = {
        "triggers": [{"name": "Large"}, {"name": "Also large"}, {"name": "Large and slow"}],
        "steps": {
            "wait": {"only": ["Large and slow"], "http": {"url": f"{shared_shop.url}/held"}},
            "text": {"value": TEXT[:100_000]},
        },
        "returns": ["{{ steps.text }}" * 30],
    }
    return shared_project.write(shared_shop.build_files(settings) | {"flows/large.yaml": json.dumps(flow)}).root


def send_call(server, params, unsent_bytes=0):
    """Send a call as caller A, except for its last `unsent_bytes`, and return the socket."""
    body, headers = build_rpc("modern", "tools/call", params)
    content = json.dumps(body).encode()
    headers |= {"host": "localhost", "content-type": "application/json", "content-length": len(content)}
    head = "".join(f"{name}: {value}\r\n" for name, value in (*headers.items(), ("authorization", "Bearer token-of-a")))
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + content[: len(content) - unsent_bytes])
    return connection


@pytest.fixture(scope="module")
def server(root):
    with serve_http(root, env=TOKENS, program=build_patched_command(SHORT_WAIT)) as server:
        yield server


@pytest.fixture(scope="module")
def server_with_short_timeout(root):
    with serve_http(root, env=TOKENS, program=build_patched_command(f"{SHORT_WAIT}; {SHORT_TIMEOUT}")) as server:
        yield server


def is_large_call_served(server, token="token-of-a"):
    return not server.call("large", token=token)["isError"]


@pytest.mark.parametrize("mode", RESPONSE_MODES)
def test_unread_response_limits_only_large_responses_of_its_caller(server, era, mode):
    with send_call(server, {"name": "large"} | RESPONSE_MODES[mode]) as connection:
        wait_until(lambda: len(connection.recv(4096, socket.MSG_PEEK)) == 4096)  # the large part has begun
        assert server.call("large", era=era, token="token-of-a").code == "LIMIT"
        assert not server.call("greet", {"who": "Ada"}, token="token-of-a")["isError"]
        assert is_large_call_served(server, "token-of-b")
    wait_until(lambda: is_large_call_served(server))


def test_response_that_does_not_fit_is_discarded_once_and_then_its_tool_does_not_run(server):
    with send_call(server, {"name": "large"}) as connection:
        connection.recv(1)
        texts = [server.call("also_large", token="token-of-a")["content"][0]["text"] for _ in range(2)]
    assert "was discarded" in texts[0] and "did not run" in texts[1]


def test_concurrent_readers_are_queued(root, run_in_background):
    with serve_http(root, env=TOKENS, program=build_patched_command(SMALL_BUDGET)) as server:
        assert all(call.result() for call in [run_in_background(is_large_call_served, server) for _ in range(8)])


def test_unfinished_upload_limits_other_large_uploads(server):
    params = {"name": "greet", "arguments": {"who": TEXT}}

    def get_status():
        return server.post("modern", "tools/call", params, token="token-of-a").status_code

    with send_call(server, params, unsent_bytes=1) as first, send_call(server, params, unsent_bytes=1) as second:
        [rejected, *_], _, _ = select.select([first, second], [], [], TIMEOUT_SECONDS)
        assert rejected.recv(100).startswith(b"HTTP/1.1 503")
        assert not server.call("greet", {"who": "Ada"}, token="token-of-a")["isError"]
    wait_until(lambda: get_status() == 200)


@pytest.mark.parametrize(
    "params", [{"name": "large"}, {"name": "greet", "arguments": {"who": TEXT}}], ids=["read", "send"]
)
def test_stalled_client_is_disconnected(server_with_short_timeout, params):
    server = server_with_short_timeout
    with send_call(server, params, unsent_bytes="arguments" in params) as connection:
        with suppress(ConnectionResetError):
            connection.recv(1)  # returns at the start of the response, or when the upload times out
        wait_until(lambda: is_large_call_served(server))
        with suppress(ConnectionResetError):
            assert len(connection.makefile("rb").read()) < len(TEXT)
    assert "Traceback" not in server.log


@pytest.mark.parametrize("mode", ["JSON", "SSE"])
def test_slow_reader_gets_the_whole_response(server_with_short_timeout, mode):
    with send_call(server_with_short_timeout, {"name": "large"} | RESPONSE_MODES[mode]) as connection:
        response, content = HTTPResponse(connection), b""
        response.begin()
        while chunk := response.read(2**16):
            content += chunk
            time.sleep(0.05)  # the read rate: the transfer takes twice the timeout
    assert TEXT.encode() in content


def test_stdio_bounds_unread_responses(root, shop):
    def send(process, tool, count):
        for request_id in range(count):
            request = build_rpc("modern", "tools/call", {"name": tool}, request_id=request_id)[0]
            process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()

    def read_codes(process, count):
        results = [CallResult(json.loads(process.stdout.readline())["result"]) for _ in range(count)]
        return {result.code if result["isError"] else "ok" for result in results}

    options = {"cwd": root, "env": os.environ | TOKENS} | dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*build_patched_command(SMALL_BUDGET), "serve"], **options) as process, ExitStack() as stack:
        stack.callback(process.kill)
        # These calls have all started when the buffer fills.
        send(process, "large_and_slow", 3)
        wait_until(lambda: len(shop.requests) == 3)
        shop.released.set()
        assert len(list(islice((line for line in process.stderr if b'"event":"call"' in line), 3))) == 3
        assert read_codes(process, 3) == {"ok", "LIMIT"}
        # These are not started until the client has read the previous response.
        send(process, "large", 6)
        assert read_codes(process, 6) == {"ok"}

"""Long responses to a client that reads late or disconnects, over stdio (pipes or sockets) and HTTP."""

import json
import select
import socket
import subprocess
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from support.project import FLOWOPS
from support.serving import INITIALIZE_PARAMS, TIMEOUT_SECONDS, build_rpc, serve_http

DESCRIPTION = "Far more than a socket's buffer holds." * 20_000
TOOLS = 12
LIST, LIST_HEADERS = build_rpc("modern", "tools/list")


@pytest.fixture(scope="module")
def root(shared_project):
    def build_flow(n):
        trigger = {"name": f"tool_{n}", "description": DESCRIPTION, "parameters": {"text": "string"}}
        return json.dumps({"triggers": [trigger], "returns": ["Got {{ input.text }}"]})

    return shared_project.write({f"flows/{n}.yaml": build_flow(n) for n in range(TOOLS)}).root


class RawStdioClient(NamedTuple):
    """A stdio client that writes and reads JSON-RPC lines on sockets."""

    server: subprocess.Popen
    requests: socket.socket
    replies: socket.socket

    def send(self, *messages):
        self.requests.sendall(b"".join(json.dumps(message).encode() + b"\n" for message in messages))

    def read(self):
        with self.replies.makefile("rb") as lines:
            return json.loads(lines.readline())

    def wait_for_reply(self):
        assert select.select([self.replies], [], [], TIMEOUT_SECONDS)[0]

    def assert_ends_quietly(self):
        assert self.server.wait(TIMEOUT_SECONDS) == 0
        assert b"Traceback" not in self.server.stderr.read()


def create_tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


@pytest.fixture(params=["two sockets", "one socket", "one non-blocking socket", "one TCP socket"])
def stdio(request, root):
    with ExitStack() as stack:
        requests, stdin = map(stack.enter_context, create_tcp_pair() if "TCP" in request.param else socket.socketpair())
        replies, stdout = requests, stdin
        if request.param == "two sockets":
            replies, stdout = map(stack.enter_context, socket.socketpair())
        stdin.setblocking("non-blocking" not in request.param)
        replies.settimeout(TIMEOUT_SECONDS)
        server = subprocess.Popen([*FLOWOPS, "serve"], cwd=root, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        stack.enter_context(server)
        stack.callback(server.kill)
        stdin.close()
        stdout.close()
        client = RawStdioClient(server, requests, replies)
        client.send(build_rpc("legacy", "initialize", INITIALIZE_PARAMS)[0])
        assert "serverInfo" in client.read()["result"]
        yield client


def test_long_request_is_handled_after_end_of_input(stdio):
    text = "x" * 1_000_000
    stdio.send(build_rpc("legacy", "tools/call", {"name": "tool_0", "arguments": {"text": text}})[0])
    stdio.requests.shutdown(socket.SHUT_WR)
    assert stdio.read()["result"]["content"][0]["text"] == f"Got {text}"
    stdio.assert_ends_quietly()


def test_long_response_is_complete_after_shutdown(stdio):
    stdio.send(build_rpc("legacy", "tools/list")[0])
    stdio.wait_for_reply()
    stdio.server.terminate()
    assert [tool["description"] for tool in stdio.read()["result"]["tools"]] == [DESCRIPTION] * TOOLS
    stdio.assert_ends_quietly()


@pytest.mark.parametrize("stdio", ["one TCP socket"], indirect=True)
def test_requests_after_shutdown_do_not_truncate_response(stdio):
    stdio.send(build_rpc("legacy", "tools/list")[0])
    stdio.wait_for_reply()
    stdio.server.terminate()
    received = bytearray()
    while not received.endswith(b"\n") and (part := stdio.replies.recv(1000)):
        received += part
        stdio.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
    assert len(json.loads(received.splitlines()[0])["result"]["tools"]) == TOOLS
    stdio.requests.close()
    stdio.assert_ends_quietly()


def test_full_disk_on_stdout_is_one_line_error(root):
    handshake = json.dumps(build_rpc("legacy", "initialize", INITIALIZE_PARAMS)[0]) + "\n"
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            [*FLOWOPS, "serve"],
            cwd=root,
            input=handshake,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    assert (result.returncode, result.stderr.splitlines()[-1]) == (2, "error: [Errno 28] No space left on device")


@pytest.mark.parametrize("when", ["at once", "during the reply"])
def test_stdio_client_may_disconnect(stdio, when):
    stdio.send(*(build_rpc("legacy", "tools/list", request_id=n)[0] for n in range(3)))
    if when == "during the reply":
        stdio.wait_for_reply()
    stdio.replies.close()
    stdio.requests.close()
    stdio.assert_ends_quietly()


def test_http_client_may_disconnect_with_pipelined_requests(root):
    body = json.dumps(LIST)
    headers = LIST_HEADERS | {"host": "localhost", "content-type": "application/json", "content-length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with serve_http(root) as server:
        for _ in range(20):
            with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS) as connection:
                connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n{body}".encode() * 2)
                assert connection.recv(100).startswith(b"HTTP/1.1 200")
                assert server.get("/healthz").status_code == 200  # the response is now blocked on its reader
        assert len(server.post("modern", "tools/list").json()["result"]["tools"]) == TOOLS
        assert [record for record in server.records if record["level"] == "error"] == []

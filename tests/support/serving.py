"""Runs a real `flowops serve`, and connects the SDK's client to it in either protocol era.

with serve_http(project.root, "--watch") as server:
    async with server.connect("legacy") as client: ...
async with connect_stdio(project.root, "modern", "--watch") as client: ...
async with serve_and_connect(project.root, transport, era) as client, subscribe_to_list_changes(client) as changes: ...
"""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import mcp
from mcp.client.stdio import StdioServerParameters
from mcp.client.stdio import stdio_client as stdio_transport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.subscriptions import event_to_notification

from support.project import FLOWOPS
from support.result import CallResult

ERAS = ("legacy", "modern")
TRANSPORTS = ("stdio", "http")
VERSIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
TIMEOUT_SECONDS = 60
WITHOUT_FAST_PATH = "from flowops.server.dispatcher import Dispatcher; Dispatcher.is_fast_path = lambda *request: False"
INITIALIZE_PARAMS = {  # the parameters of a legacy client's `initialize`
    "protocolVersion": VERSIONS["legacy"],
    "capabilities": {"elicitation": {}},
    "clientInfo": {"name": "test", "version": "1"},
}


def build_patched_command(statement):
    """Return a flowops command line that first executes the Python `statement`."""
    return [sys.executable, "-c", f"{statement}; from flowops.cli.main import main; main()"]


def wait_until(condition, description="the condition", timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition` and return its first truthy value; fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.02)
    return value


async def wait_until_async(condition, description="the condition", timeout_seconds=TIMEOUT_SECONDS):
    """Run `wait_until` in a thread, so that the event loop is not blocked."""
    return await asyncio.to_thread(wait_until, condition, description, timeout_seconds)


def build_rpc(era, method, params=None, *, capabilities=None, request_id=1):
    """Return the JSON-RPC body and the HTTP headers of one request in `era`."""
    params = dict(params or {})
    headers = {"accept": "application/json, text/event-stream", "mcp-protocol-version": VERSIONS[era]}
    if era == "modern":
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": VERSIONS[era],
            "io.modelcontextprotocol/clientCapabilities": capabilities or {},
            **params.get("_meta", {}),
        }
        headers["mcp-method"] = method
        if name := params.get("name") or params.get("uri"):
            headers["mcp-name"] = name
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}, headers


class ServerProcess:
    """A running `flowops serve --http` process, with its log and an HTTP client."""

    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        self.url = self.base = self.port = None
        self.http = httpx2.Client(timeout=TIMEOUT_SECONDS, trust_env=False, verify=False, limits=_NO_REUSE)

    @property
    def log(self):
        """The standard error of the process so far."""
        return self._log_file.read_text()

    @property
    def records(self):
        """The parsed JSON lines of the log."""
        return [json.loads(line) for line in self.log.splitlines() if line.startswith('{"') and line.endswith("}")]

    def wait_for_log(self, pattern):
        """Return the first match of `pattern` in the log; fail if the process exits without one."""

        def search_log():
            has_exited = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not has_exited, f"the server exited with status {self.process.returncode}:\n{self.log}"
            return match

        return wait_until(search_log, f"{pattern!r} in the log")

    def get(self, path, token=None, headers=None):
        return self.http.get(self.base + path, headers=_build_auth_header(token) | (headers or {}))

    def post(self, era, method, params=None, *, token=None, headers=None, **options):
        """Send one request on a new connection without a session, and return the HTTP response."""
        body, routing = build_rpc(era, method, params, **options)
        return self.http.post(self.url, json=body, headers=routing | _build_auth_header(token) | (headers or {}))

    def call(self, tool, arguments=None, *, era="modern", **options):
        """Send one `tools/call`, and return its `CallResult`."""
        response = self.post(era, "tools/call", {"name": tool, "arguments": arguments or {}}, **options).json()
        assert "result" in response, response
        return CallResult(response["result"])

    def connect(self, era="modern", **options):
        return connect_http(self.url, era, **options)

    def stop(self, signal_number=signal.SIGINT):
        """Send `signal_number`, and return the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT_SECONDS)


_NO_REUSE = httpx2.Limits(max_keepalive_connections=0, max_connections=None)


def _build_auth_header(token):
    return {"authorization": f"Bearer {token}"} if token else {}


@contextmanager
def serve_http(root, *arguments, env=None, address="0", root_option=None, program=FLOWOPS):
    """Run `flowops serve --http` in `root` on a free loopback port; `env` extends the environment."""
    with tempfile.TemporaryDirectory() as directory, open(log_file := Path(directory, "log"), "wb") as log:
        root_arguments = ["-C", str(root_option)] if root_option else []
        command = [*program, *root_arguments, "serve", "--http", str(address), *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=root, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, stderr=log
        )
        server = ServerProcess(process, log_file)
        try:
            server.url, server.base, port = server.wait_for_log(r"(?s) at ((http://\S+:(\d+))/mcp).*\n}\n").groups()
            server.port = int(port)
            yield server
        finally:
            try:
                server.stop()
            finally:
                process.kill()
                server.http.close()
                sys.stderr.write(server.log[-20_000:])  # pytest shows it if the test failed


@asynccontextmanager
async def _connect(transport, era, options):
    notifications = asyncio.Queue()

    async def on_message(message):
        if getattr(message, "method", "").endswith("/list_changed") and era == "legacy":
            notifications.put_nowait(message.method.split("/")[1])

    options = {"message_handler": on_message, "read_timeout_seconds": TIMEOUT_SECONDS, "cache": None} | options
    async with mcp.Client(transport, mode="legacy" if era == "legacy" else "auto", **options) as client:
        assert client.protocol_version == VERSIONS[era]
        client.notifications = notifications
        yield client


@asynccontextmanager
async def connect_http(url, era="modern", *, token=None, headers=None, reuse_connections=True, **options):
    """Yield an SDK client of `url`; `options` are passed to `mcp.Client`."""
    limits = httpx2.Limits(max_connections=None) if reuse_connections else _NO_REUSE
    headers = _build_auth_header(token) | (headers or {})
    # Plain HTTP only: `verify=False` saves loading the system's certificates for each client.
    async with (
        httpx2.AsyncClient(
            headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False, verify=False, limits=limits
        ) as http,
        _connect(streamable_http_client(url, http_client=http, max_sse_event_size=None), era, options) as client,
    ):
        yield client


def connect_stdio(root, era="modern", *arguments, env=None, errlog=None, program=FLOWOPS, **options):
    """Start `flowops serve` in `root` and connect an SDK client; `errlog` receives its standard error."""
    command = [*program, "serve", *map(str, arguments)]
    parameters = StdioServerParameters(command=command[0], args=command[1:], cwd=root, env=os.environ | (env or {}))
    return _connect(stdio_transport(parameters, errlog=errlog or sys.__stderr__), era, options)


@asynccontextmanager
async def serve_and_connect(root, transport, era, *arguments, env=None, **options):
    """Start a server on `transport`, and yield an SDK client of it."""
    program = build_patched_command(WITHOUT_FAST_PATH) if transport.endswith(" without fast path") else FLOWOPS
    if transport.startswith("stdio"):
        async with connect_stdio(root, era, *arguments, env=env, program=program, **options) as client:
            yield client
    else:
        with serve_http(root, *arguments, env=env, program=program) as server:
            async with server.connect(era, **options) as client:
                yield client


@asynccontextmanager
async def subscribe_to_list_changes(client):
    """Yield a queue that receives "tools", "prompts" or "resources" for each list-changed notification."""
    if client.protocol_version == VERSIONS["legacy"]:
        yield client.notifications
        return
    async with client.listen(tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True) as events:

        async def collect():
            async for event in events:
                client.notifications.put_nowait(event_to_notification(event, {}).method.split("/")[1])

        collector = asyncio.create_task(collect())
        try:
            yield client.notifications
        finally:
            collector.cancel()

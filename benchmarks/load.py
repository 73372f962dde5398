"""The load generator: starts any MCP server, sends it requests in either protocol era, and checks every reply."""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

import aiohttp

from benchmarks.harness import measure_cpu_seconds

VERSIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
_CLIENT = {"name": "load", "version": "1"}
_INITIALIZE_PARAMS = {"protocolVersion": VERSIONS["legacy"], "capabilities": {}, "clientInfo": _CLIENT}
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": VERSIONS["modern"],
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_ENVIRONMENT = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
_ids = itertools.count(1)


class Call(NamedTuple):
    method: str
    params: dict
    expected: str  # text that each reply must hold, so that errors are never timed as work
    repeats: int = 1  # how often, at least
    requests_progress: bool = False

    def encode(self, era: str) -> bytes:
        number = next(_ids)
        meta = (_ENVELOPE if era == "modern" else {}) | ({"progressToken": number} if self.requests_progress else {})
        params = self.params | {"_meta": meta} if meta else self.params
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": self.method, "params": params}).encode()

    def check(self, reply: bytes) -> None:
        text = self.expected.encode()
        if text not in reply or (self.repeats > 1 and reply.count(text) < self.repeats):
            raise RuntimeError(f"{self.method} gave {reply[:500]!r}")


def make_tool_call(name: str, arguments: dict, expected: str, repeats: int = 1) -> Call:
    return Call("tools/call", {"name": name, "arguments": arguments}, expected, repeats)


class RunningServer(NamedTuple):
    url: str
    pid: int
    started: float  # by time.perf_counter


@contextmanager
def start_http_server(command: Callable[[int], list]) -> Iterator[RunningServer]:
    """Start `command(port)` on a free loopback port, and yield when it accepts connections."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    started, devnull = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command(port))), env=_ENVIRONMENT, stdout=devnull, stderr=devnull) as process:
        try:
            while not _accepts(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{process.args} ended with status {process.returncode}")
                time.sleep(0.005)
            yield RunningServer(f"http://127.0.0.1:{port}/mcp", process.pid, started)
        finally:
            process.terminate()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@asynccontextmanager
async def connect_http(url: str, era: str):
    """Yield `async send(call)`, with its own connection and, for the legacy era, its own session."""
    headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    async with aiohttp.ClientSession() as http:
        if era == "legacy":
            async with http.post(
                url, data=Call("initialize", _INITIALIZE_PARAMS, "").encode(era), headers=headers
            ) as opened:
                await opened.read()
            if "mcp-session-id" in opened.headers:
                headers["mcp-session-id"] = opened.headers["mcp-session-id"]
        headers["mcp-protocol-version"] = VERSIONS[era]
        if era == "legacy":
            (await http.post(url, json=_INITIALIZED, headers=headers)).release()

        async def send(call: Call) -> None:
            routing = {"mcp-method": call.method} if era == "modern" else {}
            if routing and "name" in call.params:
                routing["mcp-name"] = call.params["name"]
            async with http.post(url, data=call.encode(era), headers=headers | routing) as response:
                call.check(await response.read())

        yield send


async def _send_until(url: str, era: str, calls: Iterator[Call], callers: int, end: float) -> int:
    """Send calls from `callers` connections until `end`, and return the number sent."""

    async def run_caller() -> int:
        done = 0
        async with connect_http(url, era) as send:
            while time.perf_counter() < end:
                await send(next(calls))
                done += 1
        return done

    return sum(await asyncio.gather(*(run_caller() for _ in range(callers))))


def send_once(server: RunningServer, *calls: Call) -> None:
    async def send_all() -> None:
        async with connect_http(server.url, "modern") as send:
            for call in calls:
                await send(call)

    asyncio.run(send_all())


def measure_request_cpu(
    server: RunningServer, *calls: Call, era: str = "modern", callers: int = 16, seconds: float = 3
) -> float:
    """Return the warm server's CPU seconds per request, cycling through `calls`."""
    for duration in (seconds / 4, seconds):
        before, end = measure_cpu_seconds(server.pid), time.perf_counter() + duration
        count = asyncio.run(_send_until(server.url, era, itertools.cycle(calls), callers, end))
    return (measure_cpu_seconds(server.pid) - before) / count


@contextmanager
def connect_stdio(command: list) -> Iterator[Callable[[Call], None]]:
    """Start a server as a legacy client does, and yield `send(call)`, which waits for the response."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=_ENVIRONMENT, **pipes) as process:

        def send(call: Call) -> None:
            process.stdin.write(call.encode("legacy") + b"\n")
            process.stdin.flush()
            call.check(process.stdout.readline())

        try:
            send(Call("initialize", _INITIALIZE_PARAMS, "serverInfo"))
            process.stdin.write(json.dumps(_INITIALIZED).encode() + b"\n")
            yield send
        finally:
            process.terminate()


def time_stdio_round_trip(command: list, call: Call, *, seconds: float) -> float:
    """Return the mean wall seconds from writing a request to reading its response, on a warm server."""
    with connect_stdio(command) as send:
        for duration in (seconds / 4, seconds):
            count, started = 0, time.perf_counter()
            while time.perf_counter() < started + duration:
                send(call)
                count += 1
        return (time.perf_counter() - started) / count

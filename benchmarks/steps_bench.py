"""External steps: how well reads overlap, what one costs the server, and whether calls queue for a connection.

The peer is the same tool in FastMCP with a persistent client: aiohttp, the fastest there is for it, or FastMCP's own.
The upstream MCP server is a second flowops, whose CPU is not counted for either side.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from functools import cache
from pathlib import Path

from benchmarks.harness import FLOWOPS, PEERS, BenchmarkResult, measure_interleaved
from benchmarks.load import Call, RunningServer, connect_http, make_tool_call, measure_request_cpu, start_http_server

BURST, SLOW_MS = 500, 200
# Each step's milliseconds and inputs. Run level by level, this would take twice its critical path.
GRAPH = {
    "a": (400, []),
    "b": (50, []),
    "c": (100, []),
    "d": (400, ["b"]),
    "e": (50, ["a"]),
    "f": (50, ["c"]),
    "g": (400, ["f"]),
    "h": (50, ["d", "e"]),
    "i": (100, ["g", "h"]),
}

_API = """\
import asyncio
import sys

import uvloop
from aiohttp import web


async def product(request):
    await asyncio.sleep(int(request.query["ms"]) / 1000)
    return web.json_response({"id": int(request.match_info["id"]), "title": "Lamp", "price": 12})


app = web.Application()
app.router.add_get("/products/{id}", product)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, access_log=None, loop=uvloop.new_event_loop())
"""

_FASTMCP = """\
import json
import sys
from contextlib import asynccontextmanager

import aiohttp
import uvloop
from fastmcp import Client, FastMCP

port, api, servers = int(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
clients = {}


@asynccontextmanager
async def kept_open(_):
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as clients["api"],
        Client({"mcpServers": {"stdio": servers["stdio"]}}) as clients["stdio"],
        Client(servers["http"]["url"]) as clients["http"],
    ):
        yield


server = FastMCP("peer", lifespan=kept_open)


@server.tool(output_schema=None)
async def get_product(id: int, ms: int) -> str:
    async with clients["api"].get(f"{api}/products/{id}", params={"ms": ms}, raise_for_status=True) as response:
        return f"Found {(await response.json())['title']}"


def add(transport):
    @server.tool(name=f"over_{transport}", output_schema=None)
    async def relay(name: str) -> str:
        return f"Said {(await clients[transport].call_tool('greet', {'name': name})).content[0].text}"


add("stdio")
add("http")
uvloop.run(server.run_async(transport="http", port=port, show_banner=False, log_level="ERROR"))
"""


def write_flow(root: Path, tool: str, parameters: dict, steps: dict, returns: str) -> None:
    flow = {"triggers": [{"name": tool, "parameters": parameters}], "steps": steps, "returns": [returns]}
    (root / "flows").mkdir(parents=True, exist_ok=True)
    (root / f"flows/{tool}.yaml").write_text(json.dumps(flow))


def write_project(root: Path, api: str, servers: dict) -> None:
    def make_request_step(number: object, ms: object) -> dict:
        return {"http": {"url": f"{api}/products/{number}", "query": {"ms": ms}}}

    one = {"it": make_request_step("{{ input.id }}", "{{ input.ms }}")}
    write_flow(root, "get_product", {"id": "integer", "ms": "integer"}, one, "Found {{ steps.it.body.title }}")
    graph = {name: make_request_step(1, ms) | {"needs": needs} for name, (ms, needs) in GRAPH.items()}
    write_flow(root, "graph", {}, graph, "Found {{ steps.i.body.title }}")
    for server in servers:
        relay = {"it": {"mcp": {"server": server, "tool": "greet", "args": {"name": "{{ input.name }}"}}}}
        write_flow(root, f"over_{server}", {"name": "string"}, relay, "Said {{ steps.it.text }}")
    (root / "flowops.yaml").write_text(json.dumps({"servers": servers}))
    subprocess.run([*FLOWOPS, "-C", root, "mcp", "sync"], check=True, capture_output=True)


@cache
def compute_critical_path(step: str) -> float:
    ms, needs = GRAPH[step]
    return ms / 1000 + max(map(compute_critical_path, needs), default=0)


def time_concurrent_calls(server: RunningServer, call: Call, callers: int = 1) -> float:
    """Return the median time for `callers` connected clients to make one concurrent call each."""

    async def run_rounds() -> list[float]:
        times = []
        async with AsyncExitStack() as stack:
            senders = [await stack.enter_async_context(connect_http(server.url, "modern")) for _ in range(callers)]
            for _ in range(6):
                started = time.perf_counter()
                await asyncio.gather(*(send(call) for send in senders))
                times.append(time.perf_counter() - started)
        return times[1:]

    return statistics.median(asyncio.run(run_rounds()))


def make_lookup_call(ms: int) -> Call:
    return make_tool_call("get_product", {"id": 7, "ms": ms}, "Found Lamp")


def compare(ours: RunningServer, peer: RunningServer) -> Iterable[BenchmarkResult]:
    graph = time_concurrent_calls(ours, make_tool_call("graph", {}, "Found Lamp"))
    yield BenchmarkResult(
        "nine uneven slow reads", graph, max(map(compute_critical_path, GRAPH)), "their critical path", goal=1.1
    )
    calls = {
        "one http step": make_lookup_call(0),
        "one mcp step, stdio upstream": make_tool_call("over_stdio", {"name": "Ada"}, "Said Hello, Ada"),
        "one mcp step, HTTP upstream": make_tool_call("over_http", {"name": "Ada"}, "Said Hello, Ada"),
    }
    for label, call in calls.items():
        cpu = measure_interleaved(
            lambda server, call=call: measure_request_cpu(server, call, seconds=1.5) * 1e6, (ours, peer)
        )
        yield BenchmarkResult(label, *cpu, "FastMCP", "µs CPU", 0.5)
    label, slow = (
        f"{BURST} calls at once to a {SLOW_MS} ms API",
        time_concurrent_calls(ours, make_lookup_call(SLOW_MS), BURST),
    )
    unqueued = time_concurrent_calls(ours, make_lookup_call(0), BURST) + SLOW_MS / 1000
    # A pool of 100 connections would make the wait count five times.
    yield BenchmarkResult(label, slow, unqueued, "an instant API, plus one wait", goal=1.2)
    yield BenchmarkResult(label, slow, time_concurrent_calls(peer, make_lookup_call(SLOW_MS), BURST), "FastMCP")


def measure() -> Iterable[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as temporary:
        project, upstream = Path(temporary, "project"), Path(temporary, "upstream")
        write_flow(upstream, "greet", {"name": "string"}, {}, "Hello, {{ input.name }}")
        serve_upstream = [*FLOWOPS, "-C", str(upstream), "serve"]
        with (
            start_http_server(lambda port: [sys.executable, "-c", _API, port]) as api,
            start_http_server(lambda port: [*serve_upstream, "--http", port]) as remote,
        ):
            api_url = api.url.removesuffix("/mcp")
            servers = {"stdio": {"command": serve_upstream[0], "args": serve_upstream[1:]}, "http": {"url": remote.url}}
            write_project(project, api_url, servers)
            with (
                start_http_server(lambda port: [*FLOWOPS, "-C", project, "serve", "--http", port]) as ours,
                start_http_server(
                    lambda port: [PEERS / "python", "-c", _FASTMCP, port, api_url, json.dumps(servers)]
                ) as peer,
            ):
                yield from compare(ours, peer)

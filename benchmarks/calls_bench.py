"""What a request costs the server: one templated tool among 1,000, in flowops, FastMCP and MCP Toolbox.

flowops runs as it does by default, so it also writes a log line and counts metrics for each call. The peers are quiet.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import (
    FLOWOPS,
    PEERS,
    BenchmarkResult,
    measure_interleaved,
    measure_resident_megabytes,
    time_command,
    time_interleaved,
)
from benchmarks.load import (
    Call,
    connect_stdio,
    make_tool_call,
    measure_request_cpu,
    send_once,
    start_http_server,
    time_stdio_round_trip,
)

TOOLS = 1000
CALL = make_tool_call("greet_7", {"name": "Ada"}, "Hello, Ada, from tool 7")
EVERY_TOOL = [make_tool_call(f"greet_{n}", {"name": f"Zoë {n}"}, f" {n}, from tool {n}") for n in range(TOOLS)]
LIST = Call("tools/list", {}, "Greets a person", TOOLS)

_FLOW = """\
triggers:
  - name: greet_{n}
    description: Greets a person, as tool {n}.
    parameters:
      name: {{type: string, description: Who to greet}}
returns: ["Hello, {{{{ input.name }}}}, from tool {n}"]
"""

_FASTMCP = f"""\
import sys
from typing import Annotated

import uvloop
from fastmcp import FastMCP

server = FastMCP("peer")


def add(n):
    async def greet(name: Annotated[str, "Who to greet"]) -> str:
        return f"Hello, {{name}}, from tool {{n}}"

    server.tool(greet, name=f"greet_{{n}}", description=f"Greets a person, as tool {{n}}.", output_schema=None)


for n in range({TOOLS}):
    add(n)
options = {{"transport": "http", "port": int(sys.argv[1])}} if sys.argv[1:] else {{}}
uvloop.run(server.run_async(show_banner=False, log_level="ERROR", **options))
"""

# Toolbox has no plain template. Selecting a string from SQLite in memory is its cheapest tool.
_TOOLBOX_SOURCE = 'kind: source\nname: memory\ntype: sqlite\ndatabase: ":memory:"\n'
_TOOLBOX_TOOL = """\
---
kind: tool
name: greet_{n}
type: sqlite-sql
source: memory
description: Greets a person, as tool {n}.
parameters:
  - {{name: name, type: string, description: Who to greet}}
statement: SELECT 'Hello, ' || ? || ', from tool {n}' AS text
"""

# The minimum that a server on uvicorn can cost: it parses no message and checks nothing.
_FIXED_REPLY = f"""\
import sys

import uvicorn


async def app(scope, receive, send):
    await receive()
    headers = [(b"content-length", b"{len(CALL.expected)}")]
    await send({{"type": "http.response.start", "status": 200, "headers": headers}})
    await send({{"type": "http.response.body", "body": {CALL.expected.encode()}}})


uvicorn.run(app, port=int(sys.argv[1]), lifespan="off", access_log=False, proxy_headers=False, server_header=False)
"""


class ServerCommands(NamedTuple):
    stdio: list
    http: Callable[[int], list]


def prepare_flowops(directory: Path) -> ServerCommands:
    (directory / "flows").mkdir()
    for n in range(TOOLS):
        (directory / f"flows/greet_{n}.yaml").write_text(_FLOW.format(n=n))
    subprocess.run([*FLOWOPS, "-C", directory, "compile"], check=True, capture_output=True)
    serve = [*FLOWOPS, "serve", "--bundle", directory / ".flowops/bundle.json"]
    return ServerCommands(serve, lambda port: [*serve, "--http", port])


def prepare_fastmcp(directory: Path) -> ServerCommands:
    (directory / "peer.py").write_text(_FASTMCP)
    serve = [PEERS / "python", directory / "peer.py"]
    return ServerCommands(serve, lambda port: [*serve, port])


def prepare_toolbox(directory: Path) -> ServerCommands:
    (directory / "tools.yaml").write_text(_TOOLBOX_SOURCE + "".join(_TOOLBOX_TOOL.format(n=n) for n in range(TOOLS)))
    binary = next(PEERS.parent.glob("lib/*/site-packages/toolbox_server/bin/toolbox"))
    serve = [binary, "--disable-version-check", "--log-level", "ERROR", "--config", directory / "tools.yaml"]
    return ServerCommands([*serve, "--stdio"], lambda port: [*serve, "--address", "127.0.0.1", "--port", port])


def time_http_start(commands: ServerCommands) -> float:
    with start_http_server(commands.http) as server:
        send_once(server, LIST)
        return time.perf_counter() - server.started


def time_stdio_start(commands: ServerCommands) -> float:
    started = time.perf_counter()
    with connect_stdio(commands.stdio) as send:
        send(LIST)
        return time.perf_counter() - started


def compare_with_peers(
    label: str, samples: list[float], unit: str, fastmcp_goal=None, toolbox_goal=None
) -> Iterable[BenchmarkResult]:
    """Yield one result against each peer; `samples` is flowops, FastMCP, Toolbox."""
    ours, fastmcp_cost, toolbox_cost = (sample * (1e6 if unit.startswith("µs") else 1) for sample in samples)
    yield BenchmarkResult(label, ours, toolbox_cost, "MCP Toolbox", unit, toolbox_goal)
    yield BenchmarkResult(label, ours, fastmcp_cost, "FastMCP", unit, fastmcp_goal)


def measure() -> Iterable[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as directory:
        all_commands = [prepare(Path(directory)) for prepare in (prepare_flowops, prepare_fastmcp, prepare_toolbox)]
        with ExitStack() as stack:
            servers = [stack.enter_context(start_http_server(commands.http)) for commands in all_commands]
            bare = stack.enter_context(start_http_server(lambda port: [sys.executable, "-c", _FIXED_REPLY, port]))

            def measure_cpu(*calls: Call, targets: list = servers, **options: object) -> list[float]:
                return measure_interleaved(
                    lambda server: measure_request_cpu(server, *calls, seconds=1, **options), targets, 9
                )

            *samples, baseline = measure_cpu(CALL, targets=[*servers, bare])
            yield from compare_with_peers("tools/call, modern HTTP", samples, "µs CPU", toolbox_goal=1 / 2)
            yield BenchmarkResult(
                "tools/call, modern HTTP", samples[0] * 1e6, baseline * 1e6, "a fixed reply on uvicorn", "µs CPU"
            )
            for server in servers:
                send_once(server, *EVERY_TOOL)
            yield from compare_with_peers("tools/call, each tool in turn", measure_cpu(*EVERY_TOOL), "µs CPU")
            with_token = measure_cpu(CALL._replace(requests_progress=True))
            yield from compare_with_peers("tools/call, asking for progress", with_token, "µs CPU")
            yield from compare_with_peers(
                "tools/call, legacy HTTP", measure_cpu(CALL, era="legacy"), "µs CPU", fastmcp_goal=1 / 4
            )
            yield from compare_with_peers(
                "tools/list, modern HTTP", measure_cpu(LIST, callers=2), "µs CPU", toolbox_goal=1 / 2
            )
            resident = [measure_resident_megabytes(server.pid) for server in servers]
            yield from compare_with_peers("memory while serving", resident, "MB", fastmcp_goal=1)
        trips = measure_interleaved(
            lambda commands: time_stdio_round_trip(commands.stdio, CALL, seconds=1), all_commands, 5
        )
        yield from compare_with_peers("tools/call, stdio round trip", trips, "µs", fastmcp_goal=1 / 4)
        seconds = measure_interleaved(time_http_start, all_commands, 5)
        yield from compare_with_peers("start to first tools/list, HTTP", seconds, "s", fastmcp_goal=1 / 2)
        starts = [partial(time_stdio_start, commands) for commands in all_commands]
        importing = partial(time_command, [sys.executable, "-c", "import mcp.server, os; os._exit(0)"])
        *seconds, baseline = time_interleaved(*starts, importing, rounds=5)
        yield from compare_with_peers("start to first tools/list, stdio", seconds, "s", fastmcp_goal=1 / 2)
        yield BenchmarkResult("start to first tools/list, stdio", seconds[0], baseline, "importing the MCP SDK")

"""Whether one call's cost grows linearly with its size: each shape at full size against a tenth of it.

Start-up would hide growth, so each process first runs the same shape at size 1. Time is then that of the call alone,
and memory is the peak above what the process held before it. `flowops run` is measured likewise, several times in one
process, and includes reading and checking the flow. Secrets are set, so everything is searched for them.
"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import FLOWOPS, MAX_GROWTH, BenchmarkResult, measure_interleaved
from benchmarks.load import Call, connect_http, make_tool_call, start_http_server

LONG_SECONDS = 2.0  # a call that takes longer is timed only once
MIN_MEGABYTES = 1.0  # less than this is lost in what the allocator already holds
SECRETS = {f"SCALE_KEY_{n}": f"sk-{n}/Zm9vYmFy+cXV4=" for n in range(3)}
WITH_SECRETS = ["env", *map("=".join, SECRETS.items())]
LINE = 'Café "Zoë" opens at nine, and closes when the last guest has gone home; ask there for the way to 7.\n'
ROW = {"id": 12345, "title": "A lamp from Café Zoë", "price": 12.5, "tags": ["home", "light"], "sold": False}

_API = f"""\
import json
import sys
from functools import cache

import uvloop
from aiohttp import web


@cache
def rows(count):
    return json.dumps([{ROW!r}] * count, ensure_ascii=False).encode()


async def respond(request):
    return web.Response(body=rows(int(request.query.get("rows", 0))), content_type="application/json")


app = web.Application()
app.router.add_get("/{{item}}", respond)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
"""

# It starts at once, so that it hides no growth in `flowops run`, which starts it for each call.
_UPSTREAM = f"""\
import json
import sys

for request in map(json.loads, sys.stdin):
    result = {{"protocolVersion": "2025-11-25", "tools": [{{"name": "lines", "inputSchema": {{"type": "object"}}}}]}}
    if request["method"] == "tools/call":
        result = {{"content": [{{"type": "text", "text": {LINE!r} * request["params"]["arguments"]["n"]}}]}}
    if "id" in request:
        print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], "result": result}}), flush=True)
"""

# Runs the command line once for each project that it is given on a line of its input.
_RUNNER = """\
import sys

from flowops.cli.main import main

for line in sys.stdin:
    sys.argv[1:] = ["-C", line.strip(), "run", "it", "--json"]
    try:
        main()
    except SystemExit:
        print("\\0", flush=True)
"""


class Case(NamedTuple):
    flow: dict
    expected: str
    repeats: int = 1


def make_text_case(steps: dict, returns: str, text: str) -> Case:
    return Case({"steps": steps, "returns": [returns]}, json.dumps(text, ensure_ascii=False))


def make_chain_case(count: int, barriers: bool = False) -> Case:
    steps = {"s0": {"value": 0}}
    for n in range(1, count):
        if barriers and n % 2:
            steps[f"s{n}"] = {"fail": "Too small", "when": f"steps.s{n - 1} < 0"}
        else:
            steps[f"s{n}"] = {"value": f"{{{{ steps.s{n - 1 - barriers} + 1 }}}}"}
    last = count - 1 - (barriers and count % 2 == 0)
    return make_text_case(steps, f"Got {{{{ steps.s{last} }}}}", f"Got {last // (1 + barriers)}")


def make_parallel_case(count: int) -> Case:
    steps = {f"s{n}": {"template": f"{{{{ vars.row.id }}}} {n}"} for n in range(count)}
    returns = ",".join(f"{{{{ steps.{name} }}}}" for name in steps)
    return make_text_case(steps, returns, ",".join(f"{ROW['id']} {n}" for n in range(count)))


def make_loop_case(step: dict, attribute: str, get_expected: Callable[[int], object]) -> Callable[[int], Case]:
    return lambda count: make_text_case(
        {"each": {"for_each": f"range({count})", **step}},
        f"{{{{ steps.each | join(','{attribute and f', attribute={attribute!r}'}) }}}}",
        ",".join(str(get_expected(n)) for n in range(count)),
    )


def make_lines_case(steps: Callable[[int], dict], returns: str) -> Callable[[int], Case]:
    return lambda count: make_text_case(steps(count), returns, LINE * count)


def make_rows_case(step: Callable[[int], dict], read: str) -> Callable[[int], Case]:
    return lambda count: Case({"steps": {"it": step(count)}, "output": {"rows": read}}, ROW["title"], count)


SHAPES = {
    "1,000 steps in a chain": (1000, make_chain_case),
    "1,000 steps side by side": (1000, make_parallel_case),
    "1,000 steps, half of them barriers": (1000, lambda count: make_chain_case(count, barriers=True)),
    "for_each over 10,000, value": (
        10_000,
        make_loop_case({"value": {"twice": "{{ item * 2 }}"}}, "twice", lambda n: n * 2),
    ),
    "for_each over 10,000, template": (10_000, make_loop_case({"template": "No. {{ item }}"}, "", "No. {}".format)),
    "for_each over 10,000, flow": (
        10_000,
        make_loop_case({"flow": {"id": "inner", "args": {"n": "{{ item }}"}}}, "text", "Inner {}".format),
    ),
    "for_each over 10,000, http": (
        10_000,
        make_loop_case({"http": {"api": "it", "path": "/{{ item }}"}}, "status", lambda _: 200),
    ),
    "10 MB of text": (
        100_000,
        make_lines_case(lambda n: {"it": {"template": f"{{{{ vars.line * {n} }}}}"}}, "{{ steps.it }}"),
    ),
    "10 MB of JSON output": (
        100_000,
        make_rows_case(lambda n: {"value": f"{{{{ [vars.row] * {n} }}}}"}, "{{ steps.it }}"),
    ),
    "10 MB from an API": (
        100_000,
        make_rows_case(lambda n: {"http": {"api": "it", "path": "/all", "query": {"rows": n}}}, "{{ steps.it.body }}"),
    ),
    "10 MB from an MCP server": (
        100_000,
        make_lines_case(
            lambda n: {"it": {"mcp": {"server": "it", "tool": "lines", "args": {"n": n}}}}, "{{ steps.it.text }}"
        ),
    ),
    "10 MB from a command": (
        100_000,
        make_lines_case(
            lambda n: {"it": {"command": {"argv": ["head", "-n", str(n), "../lines.txt"]}}}, "{{ steps.it.stdout }}"
        ),
    ),
}


def write_flow(root: Path, name: str, flow: dict, **trigger: object) -> None:
    (root / "flows").mkdir(parents=True, exist_ok=True)
    (root / f"flows/{name}.yaml").write_text(json.dumps({"triggers": [{"name": name, **trigger}], **flow}))


def write_base(temporary: Path, api: str) -> Path:
    """Write the settings, the pin and the callee that every shape's project starts from."""
    base, upstream = temporary / "base", temporary / "upstream.py"
    (temporary / "lines.txt").write_text(LINE * 100_000, encoding="utf-8")
    upstream.write_text(_UPSTREAM, encoding="utf-8")
    write_flow(base, "inner", {"returns": ["Inner {{ input.n }}"]}, parameters={"n": "integer"})
    settings = {
        "vars": {"line": LINE, "row": ROW},
        "secrets": list(SECRETS),
        "apis": {"it": {"url": api}},
        "servers": {"it": {"command": sys.executable, "args": ["-S", str(upstream)]}},
    }
    (base / "flowops.yaml").write_text(json.dumps(settings))
    subprocess.run([*FLOWOPS, "-C", base, "mcp", "sync"], check=True, capture_output=True)
    return base


class Client(NamedTuple):
    pid: int
    call: Callable[[int, Call], None]  # makes the call of this size, and checks its response


@contextmanager
def start_piped(command: list) -> Iterator[tuple[int, Callable[[bytes, bytes], bytes]]]:
    """Yield the process id, and a function that sends a line and reads up to a terminator."""
    with subprocess.Popen(
        [*WITH_SECRETS, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:

        def exchange(line: bytes, terminator: bytes) -> bytes:
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            reply = bytearray()
            while not reply.endswith(terminator) and (chunk := process.stdout.read1(2**20)):
                reply += chunk
            return reply

        yield process.pid, exchange


@contextmanager
def connect_by_run(root: Path) -> Iterator[Client]:
    with start_piped([sys.executable, "-c", _RUNNER]) as (pid, exchange):
        yield Client(pid, lambda size, call: call.check(exchange(f"{root}_{size}".encode(), b"\0\n")))


@contextmanager
def connect_by_stdio(root: Path) -> Iterator[Client]:
    with start_piped([*FLOWOPS, "-C", root, "serve"]) as (pid, exchange):
        yield Client(pid, lambda _, call: call.check(exchange(call.encode("modern"), b"\n")))


@contextmanager
def connect_by_http(root: Path) -> Iterator[Client]:
    with (
        start_http_server(lambda port: [*WITH_SECRETS, *FLOWOPS, "-C", root, "serve", "--http", port]) as server,
        asyncio.Runner() as runner,
    ):
        stack = AsyncExitStack()
        send = runner.run(stack.enter_async_context(connect_http(server.url, "modern")))
        try:
            yield Client(server.pid, lambda _, call: runner.run(send(call)))
        finally:
            runner.run(stack.aclose())


def read_peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure_growth(label: str, client: Client, calls: dict[int, Call]) -> Iterator[BenchmarkResult]:
    def time_call(size: int, call: Call) -> float:
        started = time.perf_counter()
        client.call(size, call)
        return time.perf_counter() - started

    def time_repeated_call(size: int) -> float:
        """Check only the end of the response: searching 10 MB again would time the client."""
        return time_call(size, calls[size]._replace(expected=calls[size].expected[-200:], repeats=1))

    _, tenth, full = calls
    client.call(1, calls[1])
    Path(f"/proc/{client.pid}/clear_refs").write_text("5")  # the peak starts again from what is resident now
    idle, peaks, times = read_peak_megabytes(client.pid), [], []
    for size in (tenth, full):
        times.insert(0, time_call(size, calls[size]))
        peaks.insert(0, max(read_peak_megabytes(client.pid) - idle, MIN_MEGABYTES))
    if times[0] < LONG_SECONDS:
        times = measure_interleaved(time_repeated_call, (full, tenth), rounds=3 if times[0] > 0.4 else 9)
    yield BenchmarkResult(label, *(each * 1000 for each in times), "a tenth", "ms", MAX_GROWTH)
    yield BenchmarkResult(label, *peaks, "a tenth", "MB", MAX_GROWTH)


def measure(only: str = "") -> Iterable[BenchmarkResult]:
    with (
        tempfile.TemporaryDirectory() as temporary,
        start_http_server(lambda port: [sys.executable, "-c", _API, port]) as api,
    ):
        base = write_base(Path(temporary), api.url.removesuffix("/mcp"))
        for number, (shape, (full, make)) in enumerate(SHAPES.items()):
            if only not in shape:
                continue
            served, calls = shutil.copytree(base, Path(temporary, f"shape_{number}")), {}
            for size in (1, full // 10, full):
                case = make(size)
                write_flow(served, f"size_{size}", case.flow)
                write_flow(shutil.copytree(base, Path(f"{served}_{size}")), "it", case.flow)
                calls[size] = make_tool_call(f"size_{size}", {}, case.expected, case.repeats)
            for interface, connect in (("run", connect_by_run), ("stdio", connect_by_stdio), ("HTTP", connect_by_http)):
                with connect(served) as client:
                    yield from measure_growth(f"{shape}, {interface}", client, calls)

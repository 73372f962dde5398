"""Serving a bundle of 10,000 flows, against one of 1,000."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.harness import (
    FLOWOPS,
    MAX_GROWTH,
    BenchmarkResult,
    generate_project,
    measure_interleaved,
    measure_resident_megabytes,
)
from benchmarks.load import Call, RunningServer, make_tool_call, measure_request_cpu, send_once, start_http_server

SIZES = (10_000, 1000)
CALL = make_tool_call("describe_item_7", {"name": "lamp"}, "Amount: 21")


def make_list_call(flows: int) -> Call:
    return Call("tools/list", {}, '"name":"describe_item_', flows)


@contextmanager
def start_and_list(directory: Path, flows: int) -> Iterator[RunningServer]:
    bundle = directory / f"{flows}/.flowops/bundle.json"
    with start_http_server(lambda port: [*FLOWOPS, "serve", "--bundle", bundle, "--http", port]) as server:
        send_once(server, make_list_call(flows))
        yield server


def make_growth_result(label: str, samples: list[float], unit: str, scale: float = 1) -> BenchmarkResult:
    return BenchmarkResult(
        f"{label}, 10,000 flows", *(sample * scale for sample in samples), "a tenth", unit, MAX_GROWTH
    )


def measure() -> Iterable[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        for flows in SIZES:
            generate_project(directory / str(flows), flows)

        def time_start(flows: int) -> float:
            with start_and_list(directory, flows) as server:
                return time.perf_counter() - server.started

        yield make_growth_result("start to first tools/list", measure_interleaved(time_start, SIZES), "s")
        with ExitStack() as stack:
            servers = {flows: stack.enter_context(start_and_list(directory, flows)) for flows in SIZES}
            lists = measure_interleaved(
                lambda n: measure_request_cpu(servers[n], make_list_call(n), callers=2, seconds=2), SIZES, 5
            )
            yield make_growth_result("tools/list", lists, "ms CPU", 1e3)
            calls = measure_interleaved(lambda n: measure_request_cpu(servers[n], CALL, seconds=1), SIZES, 5)
            yield make_growth_result("tools/call", calls, "µs CPU", 1e6)
            yield make_growth_result(
                "memory while serving", [measure_resident_megabytes(servers[n].pid) for n in SIZES], "MB"
            )

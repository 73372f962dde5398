"""The time from saving one flow among 1,000 to the first call that returns the change."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import (
    FLOWOPS,
    BenchmarkResult,
    generate_project,
    make_flow_path,
    make_flow_text,
    time_cold_lint,
)
from benchmarks.load import connect_http, make_tool_call, start_http_server

EDITED = 500


async def time_reloads(root: Path, url: str, edits: int = 9) -> list[float]:
    times = []
    async with connect_http(url, "modern") as send:
        for edit in range(edits):
            await asyncio.sleep(1)
            call = make_tool_call(f"describe_item_{EDITED}", {"name": "lamp"}, f"Edit {edit} ")
            saved = time.perf_counter()
            (root / make_flow_path(EDITED)).write_text(make_flow_text(EDITED).replace("Report", f"Edit {edit}"))
            while len(times) == edit:
                if time.perf_counter() - saved > 60:
                    raise RuntimeError("the edit was not served")
                with suppress(RuntimeError):  # the reply is still the old one
                    await send(call)
                    times.append(time.perf_counter() - saved)
                await asyncio.sleep(0.005)
    return times


def measure() -> Iterable[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as directory:
        root = generate_project(Path(directory))
        lint = statistics.median(map(time_cold_lint, [root] * 3))
        for flags in (["--watch"], ["--watch", "--locked"]):
            with start_http_server(
                lambda port, flags=flags: [*FLOWOPS, "-C", root, "serve", *flags, "--http", port]
            ) as server:
                served = statistics.median(asyncio.run(time_reloads(root, server.url)))
            yield BenchmarkResult(
                f"one edit among 1,000 flows, {' '.join(flags)}", served, lint, "cold lint", goal=1 / 4
            )

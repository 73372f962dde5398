"""The latency of `flowops lsp`, in small and large projects and flows."""

import asyncio
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from lsprotocol import types

from benchmarks.harness import MAX_GROWTH, BenchmarkResult, generate_project, make_flow_path, time_cold_lint
from tests.support.large_flow import build_large_flow
from tests.support.lsp_client import start_editor

KEYSTROKES = 11


async def _measure_latencies(root: Path, file: str, step: str) -> dict[str, float]:
    """Type a line that misspells `step` at the end of the file, and return each request's median latency."""
    text = (root / file).read_text() + f'  - "{{{{ steps.{step} }}}}"\n'
    known, edited = (types.Position(text.count("\n") - up, len('  - "{{ steps.')) for up in (1, 0))
    latencies = defaultdict(list)

    async def time_request(label, request):
        started = time.perf_counter()
        result = await request
        latencies[label].append(time.perf_counter() - started)
        return result

    started = time.perf_counter()
    async with start_editor(root) as editor:
        client, document = editor.client, editor.get_document(file)
        editor.set_text(file, text)
        assert await editor.wait_for_diagnostics(file) == []
        latencies["start"].append(time.perf_counter() - started)
        for length in range(1, KEYSTROKES + 1):
            word = "x" * length
            editor.set_text(file, text + f'  - "{{{{ steps.{word} }}}}"\n')
            (found,) = await time_request("keystroke", editor.wait_for_diagnostics(file))
            assert f"`{word}`" in found.message
            items = await time_request(
                "completion", client.text_document_completion_async(types.CompletionParams(document, edited))
            )
            assert step in [item.label for item in items]
            hover = await time_request("hover", client.text_document_hover_async(types.HoverParams(document, known)))
            assert hover.contents.value.startswith(f"{step}: ")
            location = await time_request(
                "definition", client.text_document_definition_async(types.DefinitionParams(document, known))
            )
            assert text.split("\n")[location.range.start.line].startswith(f"  {step}:")
    return {label: statistics.median(times) for label, times in latencies.items()}


def _measure_project(flows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as temporary:
        root = generate_project(Path(temporary), flows)
        latencies = asyncio.run(_measure_latencies(root, make_flow_path(flows // 2), "summary"))
        return latencies | ({"lint": statistics.median(map(time_cold_lint, [root] * 3))} if flows <= 1000 else {})


def _measure_flow(steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as temporary:
        (root := Path(temporary)).joinpath("flows").mkdir()
        (root / "flows/large.yaml").write_text(build_large_flow(steps))
        return asyncio.run(_measure_latencies(root, "flows/large.yaml", "s1"))


def measure():
    few, some, many, short, long = (
        _measure_project(10),
        _measure_project(1000),
        _measure_project(10_000),
        _measure_flow(100),
        _measure_flow(1000),
    )
    yield BenchmarkResult("lsp: start to first findings, 10 flows", few["start"], few["lint"], "cold lint")
    yield BenchmarkResult("lsp: start to first findings, 1,000 flows", some["start"], some["lint"], "cold lint")
    yield BenchmarkResult("lsp: keystroke, 1,000 flows", some["keystroke"], some["lint"], "cold lint", goal=0.1)
    for label in ("start", "keystroke"):
        yield BenchmarkResult(f"lsp: {label}, 10,000 flows", many[label], some[label], "1,000 flows", goal=MAX_GROWTH)
    for label in ("completion", "hover", "definition"):
        yield BenchmarkResult(f"lsp: {label}, 10,000 flows", many[label], few[label], "10 flows")
    for label in ("keystroke", "completion"):
        yield BenchmarkResult(
            f"lsp: {label} in a 1,000-step flow", long[label], short[label], "100 steps", goal=MAX_GROWTH
        )

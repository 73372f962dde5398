"""Bounds on the processes and the memory that concurrent calls take."""

import asyncio

import pytest
from support.fake_upstream import FakeUpstream
from support.serving import wait_until_async

from flowops.connectors import command, reservation
from flowops.connectors.mcp import stdio
from flowops.engine.attempt import StepAttempt

pytestmark = pytest.mark.anyio
SCRIPT = "echo >> started; until test -e finish; do sleep 0.02; done"


@pytest.fixture
def memory_released(monkeypatch):
    """Make a reservation of over 1 MB wait until the returned event is set."""
    event = asyncio.Event()

    async def reserve_memory(attempt, byte_count):
        if byte_count > 1_000_000:
            await event.wait()

    monkeypatch.setattr(StepAttempt, "reserve_memory", reserve_memory)
    return event


@pytest.fixture
def exhausted_budget(monkeypatch, memory_released):
    monkeypatch.setattr(reservation, "MAX_WAIT_SECONDS", 0.05)


async def test_commands_over_limit_queue_and_time_out_unsent(flow, project, monkeypatch):
    monkeypatch.setattr(command, "MAX_RUNNING_COMMANDS", 2)
    steps = f"""
        slow: {{when: not input.is_quick, command: {{argv: [sh, -c, '{SCRIPT}']}}}}
        quick: {{when: input.is_quick, timeout: 200ms, command: {{argv: [touch, ran]}}}}
    """
    flow.write(steps, parameters="is_quick: boolean")
    project.write({"started": ""})
    async with flow.open_session() as call:
        calls = asyncio.gather(*(call({"is_quick": False}) for _ in range(4)))
        await wait_until_async(lambda: len(project.read("started")) >= 2)
        queued = await call({"is_quick": True})
        started_count = len(project.read("started"))
        project.write({"finish": ""})
        assert [result.text for result in await calls] == ["done"] * 4
    assert (started_count, queued.code, queued.writes, (project.root / "ran").exists()) == (2, "TIMEOUT", [], False)


async def test_http_response_waits_for_memory_and_its_write_is_still_reported(flow, api, exhausted_budget):
    api.on("/", "x" * 3_000_000)
    async with flow.write_step("http: {url: $API, method: POST}").open_session() as call:
        result = await call()
    assert (result.code, result.writes) == ("LIMIT", [("it", "done")])


async def test_command_output_waits_for_memory(flow, exhausted_budget):
    async with flow.write_step("command: {argv: [head, -c, '3000000', /dev/zero]}").open_session() as call:
        assert "too little free memory" in (await call()).error


@pytest.mark.parametrize("transport", ["stdio", "events", "json"])
async def test_mcp_result_waits_for_memory(project, exhausted_budget, transport):
    server = FakeUpstream(project)
    if transport != "stdio":
        server.serve_http(f"--{transport}")
    try:
        result = await project.call_async("act", {"how": "large"})
    finally:
        server.stop()
    assert "too little free memory" in result["content"][0]["text"]


async def test_backlog_of_unparsed_results_is_bounded(project, monkeypatch, memory_released):
    monkeypatch.setattr(stdio, "MAX_BACKLOG_BYTES", 0)
    FakeUpstream(project).configure_stdio(limits={"result_bytes": "4MB"})
    async with project.open_engine() as manager:
        calls = [
            asyncio.create_task(manager.call(manager.bundle.callable["act"].key, {"how": "large"})) for _ in range(2)
        ]
        await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        memory_released.set()
        assert {outcome.code for outcome in await asyncio.gather(*calls)} == {"LIMIT", None}

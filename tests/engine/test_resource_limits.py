"""Bounds on the tasks, memory and event loop time that runs take."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.mock_server import RawResponse
from support.serving import TIMEOUT_SECONDS, wait_until

from flowops.engine import memory, time_slicer
from flowops.engine.attempt import StepAttempt
from flowops.engine.engine import Engine
from flowops.engine.live_runtime import LiveRuntime
from flowops.steps.runtime import Answer

pytestmark = pytest.mark.anyio

LARGE_TEXT = "x" * 400_000
SETTINGS = "limits: {result_bytes: 500KiB}"  # so runs may retain 12 MB


@pytest.fixture
def budget(monkeypatch):
    monkeypatch.setattr(memory, "MEMORY_BUDGET", budget := memory.MemoryBudget(500_000))
    yield budget
    assert (budget.reserved_bytes, budget.retained_bytes, budget.overdraft_holder) == (0, 0, None)


async def test_doubled_callees_start_a_bounded_number_of_tasks(flow, project):
    trigger = "triggers: [{name: Call, as: internal}]\nreturns: [ok]\n"
    for level in range(11):
        step = f"{{flow: level{level + 1}, retry: {{}}}}"
        project.write({f"flows/level{level}.yaml": f"{trigger}steps: {{a: {step}, b: {step}}}"})
    project.write({"flows/level11.yaml": trigger})
    task_counts = []

    def count_tasks(record):
        if record.path.count(".") == 11 and record.path.endswith(".a" * 6):
            task_counts.append(len(asyncio.all_tasks()))

    async with flow.write("it: {flow: level0}").open_session() as call:
        assert (await call(on_step=count_tasks)).text == "done"
    assert 100 < max(task_counts) < 1100


async def test_event_loop_iterates_between_calls_that_overrun_their_slice(flow, monkeypatch):
    monkeypatch.setattr(time_slicer, "_SLICE_SECONDS", 0.0005)
    flow.project.write({"flows/main.yaml": "triggers: [{name: Go}]\nreturns: ['{{ range(9000) | join }}']"})
    async with flow.open_session() as call:
        tasks = [asyncio.create_task(call()) for _ in range(4)]
        finished_counts = []
        while (count := sum(task.done() for task in tasks)) < 4:
            finished_counts.append(count)
            await asyncio.sleep(0)
    assert all(finished_counts.count(count) >= 8 for count in (1, 2, 3))


def test_run_over_memory_limit_fails(flow, budget):
    steps = "\n".join(f"copy{index}: {{value: '{{{{ input.text }}}}'}}" for index in range(40))
    assert flow.write(steps, parameters="text: string", settings=SETTINGS).call(text=LARGE_TEXT).code == "LIMIT"


def test_loop_releases_memory_of_its_callees(flow, api, project, budget):
    api.on("/", LARGE_TEXT)
    callee = "triggers: [{name: Call, as: internal}]\nsteps: {read: {http: {url: $API/}}}\nreturns: [ok]"
    project.write({"flows/callee.yaml": flow.substitute(callee)})
    assert flow.write("each: {flow: callee, for_each: range(60)}", settings=SETTINGS).call().text == "done"


async def test_pending_questions_cannot_exhaust_memory(flow, budget):
    answer = asyncio.Future()
    flow.write("sure: {ask: Sure, when: input.ask}", parameters="text: string, ask: boolean", settings=SETTINGS)
    async with flow.open_session() as call:
        arguments = {"text": LARGE_TEXT, "ask": True}
        tasks = [asyncio.create_task(call(arguments, ask=lambda _: asyncio.shield(answer))) for _ in range(40)]
        assert (await tasks[-1]).code == "LIMIT"
        assert (await call(arguments | {"ask": False})).text == "done"
        answer.set_result(Answer(True))
        assert not (await asyncio.gather(*tasks))[0].is_error


async def test_waiting_for_memory_does_not_count_against_a_writes_timeout(flow, budget):
    class LargeResponseRuntime(LiveRuntime):
        async def send(self, request, step):
            await step.reserve_memory(1_000_000)
            if step.path == "read":
                is_reserved.set()
                await asyncio.Event().wait()
            return step.mock_response({})

    is_reserved = asyncio.Event()
    steps = """
        read: {http: {url: $API}, when: input.read, timeout: 300ms}
        write: {http: {url: $API, method: POST}, timeout: 100ms}
    """
    async with flow.write(steps, parameters="read: boolean").project.open_engine() as manager:
        engine, key = (
            Engine(manager.environment, LargeResponseRuntime(manager.environment, {})),
            manager.bundle.callable["go"].key,
        )
        reader = asyncio.create_task(engine.call(key, {"read": True}))
        await is_reserved.wait()
        assert (await engine.call(key, {"read": False})).code is None
        assert reader.done() and reader.result().code == "TIMEOUT"


@pytest.mark.parametrize("item", ['{"a":1}', '{"a":{"a":{}}}', "[[[[[[]]]]]]"])
def test_containers_count_at_their_parsed_size(flow, api, budget, item):
    api.on("/", [json.loads(item)] * (480_000 // len(json.dumps([json.loads(item)]))))
    steps = "\n".join(f"read{index}: {{http: {{url: $API}}}}" for index in range(2))
    assert flow.write(steps, "done", settings=SETTINGS).call().code == "LIMIT"


def test_only_received_bytes_are_reserved(flow, api, monkeypatch):
    reserved = []

    async def record_reservation(attempt, byte_count):
        reserved.append(byte_count)

    monkeypatch.setattr(StepAttempt, "reserve_memory", record_reservation)
    api.on("/", RawResponse(b"HTTP/1.1 200 OK\r\nContent-Length: 12000000\r\n\r\n" + b"x" * 10_000))
    assert flow.write_step("http: {url: $API}").call().code == "EXECUTION_ERROR"
    assert 10_000 <= sum(reserved) < 100_000


def test_waiter_in_another_thread_is_woken(budget):
    async def wait_for_release():
        await asyncio.wait_for(memory.MemoryAccount(0).wait_for_release(), 2 * TIMEOUT_SECONDS)

    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(asyncio.run, wait_for_release())
        wait_until(lambda: budget.waiters)
        budget.notify_waiters()
        assert finished.result(TIMEOUT_SECONDS) is None

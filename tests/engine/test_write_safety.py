"""Idempotency keys, cancellation between writes, and the reporting of unknown writes."""

import asyncio
import json

import pytest
from support.mock_server import DROP, MockResponse

from flowops.engine.call_types import ResumeRequest
from flowops.steps.runtime import Answer

pytestmark = pytest.mark.anyio

KEYED_POST = 'http: {method: POST, url: $API/write, headers: {Idempotency-Key: "{{ run.idempotency_key }}"}}'


def write_callee(flow, steps, name="callee"):
    trigger = "triggers: [{name: Call, as: internal, parameters: {n: {type: integer, default: 0}}}]"
    flow.project.write({f"flows/{name}.yaml": flow.substitute(f"{trigger}\nsteps: {{{steps}}}\nreturns: [ok]")})


def post(path):
    return f'http: {{method: POST, url: "$API/{path}"}}'


def get_keys(api):
    return [request.headers["idempotency-key"] for request in api.requests]


def test_each_step_item_round_and_run_has_its_own_idempotency_key(flow, api):
    write_callee(flow, f"plain: {{{KEYED_POST}}}, each: {{{KEYED_POST}, for_each: '[1, 1]'}}")
    flow.write(f"""
        plain: {{{KEYED_POST}}}
        each: {{{KEYED_POST}, for_each: '[1, 1]'}}
        rounds: {{{KEYED_POST}, repeat: {{until: index == 1}}}}
        nested: {{flow: callee, for_each: '[1, 1]'}}
    """)
    assert flow.call().text == flow.call().text == "done"
    assert len(set(get_keys(api))) == len(api.requests) == 22


@pytest.mark.parametrize("step", [KEYED_POST, "flow: callee"])
def test_retry_reuses_the_key_and_resolves_an_unknown_write(flow, api, step):
    write_callee(flow, f"plain: {{{KEYED_POST}}}")
    api.on("/write", DROP, "ok")
    assert flow.write(f"it: {{{step}, idempotent: true, retry: {{wait: 0}}}}").call().texts == ["done"]
    first, second = get_keys(api)
    assert first == second


async def test_resumed_run_keeps_its_keys(flow, api):
    async with flow.write(f"sure: {{ask: Sure}}\nit: {{{KEYED_POST}}}").open_session() as call:
        resume = ResumeRequest((await call(pauses=True)).outcome.paused.state, Answer(True))
        await call(resume=resume)
        await call(resume=resume)
    first, second = get_keys(api)
    assert first == second


async def cancel_during(flow, api, path, count=1, **options):
    """Cancel a call while `count` requests to `path` are in flight, and return the writes that it reports."""
    held = api.hold(path)
    async with flow.open_session() as call:
        task = asyncio.create_task(call(**options))
        await asyncio.to_thread(api.wait_for, path, count)
        task.cancel()
        await asyncio.sleep(0)
        held.release()
        with pytest.raises(asyncio.CancelledError) as cancellation:
            await task
    return [(write.step, write.outcome) for write in getattr(cancellation.value, "writes", ())]


async def test_plain_steps_finish_after_a_cancellation(flow, api):
    write_callee(flow, f"read: {{http: {{url: $API/read}}}}, credit: {{{post('credit')}}}")
    flow.write(f"debit: {{{post('debit')}}}\nmapped: {{value: 1, for_each: '[1]'}}\nrest: {{flow: callee}}")
    assert await cancel_during(flow, api, "/debit") == [("debit", "done"), ("rest.credit", "done")]


async def test_cancellation_before_any_write_stops_the_run(flow, api):
    flow.write(f"read: {{http: {{url: $API/read}}}}\ndebit: {{{post('debit')}}}")
    assert await cancel_during(flow, api, "/read") == [] and api.paths == ["/read"]


@pytest.mark.parametrize(
    ("loop", "count"),
    [("for_each: '[1, 2, 3]'", 1), ("for_each: '[1, 2, 3]', concurrency: 2", 2), ("repeat: {until: 'false'}", 1)],
)
async def test_cancelled_loop_finishes_its_current_iterations(flow, api, loop, count):
    write_callee(flow, f"debit: {{{post('debit')}}}, credit: {{{post('credit')}}}")
    flow.write(f"each: {{flow: callee, {loop}, on_error: continue}}\nlast: {{{post('last')}}}")
    await cancel_during(flow, api, "/debit", count)
    assert sorted(api.paths) == ["/credit"] * count + ["/debit"] * count


async def test_cancelled_run_asks_no_question(flow, api):
    async def accept(question):
        return Answer(True)

    flow.write(f"debit: {{{post('debit')}}}\nsure: {{ask: Sure}}\ncredit: {{{post('credit')}}}")
    assert await cancel_during(flow, api, "/debit", ask=accept) == [("debit", "done")]


async def test_failing_progress_report_does_not_split_a_flow(flow, api):
    async def report_progress(*_):
        raise ConnectionResetError

    async with flow.write(f"debit: {{{post('debit')}}}\ncredit: {{{post('credit')}}}").open_session() as call:
        assert (await call(progress=report_progress)).text == "done"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (post("pay"), {"step": "it"}),
        (post("pay") + ", for_each: '[1, 2]'", {"step": "it", "index": 0}),
        ("flow: callee", {"step": "it.pay"}),
    ],
)
def test_unknown_write_reaches_the_caller_despite_on_error(flow, api, project, step, expected):
    write_callee(flow, f"pay: {{{post('pay')}}}")
    api.on("/pay", DROP, "ok")
    flow.write(f"it: {{{step}, on_error: continue}}")
    project.write({"flows/main.yaml": project.read("flows/main.yaml") + "output: {sent: true}\n"})
    result = project.call("go")
    assert result["_meta"]["flowops/writes"] == [expected | {"outcome": "unknown"}] and not result["isError"]
    assert "outcome unknown" in result["content"][-1]["text"] == result["structuredContent"]["flowops/warning"]


def test_read_only_flow_step_reports_no_writes(flow, api):
    write_callee(flow, f"search: {{{post('search')}}}")
    result = flow.write("it: {flow: callee, read_only: true}\nstop: {fail: Stop}").call()
    assert (result.writes, api.paths) == ([], ["/search"])


async def test_error_message_is_masked_for_observers_but_not_in_a_write(flow, api, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    api.on("/end", MockResponse(500))
    steps = """
        name: {value: postgres}
        broken: {fail: "{{ steps.name }} is down", on_error: continue}
        end: {http: {url: $API/end, json: "{{ errors.broken[0].message }}"}}
    """
    records = []
    async with flow.write(steps, settings="secrets: [DB_PASSWORD]").open_session() as call:
        result = await call(on_step=records.append, trace=True)
    assert json.loads(api.requests[0].body) == "postgres is down"
    assert "postgres" not in result.serialized + repr(records)

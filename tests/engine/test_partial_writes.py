"""A called flow that stops between its writes: its timeout is deferred, and its failure is always reported."""

import time

import pytest
from support.mock_server import MockResponse
from support.serving import serve_http, wait_until

from flowops.engine.call_types import ResumeRequest
from flowops.steps.runtime import Answer

DEBIT = "debit: {http: {method: POST, url: $API/debit}}"
CREDIT = "credit: {http: {method: POST, url: $API/credit}}"
READ = "read: {http: {url: $API/read}}"
TIMED_CALL = "it: {flow: callee, timeout: 500ms, on_error: continue}"


def write_callee(flow, *steps):
    text = f"triggers: [{{name: Call, as: internal}}]\nsteps: {{{', '.join(steps)}}}\nreturns: [ok]"
    flow.project.write({"flows/callee.yaml": flow.substitute(text)})


def respond_after_timeout(request):
    time.sleep(0.6)
    return "ok"


def test_timeout_lets_plain_steps_finish_after_a_write(flow, api):
    write_callee(flow, DEBIT, READ, CREDIT)
    api.on("/debit", respond_after_timeout)
    assert flow.write(TIMED_CALL, "{{ errors.it | length }} errors").call().texts == ["0 errors"]
    assert api.paths == ["/debit", "/read", "/credit"]


def test_timeout_before_any_write_stops_the_callee(flow, api):
    write_callee(flow, READ, DEBIT)
    held = api.hold("/read")
    assert flow.write(TIMED_CALL, "{{ errors.it[0].code }}").call().texts == ["TIMEOUT"]
    held.release()
    assert "/debit" not in api.paths


@pytest.mark.parametrize(
    "step",
    ["{ask: Sure}", "{http: {url: $API/read}, for_each: '[1]'}", "{http: {url: $API/read}, repeat: {until: 'true'}}"],
)
def test_timeout_stops_the_callee_at_a_loop_or_question_and_warns(flow, api, step):
    write_callee(flow, DEBIT, f"middle: {step}", CREDIT)
    api.on("/debit", respond_after_timeout)
    code, warning = flow.write(TIMED_CALL, "{{ errors.it[0].code }}").call().texts
    assert (code, api.paths) == ("TIMEOUT", ["/debit"]) and warning.endswith("`it.debit` (done).")


@pytest.mark.parametrize(
    ("modifier", "warned_count"),
    [("", 1), ("for_each: '[1, 2]',", 1), ("repeat: {until: 'false'},", 1), ("idempotent: true, retry: {wait: 0},", 0)],
)
def test_callee_that_fails_after_a_write_is_reported_unless_a_retry_succeeds(flow, api, modifier, warned_count):
    write_callee(flow, DEBIT, READ, CREDIT)
    api.on("/read", MockResponse(503), "ok")
    flow.write(f"items: {{flow: callee, when: 'false'}}\nit: {{flow: callee, {modifier} on_error: continue}}")
    result = flow.call()
    assert len(result.texts) == 1 + warned_count
    assert result.get("_meta", {}).get("flowops/writes", []) == [{"step": "it.debit", "outcome": "done"}] * warned_count


def test_callee_whose_only_write_was_rejected_adds_no_warning(flow, api):
    write_callee(flow, DEBIT, CREDIT)
    api.on("/debit", MockResponse(400))
    steps = "item: {http: {method: POST, url: $API/other}}\nit: {flow: callee, on_error: continue}"
    assert flow.write(steps).call().texts == ["done"]


@pytest.mark.anyio
@pytest.mark.parametrize("asks_in_callee", [True, False])
async def test_warning_survives_a_pause(flow, asks_in_callee):
    question = "sure: {ask: Sure}"
    write_callee(flow, DEBIT, *[question] * asks_in_callee, "stop: {fail: Stop}")
    flow.write("it: {flow: callee, on_error: continue}\n" + ("" if asks_in_callee else question))
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest((await call(pauses=True)).outcome.paused.state, Answer(True)))
    assert result.texts[-1].endswith("`it.debit` (done).")


def test_partial_write_is_logged(flow):
    write_callee(flow, DEBIT, "stop: {fail: Stop}")
    with serve_http(flow.write("it: {flow: callee, on_error: continue}").project.root) as server:
        server.call("go")
        [record] = wait_until(lambda: [record for record in server.records if record.get("event") == "call"])
    assert (record["outcome"], record["writes"]) == ("PARTIAL_WRITE", [{"step": "it.debit", "outcome": "done"}])

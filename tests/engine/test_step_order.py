"""Barriers, approvals and writes, as the upstream observes them."""

import asyncio
import json
import threading

import pytest
from support.mock_server import TIMEOUT_SECONDS, MockResponse

from flowops.engine.call_types import ResumeRequest
from flowops.steps.runtime import Answer

pytestmark = pytest.mark.anyio


async def test_reads_start_concurrently_when_inputs_are_ready(flow, api):
    slow = api.hold("/slow")
    api.on("/last", lambda _: slow.release())
    flow.write("""
        last: {http: {url: $API/last, query: {after: "{{ steps.quick.status }}"}}}
        slow: {http: {url: $API/slow}, timeout: 10s}
        quick: {http: {url: $API/quick}}
    """)
    async with flow.open_session() as call:
        assert (await call()).text == "done"


@pytest.mark.parametrize(
    "barrier",
    [
        "http: {method: DELETE, url: $API/write}",
        "http: {url: $API/write}, read_only: false",
        "command: {argv: ['true']}",
        "flow: writer",
        "ask: Sure?",
    ],
)
async def test_barrier_waits_for_earlier_steps_and_blocks_later_steps(flow, project, barrier):
    writer = "triggers: [{name: W, as: internal}]\nsteps: {w: {http: {method: POST, url: $API/write}}}\nreturns: [ok]"
    project.write({"flows/writer.yaml": flow.substitute(writer)})
    flow.write(f"""
        a: {{http: {{url: $API/a}}}}
        b: {{http: {{url: $API/b}}}}
        barrier: {{{barrier}}}
        below: {{http: {{url: $API/below}}}}
    """)
    events = []

    async def accept(question):
        return Answer(True)

    async with flow.open_session() as call:
        await call(ask=accept, on_step=lambda record: events.append((record.path, record.status)))
    index_of = events.index
    assert max(index_of(("a", "done")), index_of(("b", "done"))) < index_of(("barrier", "running"))
    assert index_of(("barrier", "done")) < index_of(("below", "running"))


def test_fail_step_guards_later_steps(flow, api):
    flow.write("""
        stock: {http: {url: $API/stock}}
        check: {when: "steps.stock.status == 200", fail: Sold out.}
        look: {http: {url: $API/look}}
        buy: {http: {method: POST, url: $API/buy}}
    """)
    assert (flow.call().error, api.paths) == ("Sold out.", ["/stock"])


def test_read_only_post_is_no_barrier(flow, api):
    search = api.hold("/search")
    api.on("/below", lambda _: search.release())
    flow.write("""
        search: {http: {method: POST, url: $API/search}, read_only: true, timeout: 10s}
        below: {http: {url: $API/below}}
    """)
    assert flow.call().text == "done"


@pytest.mark.parametrize(
    "steps",
    [
        "a: {value: '{{ steps.b.status }}'}\nw: {http: {method: POST, url: $API}}\nb: {http: {url: $API}}",
        "a: {value: 1, needs: [w]}\nw: {command: {argv: [ls]}}",
        "w: {http: {url: $API, json: '{{ steps.a }}'}}\na: {value: 1}",
    ],
)
def test_reading_across_a_barrier_is_an_error(flow, steps):
    findings = flow.write(steps, "{{ steps.a }}").lint()
    assert [rule for rule, severity, _ in findings if severity == "error"] == ["step-order"]


@pytest.mark.parametrize(
    ("step", "read_only", "open_world"),
    [
        ("value: 1", True, False),
        ("http: {url: $API}", True, True),
        ("http: {url: $API, method: HEAD}", True, True),
        ("http: {url: $API, method: DELETE}", False, True),
        ("http: {url: $API, json: {}}", False, True),
        ("http: {url: $API, json: {}}, read_only: true", True, True),
        ("http: {url: $API}, read_only: false", False, True),
        ("command: {argv: [ls]}", False, True),
        ("command: {argv: [ls]}, read_only: true", True, True),
        ("llm: {prompt: Hi}", True, True),
    ],
)
def test_annotations_are_derived_from_steps(flow, project, step, read_only, open_world):
    flow.write_step(step, settings="models: {default: {url: $API, model: m}}")
    project.run_cli("compile")
    annotations = json.loads(project.read("flowops.lock"))["tools"]["go"]["annotations"]
    assert (annotations["readOnlyHint"], annotations["openWorldHint"]) == (read_only, open_world)


async def test_failure_cancels_the_reads_in_flight(flow, api):
    api.hold("/slow")
    api.on("/broken", lambda _: api.wait_for("/slow") or MockResponse(500))
    flow.write("slow: {http: {url: $API/slow}}\nbroken: {http: {url: $API/broken}}")
    async with flow.open_session() as call:
        result = await call()
    assert {record.path: record.status for record in result.outcome.steps} == {"slow": "cancelled", "broken": "failed"}


def test_failed_run_lists_its_writes(flow, api):
    api.on("/b", MockResponse(409))
    flow.write("\n".join(f"{name}: {{http: {{method: POST, url: $API/{name}}}}}" for name in "abc"))
    result = flow.call()
    assert (result.writes, api.paths) == ([("a", "done"), ("b", "failed")], ["/a", "/b"])
    assert "`a` (done)" in result.error_summary


def test_gateways_timeout_leaves_a_write_unknown(flow, api):
    api.on("/", MockResponse(504))
    assert flow.write_step("http: {method: POST, url: $API}").call().writes == [("it", "unknown")]


def test_write_that_times_out_has_an_unknown_outcome(flow, api):
    api.hold("/")
    result = flow.write_step("http: {method: POST, url: $API}, timeout: 300ms, retry: {wait: 0}").call()
    assert (result.code, len(api.requests)) == ("TIMEOUT", 1)
    assert "outcome unknown" in result.error_summary


async def test_started_write_survives_the_runs_own_timeout(flow, api):
    held, stopped = api.hold("/"), threading.Event()
    flow.write_step("http: {method: POST, url: $API}", settings="limits: {run_timeout: 300ms}")
    async with flow.open_session() as call:
        running = asyncio.create_task(call(on_step=lambda record: record.status == "cancelled" and stopped.set()))
        assert await asyncio.to_thread(stopped.wait, TIMEOUT_SECONDS)
        held.release()
        result = await running
    assert (result.code, result.writes) == ("TIMEOUT", [("it", "done")])


async def test_started_write_survives_the_failure_of_another_item(flow, api):
    slow = api.hold("/slow")
    api.on("/bad", lambda _: api.wait_for("/slow") or MockResponse(400))
    flow.write_step(
        """http: {method: POST, url: "$API/{{ item }}"}, for_each: "['slow', 'bad', 'never']", concurrency: 2"""
    )
    async with flow.open_session() as call:
        running = asyncio.create_task(call())
        await asyncio.to_thread(api.wait_for, "/bad")
        assert not (await asyncio.wait([running], timeout=0.3))[0]
        slow.release()
        assert (await running).writes == [("it", "done"), ("it", "failed")]
    assert "/never" not in api.paths


APPROVAL = """
    look: {http: {url: $API/look}}
    note: {http: {url: $API/note, json: {key: "{{ run.id }}"}}}
    approve: {ask: "Delete {{ steps.look.body.target }}?", timeout: 10m}
    delete: {http: {method: DELETE, url: $API/delete, json: {key: "{{ run.id }}"}}}
"""


async def reject(question):
    return Answer(False)


async def wait_forever(question):
    await asyncio.Event().wait()


@pytest.mark.parametrize("ask", [reject, wait_forever, None])
async def test_without_an_approval_nothing_is_sent(flow, api, ask):
    async with flow.write(APPROVAL.replace("10m", "100ms")).open_session() as call:
        assert (await call(ask=ask)).code == ("TIMEOUT" if ask is wait_forever else "DECLINED")
    assert api.paths == ["/look", "/note"]


async def test_on_error_cannot_catch_declined_approval_in_callee(flow, api, project):
    project.write(
        {"flows/confirm.yaml": "triggers: [{name: C, as: internal}]\nsteps: {a: {ask: Sure?}}\nreturns: [ok]"}
    )
    flow.write("approve: {flow: confirm, on_error: continue}\ndelete: {http: {method: DELETE, url: $API}}")
    async with flow.open_session() as call:
        assert (await call(ask=reject)).code == "DECLINED"
    assert api.requests == []


async def test_run_can_pause_after_deeply_nested_response(flow, api):
    deep = "[" * 700 + "]" * 700
    api.on("/", MockResponse(200, deep.encode(), {"Content-Type": "application/json"}))
    flow.write("look: {http: {url: $API}}\nsure: {ask: Sure?}", "{{ steps.look.body }}")
    async with flow.open_session() as call:
        state = json.loads(json.dumps((await call(pauses=True)).outcome.paused.state))
        assert (await call(resume=ResumeRequest(state, Answer(True)), pauses=True)).text == deep


@pytest.mark.parametrize("accepted", [True, False])
async def test_run_resumed_on_another_replica_repeats_nothing(flow, api, accepted):
    flow.write(APPROVAL, "{{ steps.look.body.target }}")
    async with flow.open_session() as call:
        paused = (await call(pauses=True)).outcome.paused
    assert (paused.question.message, api.paths) == ("Delete /look?", ["/look", "/note"])
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest(json.loads(json.dumps(paused.state)), Answer(accepted)), pauses=True)
    if accepted:
        assert (result.text, api.paths) == ("/look", ["/look", "/note", "/delete"])
        assert api.requests[1].json == api.requests[2].json
    else:
        assert (result.code, result.writes, api.paths) == ("DECLINED", [("note", "done")], ["/look", "/note"])

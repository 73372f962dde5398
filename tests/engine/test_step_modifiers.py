"""`repeat`, `retry`, `idempotent`, `on_error`, `for_each`, `concurrency` and `share`, against a real API."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from support.mock_server import DROP, MockResponse, MockServer

from flowops.engine.live_runtime import LiveRuntime


@pytest.fixture
def delays(monkeypatch):
    """The durations that a run passes to `sleep`, which returns immediately."""
    requested_delays = []

    async def sleep(_, seconds):
        requested_delays.append(seconds)

    monkeypatch.setattr(LiveRuntime, "sleep", sleep)
    return requested_delays


def test_repeat_pages_through_next_links(flow, api):
    api.on("/v2/items", {"items": [1, 2], "next": f"{api.url}/v2/items?page=2"}, {"items": [3], "next": None})
    flow.write(
        """
        pages:
          repeat: {until: not result.body.next}
          http: {api: crm, url: "{{ result.body.next or 'items' }}", query: {round: "{{ index }}"}}
        """,
        "{{ steps.pages | map(attribute='body.items') | flatten }}",
        settings="apis: {crm: {url: $API/v2}}",
    )
    assert (flow.lint(), flow.call().json) == ([], [1, 2, 3])
    assert [request.target for request in api.requests] == ["/v2/items?round=0", "/v2/items?page=2&round=1"]


@pytest.mark.parametrize(("max_rounds", "finishes"), [(3, True), (2, False)])
def test_repeat_polls_and_reaching_max_is_a_failure(flow, api, delays, max_rounds, finishes):
    api.on("/", "busy", "busy", "ready")
    flow.write_step(
        f"""http: {{url: $API}}, repeat: {{until: "result.body == 'ready'", max: {max_rounds}, wait: 2s}}""",
        " | length",
    )
    result = flow.call()
    assert result.json == 3 if finishes else "repeat.max" in result.error
    assert (len(api.requests), delays) == (max_rounds, [2] * (max_rounds - 1))


def test_retry_repeats_only_failed_iteration(flow, api, delays):
    api.on("/1", MockResponse(503), "fine")
    flow.write_step("http: {url: '$API/{{ index }}'}, repeat: {until: index == 2}, retry: {}").call()
    assert api.paths == ["/0", "/1", "/1", "/2"]


@pytest.mark.parametrize(
    ("method", "modifiers", "response", "attempt_count"),
    [
        ("GET", "", MockResponse(503), 1),
        ("GET", "", MockResponse(429), 1),
        ("GET", "", DROP, 1),
        ("GET", "retry: {attempts: 3}", MockResponse(503), 3),
        ("GET", "retry: {attempts: 3}", DROP, 3),
        ("GET", "retry: {attempts: 3}", MockResponse(404), 1),
        ("POST", "retry: {attempts: 3}", MockResponse(503), 1),
        ("PUT", "retry: {attempts: 3}", DROP, 1),
        ("POST", "retry: {attempts: 3}", MockResponse(429), 3),
        ("POST", "retry: {attempts: 3}, idempotent: true", MockResponse(503), 3),
        ("POST", "retry: {attempts: 3}, idempotent: true", DROP, 3),
        ("POST", "retry: {attempts: 3}, read_only: true", MockResponse(503), 3),
        ("POST", "idempotent: true", MockResponse(503), 1),
    ],
)
def test_request_is_retried_only_if_safe(flow, api, delays, method, modifiers, response, attempt_count):
    api.on("/", response)
    assert flow.write_step(f"http: {{method: {method}, url: $API}}, {modifiers}").call().is_error
    assert len(api.requests) == attempt_count


def test_unsent_write_is_retried_and_not_listed(flow, delays):
    with MockServer() as closed:
        flow.write_step(f"http: {{method: POST, url: {closed.url}}}, retry: {{attempts: 3}}")
    assert (flow.call().writes, len(delays)) == ([], 2)


@pytest.mark.parametrize(("modifiers", "runs"), [("", 1), ("idempotent: true", 2), ("read_only: true", 2)])
def test_started_command_is_retried_only_if_idempotent(flow, project, delays, modifiers, runs):
    flow.write_step(f"command: {{argv: [sh, -c, 'echo >> log; exit 1']}}, retry: {{attempts: 2}}, {modifiers}").call()
    assert len(project.read("log")) == runs


def test_backoff_doubles_with_jitter(flow, api, delays):
    api.on("/", MockResponse(503))
    flow.write_step("http: {url: $API}, retry: {attempts: 4, wait: 1s}").call()
    assert delays == pytest.approx([1, 2, 4], rel=0.25)
    assert delays != [1, 2, 4]


@pytest.mark.parametrize(("header", "pause"), [("60", 60), (timedelta(seconds=90), 90), ("soon", 0), ("-5", 0)])
def test_retry_after_is_honoured(flow, api, delays, header, pause):
    header = header if isinstance(header, str) else format_datetime(datetime.now(UTC) + header, usegmt=True)
    api.on("/", MockResponse(429, headers={"Retry-After": header}), "fine")
    assert flow.write_step("http: {url: $API}, retry: {wait: 0}", ".body").call().text == "fine"
    assert delays == [pytest.approx(pause, rel=0.2)]


def test_retry_after_beyond_run_timeout_fails_immediately(flow, api, delays):
    api.on("/", MockResponse(429, headers={"Retry-After": 3600}))
    assert "429" in flow.write_step("http: {url: $API}, retry: {}").call().error
    assert delays == []


def test_timeout_applies_to_each_attempt(flow, api, delays):
    api.hold("/", "late", "fine")
    assert flow.write_step("http: {url: $API}, timeout: 500ms, retry: {}", ".body").call().text == "fine"


def test_on_error_continues_with_step_absent_and_body_withheld(flow, api):
    api.on("/", MockResponse(404, "private"))
    flow.write("it: {http: {url: $API}, on_error: continue}", "{{ [steps.it is defined, errors.it] }}")
    present, (entry,) = flow.call().json
    assert (present, entry["status"], "private" in str(entry)) == (False, 404, False)


def test_for_each_returns_successful_items_in_input_order(flow, api, delays):
    first = api.hold("/a", "a")
    api.on("/bad", MockResponse(404))
    api.on("/flaky", MockResponse(503), lambda _: first.release() or "flaky")
    flow.write(
        """
        it:
          for_each: "['a', 'skipped', 'bad', 'flaky']"
          when: item != 'skipped'
          retry: {}
          on_error: continue
          http: {url: "$API/{{ item }}"}
        """,
        "{{ [steps.it | map(attribute='body'), errors.it | map(attribute='index')] }}",
    )
    assert flow.call().json == [["a", "flaky"], [2]]
    assert sorted(api.paths) == ["/a", "/bad", "/flaky", "/flaky"]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("method", "modifiers", "expected_concurrency"),
    [("GET", "", 8), ("GET", "concurrency: 3", 3), ("POST", "", 1), ("POST", "concurrency: 4", 4)],
)
async def test_for_each_concurrency(flow, api, method, modifiers, expected_concurrency):
    held = api.hold("/")
    async with flow.write_step(
        f"http: {{method: {method}, url: $API}}, for_each: range(12), {modifiers}", " | length"
    ).open_session() as call:
        running = asyncio.create_task(call())
        await asyncio.to_thread(api.wait_for, "/", expected_concurrency)
        await asyncio.wait([running], timeout=0.2)  # time for an excess request to arrive
        arrived = len(api.requests)
        held.release()
        assert (arrived, (await running).json) == (expected_concurrency, 12)


@pytest.mark.parametrize("share", [False, True])
def test_failed_run_includes_external_data_only_if_shared(flow, api, share):
    api.on("/first", "private-answer")
    api.on("/second", MockResponse(422, {"why": "private-error"}))
    flow.write(f"""
        own: {{value: from the flow}}
        first: {{http: {{url: $API/first}}, share: {str(share).lower()}}}
        derived: {{value: "{{{{ steps.first.body | upper }}}}"}}
        second: {{http: {{url: "$API/second?q={{{{ steps.derived }}}}", method: POST}}, share: {str(share).lower()}}}
    """)
    result = flow.call()
    assert "returned 422" in result.error
    assert "from the flow" in result.serialized
    assert ("private-answer" in result.serialized, "private-error" in result.serialized) == (share, share)
    assert share or "PRIVATE" not in result.serialized

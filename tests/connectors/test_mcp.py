"""Calls to conforming and faulty upstream MCP servers."""

import asyncio
import json
import signal

import psutil
import pytest
from support.processes import has_exited
from support.project import REPOSITORY, ProjectBuilder, call_on_engine
from support.serving import serve_http, wait_until, wait_until_async
from support.upstream_server import TOOLS

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["stdio", "stdio modern", "http events", "http json"])
def any_upstream(upstream, request):
    start = upstream.serve_http if "http" in request.param else upstream.configure_stdio
    start(*{"stdio modern": ["--modern"], "http json": ["--json"]}.get(request.param, []))
    return upstream


async def call(manager, tool, **arguments):
    return await call_on_engine(manager, tool, arguments)


async def call_for_output(manager, tool, **arguments):
    result = await call(manager, tool, **arguments)
    assert not result["isError"], result["content"][0]["text"]
    return result["structuredContent"]["said"]


async def get_pid(host):
    return (await call_for_output(host, "echo", text="x"))["pid"]


async def test_values_keep_their_types(any_upstream, project):
    async with project.open_engine() as manager:
        output = await call_for_output(manager, "echo", text="020", count=20)
        await call_for_output(manager, "echo", text="Café \u2028\n")
    assert (output["text"], output["count"]) == ("020", 20)
    assert any_upstream.read_events("call") == [
        'call echo {"text": "020", "count": 20}',
        'call echo {"text": "Caf\\u00e9 \\u2028\\n"}',
    ]


async def test_concurrent_calls_share_one_lazy_connection(upstream, project):
    async with project.open_engine() as manager:
        assert upstream.pids == []
        held = asyncio.create_task(call_for_output(manager, "act", how="wait"))
        outputs = await asyncio.gather(*(call_for_output(manager, "echo", text=str(n)) for n in range(30)))
        assert [output["text"] for output in outputs] == [str(n) for n in range(30)]
        assert manager.connectors["mcp"].get_states() == {"fake": "connected"}
        project.write({"go": ""})
        assert await held == "did wait"
    assert len(upstream.pids) == 1


@pytest.mark.parametrize(
    ("behavior", "code", "expected_text"),
    [
        ("garbage", "EXECUTION_ERROR", "not JSON-RPC"),
        ("huge", "LIMIT", "limits.result_bytes"),
        ("shapeless", "EXECUTION_ERROR", "not a tool result"),
        ("fail", "EXECUTION_ERROR", "`fake.act` failed: No such order."),
        ("reject", "EXECUTION_ERROR", "No. (JSON-RPC error -32602)"),
    ],
)
async def test_invalid_response_fails_only_its_call(any_upstream, project, behavior, code, expected_text):
    async with project.open_engine() as manager:
        concurrent_call = asyncio.create_task(call_for_output(manager, "write", how="wait"))
        await wait_until_async(lambda: any_upstream.read_events("call write"))
        report = (await call(manager, "act", how=behavior)).report
        project.write({"go": ""})
        assert await concurrent_call == "did wait"
        assert len(await call_for_output(manager, "act", how="large")) == 3_000_000
    assert report["code"] == code
    assert expected_text in report["message"]
    assert len(any_upstream.pids) == 1


@pytest.mark.parametrize(("behavior", "outcome"), [("fail", "failed"), ("shapeless", "unknown"), ("huge", "unknown")])
async def test_only_rejected_write_is_reported_as_failed(any_upstream, project, behavior, outcome):
    assert (await project.call_async("write", {"how": behavior})).report["writes"] == [
        {"step": "write", "outcome": outcome}
    ]
    assert len(any_upstream.read_events("call write")) == 1


@pytest.mark.parametrize("has_flaw", [False, True])
async def test_result_violating_output_schema_is_rejected(upstream, project, has_flaw):
    schema = TOOLS["echo"]["outputSchema"] | ({"minProperties": "no validator takes this"} if has_flaw else {})
    upstream.set_tools(echo={"outputSchema": schema})
    assert (
        "output schema of `echo` forbids" in (await project.call_async("echo", {"text": "mistyped"})).report["message"]
    )


async def test_log_line_on_stdout_is_ignored(upstream, project, caplog):
    async with project.open_engine() as manager:
        assert await call_for_output(manager, "act", how="noise") == "did noise"
    assert "Working on it" in caplog.text


async def test_log_line_is_not_parsed_as_response(upstream, project):
    async with project.open_engine() as manager:
        assert await call_for_output(manager, "write", how="log") == "did log"


@pytest.mark.parametrize("options", [(), ("--json",)])
async def test_response_with_other_id_is_ignored(upstream, project, options):
    upstream.serve_http(*options)
    assert (await project.call_async("write", {"how": "stray"})).report["writes"][0]["outcome"] == "unknown"


@pytest.mark.parametrize("behavior", ["keep alive", "cut", "broken off"])
async def test_interrupted_event_stream_is_resumed(upstream, project, behavior):
    upstream.serve_http()
    async with project.open_engine() as manager:
        assert await call_for_output(manager, "write", how=behavior) == "did later"


async def test_empty_cursor_continues_pagination_in_modern_era(upstream, project):
    upstream.configure_stdio("--modern", "--empty-cursor")
    async with project.open_engine() as manager:
        assert await call_for_output(manager, "write", how="it") == "did it"


async def test_timeout_error_includes_known_cause(upstream, project):
    async with project.open_engine() as manager:
        await get_pid(manager)
        assert "not JSON-RPC" in (await call(manager, "hurry", how="babble")).report["message"]
        assert await get_pid(manager)
    upstream.write_settings({"command": "sh", "args": ["-c", "cat > /dev/null"]})
    assert "was not ready yet" in (await project.call_async("hurry", {"how": "x"})).report["message"]


async def test_write_timed_out_before_server_start_is_unsent(upstream, project):
    upstream.write_settings({"command": "sh", "args": ["-c", "cat > /dev/null"]})
    project.write(
        {"flows/calls.yaml": project.read("flows/calls.yaml").replace("retry:", "timeout: 100ms\n    retry:")}
    )
    report = (await project.call_async("write", {"how": "x"})).report
    assert (report["code"], "writes" in report) == ("TIMEOUT", False)


async def test_call_that_hangs_times_out_and_is_cancelled(any_upstream, project):
    async with project.open_engine() as manager:
        first = await get_pid(manager)
        assert (await call(manager, "hurry", how="hang")).code == "TIMEOUT"
        assert await get_pid(manager) == first
        await wait_until_async(lambda: any_upstream.read_events("notifications/cancelled"))


async def test_unresponsive_child_is_replaced(upstream, project):
    async with project.open_engine() as manager:
        first = await get_pid(manager)
        assert (await call(manager, "hurry", how="freeze")).code == "TIMEOUT"
        assert await get_pid(manager) != first
        await wait_until_async(lambda: has_exited(first))


async def test_crash_fails_only_calls_in_flight(any_upstream, project):
    async with project.open_engine() as manager:
        waiting = asyncio.create_task(call(manager, "act", how="hang"))
        await wait_until_async(lambda: any_upstream.read_events("call act"))
        results = [await call(manager, "write", how="die"), await waiting]
        assert manager.connectors["mcp"].get_states() == {"fake": "down"}
        if any_upstream.process:
            any_upstream.restart()
        assert await get_pid(manager) == any_upstream.pids[1]
    assert [result.code for result in results] == ["EXECUTION_ERROR"] * 2
    assert "out of luck" not in json.dumps(results)
    assert any_upstream.process or "exited with code 3" in results[0].report["message"]
    assert len(any_upstream.read_events("call write")) == 1, "a write that may have arrived is not retried"


async def test_restart_between_calls_is_transparent(any_upstream, project):
    async with project.open_engine() as manager:
        first = await get_pid(manager)
        if any_upstream.process:
            any_upstream.restart()
        else:
            psutil.Process(first).kill()
            await wait_until_async(lambda: manager.connectors["mcp"].get_states() == {"fake": "down"})
        assert await call_for_output(manager, "write", how="it") == "did it"
    assert len(any_upstream.read_events("call write")) == 1


async def test_failed_start_is_retried_with_backoff(upstream, project, monkeypatch):
    delays, sleep = [], asyncio.sleep
    monkeypatch.setattr("flowops.connectors.mcp.upstream.INITIAL_BACKOFF", 1000)
    monkeypatch.setattr("flowops.connectors.mcp.upstream.MAX_BACKOFF", 3000)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: (delays.append(max(seconds, 0)), sleep(0))[1])
    project.write({"broken": ""})
    async with project.open_engine() as manager:
        for _ in range(3):
            assert "exited with code 1" in (await call(manager, "act", how="x")).report["message"]
        project.write({"broken": None})
        assert await get_pid(manager)
    assert [round(pause, -3) for pause in delays if pause > 1] == [1000, 2000, 3000]


async def test_missing_program_is_reported(upstream, project):
    upstream.write_settings({"command": "no-such-mcp-server"})
    assert "could not start `no-such-mcp-server`" in (await project.call_async("act", {"how": "x"})).report["message"]


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        (None, "no longer has it"),
        ({"annotations": {}}, "no longer marked read-only"),
        ({"inputSchema": {"properties": {"text": {"type": "string"}}, "required": ["text"]}}, "`count` was removed"),
        ({"outputSchema": {"type": "object", "properties": {"text": {}}}}, "result `pid` was removed"),
    ],
)
async def test_tool_incompatible_with_pin_is_not_called(upstream, project, change, expected_text):
    upstream.set_tools(echo=change)
    async with project.open_engine() as manager:
        message = (await call(manager, "echo", text="x")).report["message"]
        assert await call_for_output(manager, "act", how="it") == "did it"
    assert expected_text in message
    assert "flowops mcp sync fake" in message
    assert upstream.read_events("call echo") == []


async def test_malformed_tool_fails_only_the_calls_to_it(upstream, project, caplog):
    upstream.set_tools(echo={"inputSchema": 3}, nameless={"name": None})
    assert not (await project.call_async("act", {"how": "x"}))["isError"]
    assert "`echo` without a valid `inputSchema`" in (await project.call_async("echo", {"text": "x"})).report["message"]
    assert upstream.read_events("call echo") == []
    await asyncio.to_thread(project.run_cli, "mcp", "sync")
    assert list(json.loads(project.read("schemas/servers/fake.json"))["tools"]) == ["act", "write"]
    assert "`echo` without a valid `inputSchema`, so the pin leaves it out" in caplog.text


async def test_compatible_drift_is_accepted(upstream, project):
    wider = {"type": "object", "properties": {"how": {"type": ["string", "null"]}, "extra": {"type": "integer"}}}
    upstream.set_tools(act={"description": "New words.", "inputSchema": wider}, new={"inputSchema": {}})
    assert not (await project.call_async("act", {"how": "x"}))["isError"]


@pytest.mark.parametrize("options", [(), ("--modern",), ("http",)])
async def test_pins_are_checked_again_when_the_list_changes(upstream, project, options):
    upstream.serve_http() if "http" in options else upstream.configure_stdio(*options)
    async with project.open_engine() as manager:
        await get_pid(manager)
        upstream.set_tools(echo={"annotations": {}})
        await call_for_output(manager, "act", how="announce")
        assert "read-only" in (await call(manager, "echo", text="x")).report["message"]


async def test_connection_survives_reloads_that_do_not_change_it(upstream, project):
    async with project.open_engine() as manager:
        first = await get_pid(manager)
        upstream.configure_stdio(instructions="Changed.")
        manager.swap(manager.prepare(project.build_bundle()))
        await wait_until_async(lambda: len(manager.environments_in_use) == 1)
        assert await get_pid(manager) == first

        in_flight = asyncio.create_task(call_for_output(manager, "act", how="wait"))
        await wait_until_async(lambda: upstream.read_events("call act"))
        upstream.configure_stdio(env={"MODE": "new"})
        manager.swap(manager.prepare(project.build_bundle()))
        assert await get_pid(manager) != first
        project.write({"go": ""})
        assert await in_flight == "did wait"
        await wait_until_async(lambda: has_exited(first))


async def test_url_connection_survives_a_new_root(upstream, project, tmp_path_factory):
    upstream.serve_http()
    async with project.open_engine() as manager:
        await get_pid(manager)
        manager.swap(manager.prepare(project.build_bundle(), tmp_path_factory.mktemp("next")))
        await wait_until_async(lambda: len(manager.environments_in_use) == 1)
        await get_pid(manager)
    assert upstream.read_events("notifications/initialized") == ["notifications/initialized"]
    assert upstream.read_events("session ended") == ["session ended"]


async def test_child_environment_is_isolated_and_secrets_are_redacted(upstream, project, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setenv("FAKE_TOKEN", "s3cr3t-value")
    monkeypatch.setenv("UNRELATED", "1")
    upstream.configure_stdio(env={"TOKEN": "{{ secrets.FAKE_TOKEN }}"}, secrets=["FAKE_TOKEN"])
    async with project.open_engine() as manager:
        environment = json.loads(await call_for_output(manager, "act", how="environment"))
    assert environment["TOKEN"] == "[redacted]"
    assert not environment.keys() & {"UNRELATED", "FAKE_TOKEN"}
    project.write({"broken": ""})
    await project.call_async("act", {"how": "x"})
    assert "cannot open the database with [redacted]" in caplog.text


async def test_headers_redirects_and_statuses_over_http(upstream, project, monkeypatch):
    upstream.serve_http(env={"EXPECTED_TOKEN": "s3cr3t-value"})
    assert "401" in (await project.call_async("act", {"how": "x"})).report["message"]
    monkeypatch.setenv("T", "s3cr3t-value")
    server = {"url": upstream.url.replace("/mcp", "/old"), "headers": {"Authorization": "Bearer {{ secrets.T }}"}}
    upstream.write_settings(server, secrets=["T"])
    async with project.open_engine() as manager:
        assert await call_for_output(manager, "act", how="later") == "did later"
        project.write({"busy": ""})
        assert await call_for_output(manager, "write", how="it") == "did it", "a 429 may be retried, even for a write"
        upstream.stop()
        assert "could not connect" in (await call(manager, "write", how="it")).report["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_the_server(upstream, project, number):
    upstream.configure_stdio("--stubborn")
    with serve_http(project.root) as server:
        started = [
            int(server.call("act", {"how": behavior})["structuredContent"]["said"]) for behavior in ("spawn", "daemon")
        ]
        family = [child.pid for child in psutil.Process(server.process.pid).children(recursive=True)]
        assert {*started, *upstream.pids} <= set(family)
        server.stop(number)
        wait_until(lambda: all(map(has_exited, family)), "every child to end", 20)


async def test_daemon_is_reaped_on_exit_and_killed_on_server_crash(upstream, project):
    async with project.open_engine() as manager:
        first, second = [int(await call_for_output(manager, "act", how="daemon")) for _ in range(2)]
        psutil.Process(first).kill()
        await wait_until_async(lambda: not psutil.pid_exists(first))
        assert not has_exited(second)
        await call(manager, "act", how="die")
        await wait_until_async(lambda: has_exited(second))


def test_example_runs_on_its_real_server():
    examples = ProjectBuilder(REPOSITORY)
    assert examples.run_cli("mcp", "sync", "--check", "unicode").exit_code == 0
    assert examples.call("find_hidden_characters", {"text": "é\u200b\u202e"}).texts == [
        "U+200B ZERO WIDTH SPACE at position 2\nU+202E RIGHT-TO-LEFT OVERRIDE at position 3"
    ]

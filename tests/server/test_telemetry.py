"""The logs, metrics and traces of a running server."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from datetime import datetime

import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from support.mock_server import MockServer
from support.project import FLOWOPS
from support.serving import connect_stdio, serve_http, wait_until, wait_until_async
from support.shop_api import ShopApi
from support.traffic import build_text_flow, call_for_text, filter_log_events

from flowops.engine.redaction import Redactor
from flowops.server.telemetry.logs import JsonLogHandler, build_log_extra

TOKEN = "a-token-for-the-agent"
FLOWS = {
    "flows/greet.yaml": """
        triggers: [{name: Greet, parameters: {who: string}}]
        steps:
          inner: {flow: {id: inner}}
          refuse: {when: "input.who == 'Mallory'", fail: "Not {{ input.who }}"}
        returns: ["{{ steps.inner.text }}, {{ input.who }}"]
    """,
    "flows/inner.yaml": """
        triggers: [{name: Inner, as: internal}]
        steps: {word: {template: Hello}}
        returns: ["{{ steps.word }}"]
    """,
}


def fetch_metrics(server, token=None):
    """Map `(name, *label_values)` to each sample's value, with the labels in alphabetical order."""
    families = text_string_to_metric_families(server.get("/metrics", token).text)
    return {(s.name, *(s.labels[key] for key in sorted(s.labels))): s.value for f in families for s in f.samples}


def test_each_call_is_logged_and_counted_without_its_arguments(project):
    project.write(FLOWS | {"flowops.yaml": "secrets: [AGENT]\nauth: {tokens: [{secret: AGENT}]}"})
    with serve_http(project.root, env={"AGENT": TOKEN}) as server:
        for arguments in ({"who": "Alice"}, {"who": "Alice"}, {"who": "Mallory"}, {}):
            server.call("greet", arguments, token=TOKEN)
        metrics = fetch_metrics(server, TOKEN)
        server.stop()
        lines, log = filter_log_events(server, "call"), server.log
    assert [line["outcome"] for line in lines] == ["ok", "ok", "EXECUTION_ERROR", "INVALID_ARGUMENTS"]
    assert {(line["tool"], line["caller"]) for line in lines} == {("greet", "token:AGENT")}
    assert all(datetime.fromisoformat(line["time"]).tzinfo and line["duration_ms"] > 0 for line in lines)
    assert not any(text in log for text in ("Alice", "Mallory", TOKEN))
    assert metrics["flowops_calls_total", "ok", "greet"] == 2
    assert metrics["flowops_calls_total", "EXECUTION_ERROR", "greet"] == 1
    assert metrics["flowops_call_duration_seconds_count", "greet"] == 4
    logged_seconds = sum(line["duration_ms"] for line in lines) / 1000
    assert metrics["flowops_call_duration_seconds_sum", "greet"] == pytest.approx(logged_seconds, abs=1e-5)


@pytest.mark.anyio
async def test_runs_in_flight_and_cancelled_calls(project):
    with ShopApi() as shop:
        project.write(shop.build_files())
        with serve_http(project.root) as server:
            async with server.connect() as client:
                held = asyncio.create_task(call_for_text(client, "slow_read"))
                await wait_until_async(lambda: shop.requests)
                assert fetch_metrics(server)["flowops_runs_in_flight",] == 1
                held.cancel()
                (line,) = await wait_until_async(lambda: filter_log_events(server, "call"))
            assert line["outcome"] == "cancelled"
            assert fetch_metrics(server)["flowops_runs_in_flight",] == 0


def test_any_worker_reports_metrics_of_all_including_dead_workers(project):
    project.write({"flows/say.yaml": build_text_flow("1")})
    with serve_http(project.root, "--watch", "--workers", "2") as server:
        workers = psutil.Process(server.process.pid).children()
        for suspended in workers:
            suspended.suspend()
            try:
                for _ in range(3):
                    server.call("say")
            finally:
                suspended.resume()
        wait_until(lambda: fetch_metrics(server).get(("flowops_calls_total", "ok", "say")) == 6)
        project.write({"flows/say.yaml": "returns: ["})
        wait_until(lambda: fetch_metrics(server)["flowops_reload_failing",] == 2)
        assert fetch_metrics(server)["flowops_reloads_total", "failed"] == 2

        workers[0].kill()
        workers[0].wait(60)
        wait_until(
            lambda: fetch_metrics(server)["flowops_reloads_total", "failed"] == 3
        )  # the replacement reports it too
        metrics = fetch_metrics(server)
        assert (metrics["flowops_calls_total", "ok", "say"], metrics["flowops_reload_failing",]) == (6, 2)


@pytest.mark.parametrize("carried_in", ["meta", "header"])
def test_spans_continue_the_callers_trace(project, carried_in):
    project.write(FLOWS)
    trace, parent = "ab" * 16, "cd" * 8
    with MockServer(default=b"") as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "acme-tools"}
        with serve_http(project.root, env=env) as server:
            caller_context, proxy = (
                {"traceparent": f"00-{trace}-{parent}-01"},
                {"traceparent": f"00-{'ef' * 16}-{parent}-01"},
            )
            meta, headers = (caller_context, proxy) if carried_in == "meta" else ({}, caller_context)
            params = {"name": "greet", "arguments": {"who": "Mallory"}, "_meta": meta}
            server.post("modern", "tools/call", params, headers=headers)
            server.stop()
            assert filter_log_events(server, "call")[0]["trace_id"] == trace
    assert set(collector.paths) == {"/v1/traces"}
    exports = [ExportTraceServiceRequest.FromString(request.body) for request in collector.requests]
    resources = [resource for export in exports for resource in export.resource_spans]
    spans = {span.span_id.hex(): span for each in resources for scope in each.scope_spans for span in scope.spans}
    names = {span_id: span.name for span_id, span in spans.items()} | {parent: "the caller"}
    assert {span.name: (names[span.parent_span_id.hex()], span.status.code) for span in spans.values()} == {
        "call greet": ("the caller", 2),
        "step inner": ("call greet", 0),
        "step inner.word": ("step inner", 0),
        "step refuse": ("call greet", 2),
    }
    assert {span.trace_id.hex() for span in spans.values()} == {trace}
    assert {a.key: a.value.string_value for a in resources[0].resource.attributes}["service.name"] == "acme-tools"
    assert "Mallory" not in str(exports)


@pytest.mark.parametrize("variable", ["OTEL_TRACES_EXPORTER=zipkin", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"])
def test_invalid_environment_variable_is_reported(project, variable):
    project.write(FLOWS)
    name, value = variable.split("=")
    env = os.environ | {"OTEL_TRACES_EXPORTER": "otlp", name: value}
    start = subprocess.run([*FLOWOPS, "serve"], cwd=project.root, env=env, input="", capture_output=True, text=True)
    assert start.returncode == 2
    assert name in start.stderr


@pytest.mark.anyio
@pytest.mark.parametrize("exporter", ["none", "console"])
async def test_tracing_sdk_is_imported_only_when_enabled(project, tmp_path_factory, exporter):
    project.write(FLOWS)
    env = {"PYTHONPROFILEIMPORTTIME": "1"} | ({"OTEL_TRACES_EXPORTER": exporter} if exporter != "none" else {})
    with (log := tmp_path_factory.mktemp("log") / "stderr").open("w") as errlog:
        async with connect_stdio(project.root, env=env, errlog=errlog) as client:
            assert await call_for_text(client, "greet", {"who": "Alice"}) == "Hello, Alice"
            await wait_until_async(lambda: '"event":"call"' in log.read_text())
    assert ("opentelemetry.sdk" in log.read_text()) == (exporter == "console")


def test_every_part_of_a_log_line_is_redacted(capfd):
    redactor, log, logger = Redactor(), JsonLogHandler(), logging.Logger("library")
    redactor.add_secrets(['se"cret'])
    log.redact = redactor.redact
    logger.addHandler(log)
    logger.error(
        "got %s", 'se"cret', exc_info=ValueError('se"cret'), extra=build_log_extra("e", at=['se"cret', "caf\udce9"])
    )
    logger.error("a wrong format %d", 'se"cret')
    log.flush()
    line, unformatted = map(json.loads, capfd.readouterr().err.splitlines())
    assert unformatted["message"].endswith("cannot be shown")
    assert (line["message"], line["exception"]) == ("got [redacted]", "ValueError: [redacted]\n")
    assert line["at"] == ["[redacted]", "caf\\udce9"]


def test_unread_log_blocks_nothing_and_counts_dropped_lines():
    script = """if True:
        from flowops.server.telemetry.logs import LOG, configure_logging
        configure_logging()
        for _ in range(300):
            LOG.write(b"x" * 99_999 + b"\\n")
        print("written", flush=True)
        input()
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        assert process.stdout.readline() == "written\n"
        logged_count = 0
        while (line := process.stderr.readline()).startswith("x"):
            logged_count += 1
        process.communicate("\n")
    assert json.loads(line)["message"].startswith(f"{300 - logged_count} log lines were dropped")

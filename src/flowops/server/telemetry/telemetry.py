"""Records each call as a log line, metrics and, if configured, a trace."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from time import perf_counter, time

from pydantic_core import to_json

from flowops._utils.json import Json, JsonObject
from flowops.engine.call_types import CallOptions, CallOutcome, RunCancelledError, WriteRecord
from flowops.engine.manager import EngineManager, FinishCallback
from flowops.server.telemetry.logs import LOG, escape_surrogates
from flowops.server.telemetry.metrics import MetricsSink
lazy from flowops.server.telemetry.traces import CallTracer

_BUSY_SECONDS = 0.05
_IDLE_SECONDS = 1.0


class Telemetry:
    """The server's `CallObserver`. It converts calls to log lines and metrics in batches, which costs far less."""

    def __init__(self, manager: EngineManager, metrics: MetricsSink) -> None:
        self._manager = manager
        self._redact = manager.environment.redactor.redact
        self._metrics = metrics
        self._traces = _open_traces(self._redact)
        self._buffer: list[tuple[float, str, str | None, str, float, str | None, Sequence[WriteRecord]]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._is_idle = True
        LOG.redact = self._redact

    def observe_call(
        self, tool_name: str, caller_id: str | None, options: CallOptions, trace_context: Mapping[str, Json] | None
    ) -> tuple[CallOptions, FinishCallback]:
        if self._is_idle:
            self._publish_after(_BUSY_SECONDS)
        started, span = perf_counter(), self._traces and self._traces.start_span(tool_name, caller_id, trace_context)

        def finish(outcome: CallOutcome | BaseException) -> None:
            if isinstance(outcome, CallOutcome):
                label: str = outcome.code or ("paused" if outcome.paused else "ok")
                label, writes = "UNKNOWN_WRITE" if outcome.has_unknown_write else label, outcome.writes
            else:
                label = "cancelled" if isinstance(outcome, asyncio.CancelledError) else "INTERNAL_ERROR"
                writes = outcome.writes if isinstance(outcome, RunCancelledError) else ()
            if span:
                span.finish(outcome)
            trace_id = span.trace_id if span else None
            self._buffer.append((time(), tool_name, caller_id, label, perf_counter() - started, trace_id, writes))

        return span.observe_steps(options) if span else options, finish

    def record_rejection(self, tool_name: str, caller_id: str | None, outcome: str) -> None:
        """Record a call that was rejected before it started."""
        if self._is_idle:
            self._publish_after(_BUSY_SECONDS)
        self._buffer.append((time(), tool_name, caller_id, outcome, 0.0, None, ()))

    def record_reload(self, *, succeeded: bool) -> None:
        self._metrics.count_reload(succeeded)

    async def render_metrics(self) -> tuple[str, bytes]:
        """Return the content type and body of a scrape. Call it on the event loop."""
        self._publish()
        return await self._metrics.render()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._publish()
        if self._traces:
            self._traces.close()
        LOG.flush()

    def _publish_after(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._is_idle = seconds == _IDLE_SECONDS
        self._timer = asyncio.get_running_loop().call_later(seconds, self._publish_and_reschedule)

    def _publish_and_reschedule(self) -> None:
        # Runs when idle too: an upstream server can go down then, and the scrape may reach another worker.
        self._publish_after(_BUSY_SECONDS if self._buffer or self._manager.in_flight else _IDLE_SECONDS)
        self._publish()

    def _publish(self) -> None:
        upstreams: Mapping[str, str] = getattr(self._manager.connectors.get("mcp"), "get_states", dict)()
        self._metrics.set_state(self._manager.in_flight, upstreams)
        finished_calls, self._buffer = self._buffer, []
        if not finished_calls:
            return
        names = list({name for finished_call in finished_calls for name in finished_call[1:3]})
        redacted_names = dict(zip(names, escape_surrogates(self._redact(names)), strict=True))
        durations: dict[tuple[str, str], list[float]] = defaultdict(list)
        lines = []
        for finished_at, tool, caller, outcome, seconds, trace_id, writes in finished_calls:
            durations[tool, outcome].append(seconds)
            line: JsonObject = {
                "time": datetime.fromtimestamp(finished_at, UTC),
                "level": "info",
                "event": "call",
                "tool": redacted_names[tool],
                "caller": redacted_names[caller],
                "outcome": outcome,
                "duration_ms": int(seconds * 1e6) / 1e3,
            }
            if trace_id:
                line["trace_id"] = trace_id
            if writes:
                line["writes"] = [write.to_json() for write in writes]
            lines.append(to_json(line))
        LOG.write(b"\n".join(lines) + b"\n")
        self._metrics.count_calls(durations)


def _open_traces(redact: Callable[[Json], Json]) -> CallTracer | None:
    """Create the tracer if an OTEL_* variable enables it; OpenTelemetry's SDK is slow to import."""
    has_endpoint = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
    exporter = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() or ("otlp" if has_endpoint else "none")
    if exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    return CallTracer(exporter, redact)

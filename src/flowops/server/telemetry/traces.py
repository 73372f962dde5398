"""OpenTelemetry spans for a call and its steps. They hold no arguments, outputs or error messages."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from time import time
from typing import Any

from opentelemetry.context import Context, attach, detach
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, format_trace_id, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

from flowops import __version__
from flowops._utils.json import Json
from flowops.engine.call_types import CallOptions, CallOutcome, StepRecord
from flowops.errors import FlowopsError

_MAX_STEP_SPANS = 2000  # per call; loops over callees can run millions of steps


class CallSpan:
    """The span of one call, and the step records that become its child spans."""

    def __init__(self, span: Span, tracer: Tracer) -> None:
        self.trace_id = format_trace_id(span.get_span_context().trace_id)
        self._span, self._tracer = span, tracer
        self._context_token = attach(set_span_in_context(span))
        self._steps: dict[tuple[str, float], StepRecord] = {}

    def observe_steps(self, options: CallOptions) -> CallOptions:
        """Return `options` with an `on_step` that also collects the records here."""

        def on_step(record: StepRecord) -> None:
            if (key := (record.path, record.started_at)) in self._steps or len(self._steps) < _MAX_STEP_SPANS:
                self._steps[key] = record
            if options.on_step:
                options.on_step(record)

        return replace(options, on_step=on_step) if self._span.is_recording() else options

    def finish(self, outcome: CallOutcome | BaseException) -> None:
        if isinstance(outcome, Exception):
            self._span.set_status(StatusCode.ERROR)
        elif isinstance(outcome, CallOutcome) and (outcome.code or outcome.has_unknown_write):
            self._span.set_attribute("error.type", outcome.code or "UNKNOWN_WRITE")
            self._span.set_status(StatusCode.ERROR)
        self._add_steps()
        detach(self._context_token)
        self._span.end()

    def _add_steps(self) -> None:
        """Create the step spans, with a callee's steps nested under the step that called it."""
        parents = {"": self._span}
        for record in self._steps.values():
            if record.status == "skipped":
                continue
            parent = parents.get(record.path.rpartition(".")[0], self._span)
            status = "paused" if record.status == "running" else record.status
            parents[record.path] = span = self._tracer.start_span(
                f"step {record.path}",
                set_span_in_context(parent),
                attributes={"flowops.step.kind": record.kind, "flowops.step.status": status},
                start_time=int(record.started_at * 1e9),
            )
            if status == "failed":
                span.set_status(StatusCode.ERROR)
            span.end(int((record.started_at + record.duration if record.duration else time()) * 1e9))


class CallTracer:
    """Owns the tracer provider and its exporter."""

    def __init__(self, exporter: str, redact: Callable[[Json], Json]) -> None:
        self._redact = redact
        defaults = Resource.create({SERVICE_NAME: "flowops", SERVICE_VERSION: __version__})
        # Not made the global provider: libraries would then add spans that no redactor has seen.
        self._provider = TracerProvider(resource=defaults.merge(OTELResourceDetector().detect()))
        self._provider.add_span_processor(BatchSpanProcessor(_create_exporter(exporter)))
        self._tracer = self._provider.get_tracer("flowops", __version__)

    def start_span(self, tool: str, caller_id: str | None, meta: Mapping[str, Any] | None) -> CallSpan:
        carrier = {key: text for key in ("traceparent", "tracestate") if isinstance(text := (meta or {}).get(key), str)}
        attributes = {"gen_ai.tool.name": tool} | ({"enduser.id": self._redact(caller_id)} if caller_id else {})
        parent = TraceContextTextMapPropagator().extract(carrier, Context())
        return CallSpan(self._tracer.start_span(f"call {tool}", parent, SpanKind.SERVER, attributes), self._tracer)

    def close(self) -> None:
        self._provider.shutdown()


def _create_exporter(name: str) -> SpanExporter:
    if name == "console":
        # On stdio, stdout carries the protocol.
        return ConsoleSpanExporter(out=sys.stderr, formatter=lambda span: f"{span.to_json(indent=None)}\n")
    if name != "otlp":
        raise FlowopsError(f"OTEL_TRACES_EXPORTER is `{name}`; flowops has otlp, console and none")
    for variable in ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"):
        if protocol := os.environ.get(variable, "").strip():
            if protocol != "http/protobuf":
                raise FlowopsError(f"{variable} is `{protocol}`; flowops sends http/protobuf, usually to port 4318")
            break
    return OTLPSpanExporter()

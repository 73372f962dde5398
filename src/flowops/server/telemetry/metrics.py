"""Prometheus metrics, held in memory. Workers report to their supervisor's registry."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Protocol

lazy import prometheus_client as prometheus

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

type CallDurations = Mapping[tuple[str, str], Sequence[float]]  # seconds, by tool and outcome


class MetricsSink(Protocol):
    """Where a serving process records its metrics."""

    def count_calls(self, durations: CallDurations) -> None: ...

    def count_reload(self, succeeded: bool) -> None: ...

    def set_state(self, in_flight: int, upstreams: Mapping[str, str]) -> None: ...

    async def render(self) -> tuple[str, bytes]:
        """Return the content type and body of a scrape."""


class MetricsRegistry:
    """The server's registry. Each gauge is a sum over processes, which `pid` tells apart."""

    def __init__(self, *, include_process: bool) -> None:
        # On import, these make the library use memory-mapped files, which raise SIGBUS on a full disk.
        for name in ("PROMETHEUS_MULTIPROC_DIR", "prometheus_multiproc_dir"):
            os.environ.pop(name, None)
        self._registry = registry = prometheus.CollectorRegistry()
        if include_process:
            prometheus.ProcessCollector(registry=registry)

        def create_gauge(name: str, description: str, *labels: str) -> prometheus.Gauge:
            return prometheus.Gauge(name, description, labels, registry=registry)

        calls = prometheus.Counter("flowops_calls", "Calls that have ended.", ["tool", "outcome"], registry=registry)
        durations = prometheus.Histogram(
            "flowops_call_duration_seconds", "Call durations.", ["tool"], registry=registry, buckets=_BUCKETS
        )
        self._calls = cache(calls.labels)
        self._durations = cache(durations.labels)
        self._reloads = prometheus.Counter("flowops_reloads", "Changes of the source.", ["result"], registry=registry)
        self._failing_pids: set[int] = set()
        self._states: dict[int, tuple[int, Mapping[str, str]]] = {}
        self._failing = create_gauge("flowops_reload_failing", "Processes whose last reload failed.")
        self._in_flight = create_gauge("flowops_runs_in_flight", "Runs that have not ended.")
        self._upstreams = create_gauge(
            "flowops_upstream_state", "Processes with a server in a state.", "server", "state"
        )
        self._upstream_labels: set[tuple[str, str]] = set()
        for result in ("ok", "failed"):
            self._reloads.labels(result)

    def count_calls(self, durations: CallDurations) -> None:
        for (tool, outcome), seconds in durations.items():
            self._calls(tool, outcome).inc(len(seconds))
            observe = self._durations(tool).observe
            for duration in seconds:
                observe(duration)

    def count_reload(self, succeeded: bool, pid: int = 0) -> None:
        self._reloads.labels("ok" if succeeded else "failed").inc()
        (self._failing_pids.discard if succeeded else self._failing_pids.add)(pid)

    def set_state(self, in_flight: int, upstreams: Mapping[str, str], pid: int = 0) -> None:
        self._states[pid] = in_flight, upstreams
        self._upstream_labels.update(upstreams.items())

    def remove_process(self, pid: int) -> None:
        """Drop an exited worker from the gauges. Its counts stay, so totals never decrease."""
        self._failing_pids.discard(pid)
        self._states.pop(pid, None)

    async def render(self) -> tuple[str, bytes]:
        states = self._states.values()
        self._failing.set(len(self._failing_pids))
        self._in_flight.set(sum(in_flight for in_flight, _ in states))
        for server, state in self._upstream_labels:
            self._upstreams.labels(server, state).set(sum(upstreams.get(server) == state for _, upstreams in states))
        return prometheus.exposition.CONTENT_TYPE_PLAIN_0_0_4, prometheus.generate_latest(self._registry)

"""Execution of one flow test on the real engine."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from flowops._utils.json import JsonObject
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import CallOptions, CallOutcome, StepRecord
from flowops.engine.engine import Engine
from flowops.flowtests.expectations import CaseFailure, check_expectations, truncate
from flowops.flowtests.mocks import MockRuntime, UnmockedError, check_mock
from flowops.flowtests.paths import find_step
from flowops.flowtests.placeholders import PlaceholderFactory
from flowops.model.flow_test import DEFAULT_NOW, FlowTest, parse_timestamp
from flowops.source.yaml.writer import to_yaml
from flowops.steps.kind import MockError


@dataclass
class FlowTestResult:
    """The failures, duration, executed steps and requests of one test."""

    failures: list[CaseFailure]
    seconds: float = 0.0
    executed: set[str] = field(default_factory=set)  # step paths
    requests: dict[str, list[JsonObject]] = field(default_factory=dict)
    outcome: CallOutcome | None = None  # None if a mock is invalid or missing


class FlowTestRunner:
    """Runs flow tests against one bundle."""

    def __init__(self, bundle: Bundle, root: Path) -> None:
        self._bundle = bundle
        self.placeholders = PlaceholderFactory(bundle, root)

    async def run(self, key: TriggerKey, test: FlowTest, runtime: MockRuntime | None = None) -> FlowTestResult:
        started = time.perf_counter()
        if mock_failures := list(self._validate_mocks(key, test)):
            return FlowTestResult(mock_failures)
        runtime = runtime or MockRuntime(test.mocks, parse_timestamp(test.now or DEFAULT_NOW))
        executed: set[str] = set()

        def record_step(record: StepRecord) -> None:
            if record.status in ("done", "failed"):
                executed.add(record.path)

        engine = Engine(self.placeholders.get_environment(test.vars), runtime)
        failures: list[CaseFailure] = []
        outcome = None
        with suppress(UnmockedError):
            outcome = await engine.call(key, test.arguments, CallOptions(ask=runtime.ask, on_step=record_step))
            failures = list(check_expectations(test.expect, outcome, runtime.requests))
        if runtime.unmocked:
            failures, outcome = list(_report_unmocked(runtime, test)), None
        # A declined `ask` has no step record, nor do the `flow` steps above it.
        executed.update(path.rsplit(".", depth)[0] for path in runtime.requests for depth in range(path.count(".") + 1))
        return FlowTestResult(failures, time.perf_counter() - started, executed, runtime.requests, outcome)

    def _validate_mocks(self, key: TriggerKey, test: FlowTest) -> Iterator[CaseFailure]:
        """Validate every mock before the run, including those that the call would not reach."""
        for path, mocks in test.mocks.items():
            step = find_step(self._bundle, key.flow, path).step
            entries = [((n,), mock) for n, mock in enumerate(mocks)] if isinstance(mocks, list) else [((), mocks)]
            for key_path, mock in entries:
                try:
                    check_mock(step, mock, self._bundle.pins)
                except MockError as error:
                    yield CaseFailure(("mocks", path, *key_path), f"the mock of `{path}` is invalid: {error}")


def _report_unmocked(runtime: MockRuntime, test: FlowTest) -> Iterator[CaseFailure]:
    first_errors = {error.path: error for error in reversed(runtime.unmocked)}
    for path, error in reversed(first_errors.items()):
        mock_count = len(test.mocks.get(path, ()))
        request = truncate(to_yaml({"request": runtime.requests[path][mock_count]}))
        yield CaseFailure(("mocks", path) if path in test.mocks else ("name",), str(error), request)

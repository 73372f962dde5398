"""Long-lived engine state: the current bundle, the runs in flight and their shared connections."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from typing import Protocol

from flowops._utils.json import Json
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import CallOptions, CallOutcome, ResumeRequest
from flowops.engine.engine import DEFAULT_OPTIONS, Engine
from flowops.engine.environment import Environment
from flowops.engine.live_runtime import Connector, LiveRuntime
from flowops.engine.outcomes import build_rejection
from flowops.engine.redaction import Redactor
from flowops.engine.time_slicer import TimeSlicer

type FinishCallback = Callable[[CallOutcome | BaseException], None]


class CallObserver(Protocol):
    """Is told of each call's start and end, including calls that get no slot."""

    def observe_call(
        self, tool_name: str, caller_id: str | None, options: CallOptions, trace_context: Mapping[str, Json] | None
    ) -> tuple[CallOptions, FinishCallback]:
        """Return `options` with the observer's callbacks added, and the function to call at the end."""


class EngineManager:
    """Starts every call. It swaps and drains engines, limits concurrent runs, and owns the connectors."""

    def __init__(self, bundle: Bundle, root: Path, environ: Mapping[str, str] = os.environ) -> None:
        self.connectors: dict[str, Connector] = {}
        self.in_flight = 0
        self.observer: CallObserver | None = None
        self._environ = environ
        self._slicer = TimeSlicer()
        self._run_counts: Counter[str] = Counter()  # by caller id
        self._engine = self._create_engine(Environment(bundle, root, environ, Redactor()))
        self._retired: list[Engine] = []
        self._retiring: set[asyncio.Task[None]] = set()
        self._draining: dict[Engine, asyncio.Event] = {}

    @property
    def environment(self) -> Environment:
        return self._engine.environment

    @property
    def bundle(self) -> Bundle:
        return self._engine.environment.bundle

    @property
    def environments_in_use(self) -> list[Environment]:
        """The current environment, and retired ones that still have runs in flight."""
        return [engine.environment for engine in (self._engine, *self._retired)]

    def prepare(self, bundle: Bundle, root: Path | None = None) -> Environment:
        """Build the environment for `bundle`. This reads secret files, so call it off the event loop."""
        return Environment(bundle, root or self.environment.root, self._environ, self.environment.redactor)

    def swap(self, environment: Environment) -> None:
        """Send new calls to `environment`, and retire the old engine once it is idle."""
        old, self._engine = self._engine, self._create_engine(environment)
        self._retired.append(old)
        task = asyncio.create_task(self._drain_engine(old))
        self._retiring.add(task)
        task.add_done_callback(self._retiring.discard)

    async def call(
        self,
        key: TriggerKey,
        arguments: Json,
        options: CallOptions = DEFAULT_OPTIONS,
        resume: ResumeRequest | None = None,
        caller_id: str | None = None,
        trace_context: Mapping[str, Json] | None = None,
    ) -> CallOutcome:
        """Run the trigger `key` on the current bundle, or return LIMIT if `caller_id` gets no slot."""
        engine, on_finish = self._engine, None
        if self.observer:
            tool_name = engine.environment.bundle.names[key]
            options, on_finish = self.observer.observe_call(tool_name, caller_id, options, trace_context)
        if (outcome := self._acquire_slot(engine, caller_id)) is None:
            try:
                outcome = await engine.call(key, arguments, options, resume, caller_id)
            except BaseException as error:
                if on_finish:
                    on_finish(error)
                raise
            finally:
                self._release_slot(engine, caller_id)
        if on_finish:
            on_finish(outcome)
        return outcome

    def _acquire_slot(self, engine: Engine, caller_id: str | None) -> CallOutcome | None:
        """Take a slot, or return the rejection."""
        counts, max_runs = self._run_counts, engine.environment.settings.limits.runs_in_flight
        free_slots = max_runs - self.in_flight
        if free_slots <= 0:
            return build_rejection(
                "LIMIT", f"The server has {max_runs:,} runs in flight (limits.runs_in_flight). Try again soon."
            )
        if caller_id:
            # The last tenth of the slots goes only to callers that hold fewer than are free, so none can take them all.
            if free_slots <= ceil(max_runs / 10) and counts[caller_id] >= free_slots:
                message = f"This caller has {counts[caller_id]:,} runs in flight, its share of limits.runs_in_flight."
                return build_rejection("LIMIT", f"{message} Try again soon.")
            counts[caller_id] = counts.get(caller_id, 0) + 1
        self.in_flight += 1
        engine.run_count += 1
        return None

    def _release_slot(self, engine: Engine, caller_id: str | None) -> None:
        self.in_flight -= 1
        engine.run_count -= 1
        if caller_id and (count := self._run_counts.pop(caller_id) - 1):
            self._run_counts[caller_id] = count
        if not engine.run_count and engine in self._draining:
            self._draining.pop(engine).set()

    async def aclose(self) -> None:
        await self._wait_until_idle(self._engine)
        await asyncio.gather(*self._retiring)
        await asyncio.gather(*(connector.aclose() for connector in self.connectors.values()))
        self.connectors.clear()
        await self._slicer.aclose()

    def _create_engine(self, environment: Environment) -> Engine:
        return Engine(environment, LiveRuntime(environment, self.connectors), self._slicer)

    async def _wait_until_idle(self, engine: Engine) -> None:
        while engine.run_count:
            await self._draining.setdefault(engine, asyncio.Event()).wait()

    async def _drain_engine(self, engine: Engine) -> None:
        await self._wait_until_idle(engine)
        self._retired.remove(engine)
        for connector in list(self.connectors.values()):
            await connector.retain(self.environments_in_use)

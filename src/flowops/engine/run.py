"""The state of one run: its journal, deadline and cancellation."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property
from math import inf
from time import monotonic
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from flowops._utils.json import Json, JsonObject, format_time
from flowops.engine.call_types import CallOptions, StepRecord, WriteRecord
from flowops.engine.environment import Environment
from flowops.engine.journal import NOW, RUN_ID, Journal
from flowops.engine.memory import MemoryAccount, estimate_size
from flowops.engine.prepared import PreparedTrigger
from flowops.engine.signals import CancelSignal, RunTimeoutError
from flowops.engine.time_slicer import TimeSlicer
from flowops.expr.evaluate import EvalContext
from flowops.steps.runtime import Runtime

_SMALL_STRING_LENGTH = 128  # accounting for a shorter string costs more than it saves


class RunContext:
    """The state shared by the called flow and all its callees."""

    def __init__(
        self,
        environment: Environment,
        runtime: Runtime,
        slicer: TimeSlicer,
        options: CallOptions,
        caller_id: str | None,
    ) -> None:
        self.environment = environment
        self.runtime = runtime
        self.options = options
        self.time_left = environment.settings.limits.run_timeout
        self.memory = MemoryAccount(environment.context.max_bytes)
        self.journal = Journal(options.on_entry)
        for key, value in options.replay:
            self.journal.load(key, value)
        self.records: list[StepRecord] = []  # the top-level flow's steps that have started, in that order
        self.write_tasks: set[asyncio.Task[Json]] = set()
        self.cancellation: asyncio.Future[None] | None = None  # set only for a trigger that may write
        self.steps_done = self.steps_total = self.task_count = 0
        self.slicer, self.caller_id = slicer, caller_id
        self._deadline = inf

    # Computed on first use: they would be a fifth of a small call's cost.
    @cached_property
    def now(self) -> str:
        return self._record_once(NOW, format_time(self.runtime.get_time(), "seconds"))

    @cached_property
    def id(self) -> str:
        return self._record_once(RUN_ID, self.runtime.generate_run_id())

    def _record_once(self, name: str, value: str) -> str:
        if name not in self.journal.entries:
            self.journal.record(name, value)
        return str(self.journal.entries[name])

    @property
    def writes(self) -> list[WriteRecord]:
        return list(self.journal.writes.values())

    def build_variable(self, address: str) -> JsonObject:
        """Build the `run` variable for the step, item or round at `address`."""
        return {"id": self.id, "idempotency_key": str(uuid5(NAMESPACE_URL, f"flowops:{self.id}/{address}"))}

    def start_clock(self) -> None:
        self._deadline = monotonic() + self.time_left

    def stop_clock(self) -> None:
        self.time_left = self._deadline - monotonic()

    @property
    def must_yield(self) -> bool:
        """Whether to await `yield_control` before evaluating an expression."""
        return (now := monotonic()) > self.slicer.deadline or now > self._deadline

    async def yield_control(self) -> None:
        """Wait for a time slice. Steps that only compute would otherwise block other callers and miss the deadline."""
        if monotonic() > self._deadline:
            raise RunTimeoutError
        await self.slicer.wait_for_slice(self.caller_id)

    @property
    def is_cancelled(self) -> bool:
        return self.cancellation is not None and self.cancellation.done()

    async def wait_unless_cancelled[T](self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Await `function(*arguments)`, or raise CancelSignal as soon as the call is cancelled."""
        if self.cancellation is None:
            return await function(*arguments)
        if self.is_cancelled:
            raise CancelSignal
        task: asyncio.Future[Any] = asyncio.ensure_future(function(*arguments))
        try:
            await asyncio.wait([task, self.cancellation], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if task.cancel():
                await asyncio.wait([task])
        if task.cancelled():
            raise CancelSignal
        result: T = task.result()
        return result

    async def run_shielded(self, write: Coroutine[Any, Any, Json]) -> Json:
        """Run `write` in a task that outlives a failure or timeout of the run."""
        task = asyncio.create_task(write)
        self.write_tasks.add(task)
        task.add_done_callback(self.write_tasks.discard)
        try:
            await asyncio.wait([task])
        finally:
            # If nothing awaits it any more, its outcome is still in `writes`; asyncio would log it as unretrieved.
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task.result()

    async def wait_for_writes(self) -> None:
        if self.write_tasks:
            await asyncio.wait(self.write_tasks)


@dataclass(slots=True)
class FlowRun:
    """One invocation of a flow within a run: the top-level flow or a callee."""

    run: RunContext
    prepared: PreparedTrigger
    context: EvalContext
    call_flow: Callable[[RunContext, str, str | None, JsonObject, CallSite], Coroutine[Any, Any, JsonObject]]
    site: CallSite
    retained_bytes: int = 0

    def build_address(self, step_id: str, index: int | None) -> str:
        return self.site.address + (step_id if index is None else f"{step_id}[{index}]")

    def build_context(self, step_id: str, index: int | None, additions: JsonObject) -> EvalContext:
        """Build the context of a step, or of its item or round `index`."""
        variables = self.context.variables | additions
        if index is not None:
            variables["index"] = index
        if self.prepared.reads_run:
            variables["run"] = self.run.build_variable(self.build_address(step_id, index))
        return EvalContext(variables, self.context.max_bytes)

    def retain[T](self, value: T) -> T:
        """Charge `value` to the memory budget until this flow returns."""
        if type(value) is not int and (not isinstance(value, str) or len(value) > _SMALL_STRING_LENGTH):
            self.retained_bytes += self.run.memory.retain(estimate_size(value))
        return value


@dataclass(slots=True)
class CallSite:
    """What a flow inherits from the `flow` steps that enclose it."""

    journal: Journal
    prefix: str = ""  # their ids, as in `outer.inner.`
    address: str = ""  # the same with item and round indexes, as in `outer[2].inner.`
    read_only: bool = False

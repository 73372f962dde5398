"""Executes one attempt of a step, and retries failed attempts."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine, Mapping
from typing import Any

from pydantic_core import PydanticSerializationError

from flowops._utils.json import Json, JsonObject
from flowops.engine.call_types import JournalKey, WriteOutcome, WriteRecord
from flowops.engine.journal import ANSWER, WRITE, FailureEntry, Journal, WriteEntry
from flowops.engine.memory import estimate_size
from flowops.engine.prepared import PreparedStep
from flowops.engine.run import CallSite, FlowRun
from flowops.engine.signals import (
    CancelSignal,
    PauseSignal,
    RunFailedError,
    RunTimeoutError,
    drop_traceback,
    to_step_error,
)
from flowops.expr.evaluate import EvalContext, ExprError
from flowops.model.modifiers import Retry
from flowops.model.pin import Pin
from flowops.steps.kind import MockError
from flowops.steps.runtime import Question, StepError, StepRequest, UnsentNote
from flowops.steps.settings_file import Settings

ASK_TIMEOUT = 600.0
MAX_BACKOFF = 30.0
_LARGE_RESPONSE_BYTES = 2**20
_UNKNOWN_OUTCOME_SUFFIX = "; the outcome of this write is unknown"

log = logging.getLogger(__name__)


class StepAttempt:
    """One attempt of one step: the `StepRun` that its kind receives."""

    __slots__ = (
        "_flow", "_index", "_name", "_parent", "_step", "_timeout", "_write_key", "context", "is_sending", "writes"
    )  # fmt: skip

    def __init__(
        self,
        flow: FlowRun,
        step: PreparedStep,
        context: EvalContext,
        index: int | None,
        parent: Journal,
        name: str | int,
    ) -> None:
        self.context = context
        self.writes = step.writes and not flow.site.read_only
        self.is_sending = False
        self._flow = flow
        self._step = step
        self._index = index
        self._parent = parent  # its own journal, `name` in this one, is opened only if it has entries
        self._name = name
        self._write_key: JournalKey | None = None  # set once it has sent a write
        self._timeout: asyncio.Timeout | None = None

    @property
    def path(self) -> str:
        return self._flow.site.prefix + self._step.id

    @property
    def settings(self) -> Settings:
        return self._flow.run.environment.settings

    @property
    def pins(self) -> Mapping[str, Pin]:
        return self._flow.run.environment.bundle.pins

    def read_file(self, path: str) -> str:
        return self._flow.prepared.files[path]

    async def send(self, request: StepRequest) -> Json:
        run = self._flow.run
        request_bytes = run.memory.retain(2 * estimate_size(request.to_json()))  # the values and their encoding
        try:
            if self.writes and self._write_key is None:
                self._write_key = (*self._parent.key, self._name, WRITE)
                self._record_write("unknown")
            self.is_sending = True
            return await run.runtime.send(request, self)
        finally:
            self.is_sending = False
            run.memory.release(request_bytes)
            run.memory.cancel_reservation(self)

    async def reserve_memory(self, byte_count: int) -> None:
        run, timeout = self._flow.run, self._timeout
        must_yield = byte_count > _LARGE_RESPONSE_BYTES and run.must_yield  # parsing it blocks the event loop
        if not self.is_sending or (not must_yield and run.memory.try_reserve(self, byte_count)):
            return
        # The upstream did not cause this wait, so the step's timeout is suspended: it would leave a write unknown.
        loop, deadline = asyncio.get_running_loop(), timeout and timeout.when()
        remaining_seconds = deadline - loop.time() if deadline else None
        self._set_deadline(None)
        try:
            if must_yield:
                await run.slicer.wait_for_slice(run.caller_id)
            while self.is_sending and not run.memory.try_reserve(self, byte_count):
                await run.memory.wait_for_release()
        finally:
            if remaining_seconds is not None:
                self._set_deadline(loop.time() + remaining_seconds)

    def _set_deadline(self, deadline: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(deadline)

    def mock_response(self, mock: Json) -> Json:
        kind = self._step.definition.kind
        if kind.mock is None:
            raise MockError(f"a `{kind.name}` step takes no mock")
        return kind.mock(self._step.spec, mock, self.pins)

    def call_flow(self, flow: str, trigger: str | None, arguments: JsonObject) -> Coroutine[Any, Any, JsonObject]:
        parent = self._flow.site
        address = self._flow.build_address(self._step.id, self._index)
        read_only = parent.read_only or self._step.read_only
        site = CallSite(self._parent.open(self._name), f"{parent.prefix}{self._step.id}.", f"{address}.", read_only)
        return self._flow.call_flow(self._flow.run, flow, trigger, arguments, site)

    def elicit(self, message: str, schema: JsonObject) -> JsonObject:
        answer: JsonObject | None = self._parent.open(self._name).entries.get(ANSWER)
        if answer is not None:
            return answer
        message = self._flow.run.environment.redactor.redact(message)
        raise PauseSignal(Question(self.path, message, schema, self._step.definition.timeout or ASK_TIMEOUT))

    def execute_step(self) -> Awaitable[Json]:
        """Run the step once. Raise StepError, or RunFailedError from a callee."""
        if self.writes and not self._step.nested:
            return self._flow.run.run_shielded(self._execute_write())
        return self._execute_with_timeout()

    async def _execute_write(self) -> Json:
        sent: WriteEntry | None = self._parent.open(self._name).entries.get(WRITE)
        if sent and sent.write.outcome != "unsent":
            return _replay_write(sent)
        try:
            value = await self._execute_with_timeout()
        except StepError as error:
            if self._write_key and error.delivery == "unknown":
                error.message += _UNKNOWN_OUTCOME_SUFFIX
            self._record_write("failed" if error.delivery == "answered" else error.delivery, error=vars(error).copy())
            raise
        self._record_write("done", value)
        return value

    def _record_write(self, outcome: WriteOutcome, result: Json = None, error: JsonObject | None = None) -> None:
        if self._write_key:
            write = WriteRecord(self.path, self._index, outcome, self._flow.build_address(self._step.id, self._index))
            entry = WriteEntry(write, self.context.variables.get("item"), result, error)
            self._flow.run.journal.append(self._write_key, entry)

    async def _execute_with_timeout(self) -> Json:
        step, limit = self._step, self._step.timeout
        if step.checks_time_slice and self._flow.run.must_yield:
            await self._flow.run.yield_control()
        try:
            if limit is None:
                return await step.run(step.spec, self)
            async with asyncio.timeout(limit) as self._timeout:
                return await step.run(step.spec, self)
        except StepError, RunFailedError, PauseSignal, CancelSignal, RunTimeoutError, MockError:
            raise
        except ExprError as error:
            raise to_step_error(error) from error
        except TimeoutError as error:
            if step.nested:
                await self._flow.run.wait_for_writes()
            message = f"no response within {limit:g}s" if limit else "it timed out"
            # A connector adds what it knows as notes on the CancelledError.
            notes = getattr(error.__cause__, "__notes__", ())
            message = "; ".join([message, *notes])
            if not step.nested and any(isinstance(note, UnsentNote) for note in notes):
                raise StepError(message, code="TIMEOUT", transient=True) from error
            message += "; some of its writes may have been made" if step.nested and self.writes else ""
            raise StepError(message, code="TIMEOUT", delivery="unknown", transient=True) from error
        except Exception as error:
            if _is_depth_error(error):
                raise StepError("a value nests too deeply", code="LIMIT", delivery="unknown") from error
            reason = self._flow.run.environment.redactor.redact(repr(error))
            log.error("internal error in step %s of %s: %s", self.path, self._flow.prepared.key.flow, reason)
            raise StepError(f"internal error in flowops: {type(error).__name__}", delivery="unknown") from error
        finally:
            self._timeout = None


def _replay_write(sent: WriteEntry) -> Json:
    if sent.error:
        raise StepError(**sent.error)
    if sent.write.outcome == "unknown":
        raise StepError(f"the run was interrupted{_UNKNOWN_OUTCOME_SUFFIX}", delivery="unknown", transient=True)
    return sent.result


def execute_step(
    flow: FlowRun, step: PreparedStep, context: EvalContext, index: int | None, journal: Journal
) -> Awaitable[Json]:
    """Run `step`, or its item or round `index`, with retries. `journal` is that of the flow, or of the loop."""
    name = step.id if index is None else index
    if step.retry is None:
        return StepAttempt(flow, step, context, index, journal, name).execute_step()
    return _retry_step(flow, step, step.retry, context, index, journal.open(name))


async def _retry_step(
    flow: FlowRun, step: PreparedStep, retry: Retry, context: EvalContext, index: int | None, journal: Journal
) -> Json:
    run, attempt_count = flow.run, 0
    while True:
        attempt_count += 1
        if journal.has_result(attempt_count):
            continue
        attempt = StepAttempt(flow, step, context, index, journal, attempt_count)
        try:
            return await attempt.execute_step()
        except (StepError, RunFailedError) as failure:
            error = failure if isinstance(failure, StepError) else failure.error
            if attempt_count >= retry.attempts or not error.transient:
                raise
            has_sent = bool(journal.writes) if step.nested else attempt.writes and error.delivery != "unsent"
            if (has_sent and not step.definition.idempotent) or (error.retry_after or 0) > run.time_left:
                raise
            drop_traceback(failure)
            journal.record(attempt_count, FailureEntry({"code": error.code, "message": error.message}))
            backoff = min(retry.wait * 2 ** (attempt_count - 1), max(MAX_BACKOFF, retry.wait))
            await run.runtime.sleep(max(backoff * run.runtime.generate_jitter(), error.retry_after or 0))
            if run.is_cancelled and not run.journal.writes:  # the write that deferred the cancellation was never sent
                raise CancelSignal from None


def _is_depth_error(error: Exception) -> bool:
    return isinstance(error, RecursionError) or (
        isinstance(error, PydanticSerializationError) and "depth exceeded" in str(error)
    )

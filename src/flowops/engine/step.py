"""Runs one step with its modifiers: `when`, `for_each`, `repeat` and `on_error`."""

import sys
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from flowops._utils.json import Json, JsonObject
from flowops.engine.attempt import execute_step
from flowops.engine.call_types import StepRecord
from flowops.engine.journal import FailureEntry, Journal
from flowops.engine.prepared import PreparedStep
from flowops.engine.run import FlowRun, RunContext
from flowops.engine.signals import CancelSignal, PauseSignal, RunFailedError, drop_traceback, to_step_error
from flowops.engine.tasks import run_concurrently
from flowops.expr.evaluate import ExprError, evaluate_condition, evaluate_items
from flowops.expr.values import EvaluationBudget
from flowops.model.modifiers import Repeat
from flowops.steps.runtime import StepError

_FAILURES = (StepError, RunFailedError, ExprError)
_BATCH_BYTES = 4096


async def run_step(flow: FlowRun, step: PreparedStep) -> None:
    """Run `step`, or replay its record from the journal, and publish its value in `steps` and `errors`."""
    run, journal, prefix = flow.run, flow.site.journal, flow.site.prefix
    if type(record := journal.entries.get(step.id)) is StepRecord:
        flow.retain(record.output)
        if not prefix:
            run.records.append(record)
            run.steps_done += 1
        _publish_result(flow, step, record)
        return
    record = StepRecord(prefix + step.id, step.kind, run.runtime.get_timestamp(), step.is_output_shown)
    started_at, on_step, is_skipped = perf_counter(), run.options.on_step, False
    if not prefix:
        run.records.append(record)
    if on_step:
        on_step(_redact_record(run, record))
    try:
        if run.must_yield:
            await run.yield_control()
        context = flow.build_context(step.id, None, {}) if flow.prepared.reads_run else flow.context
        if step.for_each is not None:
            record.output = await _run_for_each(flow, step, evaluate_items(step.for_each, context), record)
        elif step.when is not None and not evaluate_condition(step.when, context):
            is_skipped = True
        elif step.repeat:
            record.output = await _run_repeat(flow, step, step.repeat)
        else:
            record.output = flow.retain(await execute_step(flow, step, context, None, journal))
        record.status = "skipped" if is_skipped else "done"
    except _FAILURES as error:
        failure = _wrap_failure(error, record.path, step)
        record.status, record.error = "failed", run.environment.redactor.redact(failure.error.message)
        if step.definition.on_error != "continue" or step.for_each is not None:  # a loop applies it per item
            raise failure from None
        record.errors.append(flow.retain(_build_error_entry(failure)))
    except PauseSignal:
        if not prefix:
            run.records.remove(record)
        on_step = None  # the step has not ended
        raise
    except BaseException:
        record.status = "cancelled"
        raise
    finally:
        record.duration = perf_counter() - started_at
        if on_step:
            on_step(_redact_record(run, record))
    journal.record(step.id, record)
    _publish_result(flow, step, record)
    if run.options.progress and not prefix:
        run.steps_done += 1
        with suppress(Exception):  # a client that has disconnected must not stop the run between two writes
            await run.wait_unless_cancelled(run.options.progress, run.steps_done, run.steps_total, step.id)


def _publish_result(flow: FlowRun, step: PreparedStep, record: StepRecord) -> None:
    if record.status == "done":
        flow.context.variables["steps"][step.id] = record.output
    if record.errors:
        flow.context.variables["errors"][step.id] = record.errors


def _redact_record(run: RunContext, record: StepRecord) -> StepRecord:
    output = run.environment.redactor.redact(record.output) if run.options.trace else None
    return replace(record, output=output, errors=[])


def _wrap_failure(error: StepError | RunFailedError | ExprError, path: str, step: PreparedStep) -> RunFailedError:
    drop_traceback(error)
    if isinstance(error, RunFailedError):
        error.shared |= step.definition.share
        return error
    return RunFailedError(path, to_step_error(error), shared=step.definition.share)


def _build_error_entry(failure: RunFailedError) -> JsonObject:
    # Not redacted: a later write may send it, and results are redacted when they leave.
    return {**failure.error.details, "code": failure.error.code, "message": failure.error.message}


class _LoopResults:
    """The journal of a loop, whose values together must fit in `limits.result_bytes`."""

    def __init__(self, flow: FlowRun, step: PreparedStep) -> None:
        self.journal = flow.site.journal.open(step.id)
        self._flow = flow
        self._max_bytes = self._remaining_bytes = flow.context.max_bytes
        self._measure = EvaluationBudget(self._max_bytes, sys.maxsize).measure  # the run's timeout bounds a loop's work
        self._batch: list[Json] = []  # small values, whose memory is far cheaper to estimate together
        self._batch_bytes = 0
        self.replayed = set(filter(self.journal.has_result, self.journal.entries))
        for value in self.to_list() if self.replayed else ():
            self.charge(value)

    def charge(self, value: Json) -> Json:
        """Count `value` against the limits, and return it."""
        byte_count = len(value) if (is_text := type(value) is str) else self._measure(value)
        self._remaining_bytes -= byte_count
        if self._remaining_bytes < 0:
            raise StepError(f"its results exceed {self._max_bytes:,} bytes (limits.result_bytes)", code="LIMIT")
        if is_text or byte_count > _BATCH_BYTES:
            return self._flow.retain(value)
        self._batch.append(value)
        self._batch_bytes += byte_count
        if self._batch_bytes > _BATCH_BYTES:
            self._charge_batch()
        return value

    def _charge_batch(self) -> None:
        self._flow.retain(self._batch)
        self._batch, self._batch_bytes = [], 0

    def to_list(self) -> list[Json]:
        if self._batch:
            self._charge_batch()
        values = map(self.journal.entries.get, sorted(self.journal.entries))
        return [value for value in values if type(value) is not FailureEntry and type(value) is not Journal]


async def _run_for_each(flow: FlowRun, step: PreparedStep, inputs: list[Json], record: StepRecord) -> list[Json]:
    run, results = flow.run, _LoopResults(flow, step)
    journal, replayed = results.journal, results.replayed
    max_items = run.environment.settings.limits.for_each_items
    if len(inputs) > max_items:
        message = f"`for_each` has {len(inputs):,} items; `limits.for_each_items` is {max_items:,}"
        raise StepError(message, code="LIMIT")
    pending = enumerate(flow.retain(inputs) if step.is_external else inputs)
    is_incomplete = has_failed = False

    async def run_items() -> None:
        nonlocal is_incomplete, has_failed
        for index, item in pending:
            if has_failed:
                return
            if index in replayed:
                continue
            if run.must_yield:
                await run.yield_control()
            context = flow.build_context(step.id, index, {"item": item})
            try:
                if step.when is not None and not evaluate_condition(step.when, context):
                    continue
                if step.is_external and run.is_cancelled:
                    raise CancelSignal
                value = await execute_step(flow, step, context, index, journal)
            except CancelSignal:
                is_incomplete = True
                return  # raising would cancel the other items between their writes
            except _FAILURES as error:
                failure = _wrap_failure(error, record.path, step)
                if step.definition.on_error != "continue":
                    has_failed = True  # or another worker could start an item before it is cancelled
                    failure.error.message = f"item {index}: {failure.error.message}"
                    raise failure from None
                entry = flow.retain(_build_error_entry(failure)) | {"index": index, "item": item}
                journal.record(index, FailureEntry(entry))
            else:
                journal.record(index, results.charge(value))

    try:
        await run_concurrently(run, run_items, min(step.concurrency, len(inputs)))
    except _FAILURES:
        await run.wait_for_writes()
        raise
    if is_incomplete:
        raise CancelSignal
    if step.definition.on_error == "continue":
        errors = (value.error for value in journal.entries.values() if type(value) is FailureEntry)
        record.errors = sorted(errors, key=lambda entry: entry["index"])
    return results.to_list()


async def _run_repeat(flow: FlowRun, step: PreparedStep, repeat: Repeat) -> list[Json]:
    run, results = flow.run, _LoopResults(flow, step)
    journal = results.journal
    latest: JsonObject = {}
    for index in range(repeat.max):
        if run.is_cancelled:
            raise CancelSignal
        if index not in results.replayed:
            if index and repeat.wait:
                await run.wait_unless_cancelled(run.runtime.sleep, repeat.wait)
            context = flow.build_context(step.id, index, latest)
            journal.record(index, results.charge(await execute_step(flow, step, context, index, journal)))
        latest = {"result": journal.entries[index]}
        if run.must_yield:
            await run.yield_control()
        if evaluate_condition(repeat.until, flow.build_context(step.id, index, latest)):
            return results.to_list()
    raise StepError(f"`until` was still false after {repeat.max} rounds (repeat.max)", code="LIMIT")

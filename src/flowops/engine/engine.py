"""Executes one call from start to finish, on one bundle."""

import asyncio
import json
import logging
from collections.abc import Coroutine
from time import monotonic
from typing import Any

from flowops._utils.json import Json, JsonObject
from flowops.bundle.lockfile import TriggerKey
from flowops.engine import checkpoint
from flowops.engine.arguments import ArgumentValidator
from flowops.engine.call_types import CallOptions, CallOutcome, Checkpoint, ResumeRequest, RunCancelledError
from flowops.engine.environment import Environment
from flowops.engine.fingerprint import compute_fingerprint
from flowops.engine.journal import ANSWER
from flowops.engine.memory import estimate_size
from flowops.engine.outcomes import build_failure, build_success, describe_writes
from flowops.engine.prepared import PreparedTrigger
from flowops.engine.run import CallSite, FlowRun, RunContext
from flowops.engine.scheduler import run_stages
from flowops.engine.signals import CancelSignal, PauseSignal, RunFailedError, RunTimeoutError, drop_traceback
from flowops.engine.time_slicer import TimeSlicer
from flowops.steps.runtime import Answer, Question, Runtime, StepError

DEFAULT_OPTIONS = CallOptions()
_MAX_STATE_FRACTION = 0.7  # of `limits.request_bytes`: the sealed state is base64, and the request has arguments too

log = logging.getLogger(__name__)


class _TriggerCache(dict[tuple[str, str | None], PreparedTrigger]):
    """A cache by flow and trigger name. The name is None if a `flow` step calls a flow's only trigger."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def __missing__(self, key: tuple[str, str | None]) -> PreparedTrigger:
        flow_id, name = key
        trigger = self._environment.bundle.flows[flow_id].flow.get_trigger(name)
        return self.setdefault(key, PreparedTrigger(self._environment, TriggerKey(flow_id, trigger.name)))


class Engine:
    """Runs the triggers of one bundle through one `Runtime`."""

    def __init__(self, environment: Environment, runtime: Runtime, slicer: TimeSlicer | None = None) -> None:
        self.environment = environment
        self.run_count = 0  # maintained by the EngineManager
        self._runtime = runtime
        self._slicer = slicer or TimeSlicer()
        self._triggers = _TriggerCache(environment)

    async def call(
        self,
        key: TriggerKey,
        arguments: Json,
        options: CallOptions = DEFAULT_OPTIONS,
        resume: ResumeRequest | None = None,
        caller_id: str | None = None,
    ) -> CallOutcome:
        """Run the trigger `key`. Once a write has been sent, cancelling this call waits for the run to stop safely."""
        if monotonic() > self._slicer.deadline:
            await self._slicer.wait_for_slice(caller_id)
        prepared = self._triggers[key]
        try:
            try:
                accepted = prepared.parameters.validate({} if arguments is None else arguments)
            except StepError as error:
                raise RunFailedError(None, error) from error
            if prepared.is_immediate and resume is None:  # nothing to time, record or pause
                return CallOutcome(prepared.results.build(prepared.build_context(accepted)))
        except RunFailedError as failure:
            return build_failure(RunContext(self.environment, self._runtime, self._slicer, options, caller_id), failure)
        run = RunContext(self.environment, self._runtime, self._slicer, options, caller_id)
        execution = self._execute(run, prepared, accepted, resume)
        return await (_run_to_safe_point(run, key, execution) if prepared.writes else execution)

    async def _execute(
        self, run: RunContext, prepared: PreparedTrigger, arguments: JsonObject, resume: ResumeRequest | None
    ) -> CallOutcome:
        key = prepared.key
        try:
            if resume:
                _store_answer(run, checkpoint.restore_run(run, resume.state, key, arguments), resume.answer)
            while True:
                try:
                    return build_success(run, await self._run_with_timeout(run, prepared, arguments))
                except PauseSignal as pause:
                    question = pause.question
                if run.options.pauses:
                    return self._build_pause(run, question, checkpoint.serialize_run(run, question, key, arguments))
                fingerprint = compute_fingerprint(self.environment, key)  # scripts on disk may change meanwhile
                _store_answer(run, question, await _elicit_answer(run, question, arguments))
                checkpoint.check_fingerprint(run, key, question, fingerprint)
        except RunFailedError as failure:
            drop_traceback(failure)
            await run.wait_for_writes()
            return build_failure(run, failure)
        finally:
            if run.write_tasks:
                await run.wait_for_writes()

    async def _run_with_timeout(self, run: RunContext, prepared: PreparedTrigger, arguments: JsonObject) -> JsonObject:
        if run.options.progress:
            run.steps_total = sum(map(len, prepared.stages))
        run.records, run.steps_done, site = [], 0, CallSite(run.journal)
        run.start_clock()
        try:
            if not prepared.is_external:  # `yield_control` enforces the timeout of these, which saves a timer
                return await self._run_flow(run, prepared, arguments, site)
            async with asyncio.timeout(run.time_left):
                return await self._run_flow(run, prepared, arguments, site)
        except StepError as error:  # the memory limit, reached outside any step
            raise RunFailedError(None, error) from error
        except (TimeoutError, RunTimeoutError) as error:
            limit = self.environment.settings.limits.run_timeout
            stopped = next((record.path for record in run.records if record.status == "cancelled"), None)
            cause = StepError(f"the run exceeded {limit:g}s (limits.run_timeout)", code="TIMEOUT")
            raise RunFailedError(stopped, cause) from error
        finally:
            run.stop_clock()

    async def _run_flow(
        self, run: RunContext, prepared: PreparedTrigger, arguments: JsonObject, site: CallSite
    ) -> JsonObject:
        context = prepared.build_context(arguments)
        variables = context.variables
        variables["steps"], variables["errors"] = {}, variables["errors"].copy()
        if prepared.reads_run:
            variables |= {"now": run.now, "run": run.build_variable(site.address)}
        flow = FlowRun(run, prepared, context, self._call_flow, site)
        try:
            flow.retain(arguments)
            await run_stages(flow)
            if run.must_yield:
                await run.yield_control()
            return prepared.results.build(context, site.prefix)
        finally:
            run.memory.release(flow.retained_bytes)

    async def _call_flow(
        self, run: RunContext, flow_id: str, trigger: str | None, arguments: JsonObject, site: CallSite
    ) -> JsonObject:
        prepared = self._triggers[flow_id, trigger]
        try:
            accepted = prepared.parameters.validate(arguments)
        except StepError as error:
            # The calling flow built these arguments, so the code is not INVALID_ARGUMENTS.
            raise StepError(f"`{flow_id}` refused its arguments: {error.message}") from error
        if prepared.is_immediate and not run.must_yield:
            result = prepared.results.build(prepared.build_context(accepted), site.prefix)
        else:
            result = await self._run_flow(run, prepared, accepted, site)
        value = {"text": "\n\n".join([block["text"] for block in result["content"] if block["type"] == "text"])}
        return value | {"data": result["structuredContent"]} if "structuredContent" in result else value

    def _build_pause(self, run: RunContext, question: Question, state: JsonObject) -> CallOutcome:
        if len(json.dumps(state)) > self.environment.settings.limits.request_bytes * _MAX_STATE_FRACTION:
            message = "the paused state is too large to fit in the request with the answer (limits.request_bytes)"
            raise RunFailedError(question.step, StepError(message, code="LIMIT"))
        return CallOutcome({"content": []}, paused=Checkpoint(question, state), steps=run.records, writes=run.writes)


async def _run_to_safe_point(
    run: RunContext, key: TriggerKey, execution: Coroutine[Any, Any, CallOutcome]
) -> CallOutcome:
    """Run `execution` in its own task. After the first write, a cancellation only sets `run.cancellation`."""
    run.cancellation = asyncio.get_running_loop().create_future()
    task = asyncio.create_task(execution)
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            if not run.is_cancelled:
                run.cancellation.set_result(None)
                if not run.journal.writes and not run.write_tasks:
                    task.cancel()
    error = None if task.cancelled() else task.exception()
    if run.journal.writes and (run.is_cancelled or error):
        reason = "was cancelled" if run.is_cancelled else "had an internal error"
        log.warning("The run of %s %s. Writes: %s.", key, reason, describe_writes(run.writes))
    if run.is_cancelled and (error is None or isinstance(error, CancelSignal)):
        raise RunCancelledError(run.writes)
    return task.result()


async def _elicit_answer(run: RunContext, question: Question, arguments: JsonObject) -> Answer:
    if run.options.ask is None:
        message = "it needs an answer from the user, and this client cannot ask for one (MCP elicitation)"
        raise RunFailedError(question.step, StepError(message, code="DECLINED"))
    byte_count = estimate_size(arguments) + sum(estimate_size(record.output) for record in run.journal.iter_steps())
    try:
        with run.memory.retain_while_paused(byte_count):
            async with asyncio.timeout(question.timeout):
                return await run.wait_unless_cancelled(run.options.ask, question)
    except TimeoutError as error:
        raise checkpoint.build_timeout_error(question) from error
    except StepError as error:
        raise RunFailedError(question.step, error) from error


def _store_answer(run: RunContext, question: Question, answer: Answer) -> None:
    if not answer.accepted:
        raise RunFailedError(question.step, StepError("the user declined", code="DECLINED"))
    values = {name: value for name, value in (answer.content or {}).items() if name in question.schema["properties"]}
    try:
        run.journal.append((*question.step.split("."), ANSWER), ArgumentValidator(question.schema).validate(values))
    except StepError as error:
        raise RunFailedError(question.step, error) from error

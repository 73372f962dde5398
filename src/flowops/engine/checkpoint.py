"""Serialization of a paused run, and the checks made before it resumes in this or another process."""

from dataclasses import asdict, fields
from operator import attrgetter

from flowops._utils.json import Json, JsonObject, compute_digest, to_file_bytes
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import StepRecord, WriteRecord
from flowops.engine.fingerprint import compute_fingerprint
from flowops.engine.journal import NOW, RUN_ID
from flowops.engine.run import RunContext
from flowops.engine.signals import RunFailedError
from flowops.steps.runtime import Question, StepError


def serialize_run(run: RunContext, question: Question, key: TriggerKey, arguments: Json) -> JsonObject:
    """Serialize the journal. Lint allows no question within a loop or `retry`, so a step's path is its whole key."""
    finished = sorted(run.journal.iter_steps(), key=attrgetter("started_at"))
    return {
        "call": _hash_call(key, arguments),
        "flows": compute_fingerprint(run.environment, key),
        "id": run.id,
        "now": run.now,
        "time_left": run.time_left,
        "expires": run.runtime.get_timestamp() + question.timeout,
        "question": asdict(question),
        "finished": [_serialize_record(record) for record in finished],
        "writes": [asdict(write) for write in run.writes],
    }


def _serialize_record(record: StepRecord) -> JsonObject:
    # `asdict` would copy the output, which may be large or nest too deeply for it.
    return {field.name: getattr(record, field.name) for field in fields(record)}


def restore_run(run: RunContext, state: JsonObject, key: TriggerKey, arguments: Json) -> Question:
    """Load `state` into `run` and return its open question. Raise RunFailedError if it may not resume."""
    question = Question(**state["question"])
    run.time_left = state["time_left"]
    run.journal.entries |= {RUN_ID: state["id"], NOW: state["now"]}
    run.journal.writes = {(index,): WriteRecord(**write) for index, write in enumerate(state["writes"])}
    if state["call"] != _hash_call(key, arguments):
        raise RunFailedError(question.step, StepError("the answer belongs to another call", code="INVALID_ARGUMENTS"))
    for record in (StepRecord(**values) for values in state["finished"]):
        run.journal.load(tuple(record.path.split(".")), record)
        if "." not in record.path:
            run.records.append(record)
    check_fingerprint(run, key, question, state["flows"])
    if run.runtime.get_timestamp() > state["expires"]:
        raise build_timeout_error(question)
    return question


def check_fingerprint(run: RunContext, key: TriggerKey, question: Question, expected: str) -> None:
    if compute_fingerprint(run.environment, key) != expected:
        message = "the flow, or a setting or script that it uses, changed while the question was open; call again"
        raise RunFailedError(question.step, StepError(message))


def build_timeout_error(question: Question) -> RunFailedError:
    return RunFailedError(
        question.step, StepError(f"the user did not answer within {question.timeout:g}s", code="TIMEOUT")
    )


def is_replay_safe(bundle: Bundle, key: TriggerKey, state: JsonObject) -> bool:
    """Return whether every write that remains after the pause in `state` is `idempotent`."""
    finished = {record["path"] for record in state["finished"]}
    pending: list[tuple[TriggerKey, str | None]] = [(key, "")]  # a prefix of None: none of its steps has run
    visited = set(pending)
    for (flow_id, trigger), prefix in pending:
        for planned in (step for stage in bundle.get_plan(TriggerKey(flow_id, trigger)).stages for step in stage):
            step = bundle.flows[flow_id].flow.steps[planned.id]
            path = None if prefix is None else prefix + planned.id
            if not planned.writes or step.idempotent or path in finished:
                continue
            if (call := step.kind.call(step.spec)) is None or step.read_only is False:
                return False
            callee = TriggerKey(call.flow, bundle.flows[call.flow].flow.get_trigger(call.trigger).name)
            entry = callee, f"{path}." if path and state["question"]["step"].startswith(f"{path}.") else None
            if entry not in visited:
                visited.add(entry)
                pending.append(entry)
    return True


def _hash_call(key: TriggerKey, arguments: Json) -> str:
    return compute_digest([key.trigger, to_file_bytes(arguments).decode()])

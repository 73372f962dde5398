"""Builds the results that report failures and unknown writes, withholding private data."""

import json
from datetime import UTC, datetime

from flowops._utils.json import JsonObject, format_time
from flowops.engine.call_types import CallOutcome, WriteRecord
from flowops.engine.results import to_text_block
from flowops.engine.run import RunContext
from flowops.engine.signals import RunFailedError
from flowops.expr.evaluate import to_text
from flowops.steps.runtime import ErrorCode

_MAX_SHARED_LENGTH = 16_384
_MAX_LISTED_WRITES = 10
_OUTCOME_LABELS = {"done": "done", "failed": "sent, then failed", "unknown": "outcome unknown"}


def build_rejection(code: ErrorCode, message: str) -> CallOutcome:
    """Build the error outcome of a call that never started."""
    return _build_error_outcome(message, _build_report(code, message, None, message))


def build_success(run: RunContext, result: JsonObject) -> CallOutcome:
    """Build the outcome of a completed run, with a warning if `on_error: continue` passed over an unknown write."""
    if not run.journal.writes or all(write.outcome != "unknown" for write in run.writes):
        return CallOutcome(result, steps=run.records)
    confirmed = {write.address for write in run.writes if write.outcome == "done"}  # by a retry
    unknown = [write for write in run.writes if write.outcome == "unknown" and write.address not in confirmed]
    if unknown:
        warning = f"Warning: these writes may have been applied, so check before resending: {describe_writes(unknown)}."
        meta = result.get("_meta", {}) | {"flowops/writes": [write.to_json() for write in unknown]}
        result = result | {"content": [*result["content"], to_text_block(warning)], "_meta": meta}
        if "structuredContent" in result:  # some clients give the model nothing else
            result["structuredContent"] = result["structuredContent"] | {"flowops/warning": warning}
    return CallOutcome(result, steps=run.records, writes=run.writes, has_unknown_write=bool(unknown))


def build_failure(run: RunContext, failure: RunFailedError) -> CallOutcome:
    """Build the redacted error outcome of `run`, with its partial results and writes."""
    error, redact = failure.error, run.environment.redactor.redact
    reason = redact(error.message)
    if error.withheld not in (None, "") and (failure.shared or run.options.trace):
        reason += f": {to_text(redact(error.withheld))[:_MAX_SHARED_LENGTH]}"
    if failure.step is not None:
        message = f"`{failure.step}` failed: {reason}"
    else:
        message = f"Invalid arguments: {reason}" if error.code == "INVALID_ARGUMENTS" else reason
    report = _build_report(error.code, message, failure.step, reason)
    report["partialResults"] = _collect_partial_results(run)
    if run.writes:
        report["writes"] = [write.to_json() for write in run.writes]
        message += f"\nWrites made before the run stopped: {describe_writes(run.writes)}."
    outcome = _build_error_outcome(message, report)
    outcome.steps, outcome.writes = run.records, run.writes
    return outcome


def _build_report(code: ErrorCode, message: str, step: str | None, reason: str) -> JsonObject:
    return {"code": code, "message": message, "failedAt": {"step": step, "error": reason}, "partialResults": []}


def _build_error_outcome(summary: str, report: JsonObject) -> CallOutcome:
    content = [to_text_block(summary), to_text_block(json.dumps(report, ensure_ascii=False))]
    return CallOutcome({"content": content, "isError": True}, report["code"])


def _collect_partial_results(run: RunContext) -> list[JsonObject]:
    entries, remaining_bytes = [], run.environment.settings.limits.result_bytes
    for record in run.records:
        if record.status != "done":
            continue
        entry = {
            "step": record.path,
            "startedAt": format_time(datetime.fromtimestamp(record.started_at, UTC), "milliseconds"),
            "durationMs": round(record.duration * 1000, 3),
        }
        if remaining_bytes > 0 and (record.shown or run.options.trace):
            remaining_bytes -= len(to_text(record.output))
            if remaining_bytes >= 0:
                entry["output"] = run.environment.redactor.redact(record.output)
        entries.append(entry)
    return entries


def describe_writes(writes: list[WriteRecord]) -> str:
    """Format the last few `writes`, which include any that was in flight when the run stopped."""
    names = [
        f"`{write.step}`{'' if write.index is None else f' item {write.index}'} ({_OUTCOME_LABELS[write.outcome]})"
        for write in writes[-_MAX_LISTED_WRITES:]
    ]
    earlier = [f"{len(writes) - _MAX_LISTED_WRITES} earlier writes"] if len(writes) > _MAX_LISTED_WRITES else []
    return ", ".join(earlier + names)

from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts, TriggerFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule
from flowops.steps.flow_file import Step

_MAX_BACKOFF_SECONDS = 30.0
_NOTE = "lower it, or raise `limits.run_timeout` in flowops.yaml"


def check(facts: FlowFacts) -> Iterator[Problem]:
    has_waits = any(step.timeout or step.repeat or step.retry for step in facts.flow.steps.values())
    for trigger in facts.triggers:
        if has_waits or trigger.callees:
            yield from _check_trigger(facts, trigger)


def _check_trigger(facts: FlowFacts, trigger: TriggerFacts) -> Iterator[Problem]:
    """Check each step, and set `trigger.duration` to the longest path through the steps."""
    limit = facts.settings.limits.run_timeout
    suffix = f"`limits.run_timeout` is {limit:g}s"
    end_times: dict[str, float] = {}
    stage = stage_start = 0.0
    for step_id in sorted(trigger.steps, key=lambda step_id: trigger.stage_by_step[step_id]):
        step, callee = facts.flow.steps[step_id], trigger.callees.get(step_id)
        if trigger.stage_by_step[step_id] != stage:
            stage, stage_start = trigger.stage_by_step[step_id], trigger.duration
        timeout = None if trigger.steps[step_id].asks else step.timeout  # waiting for the user is not counted
        waits = dict(_list_waits(step, timeout))
        attempt = timeout or (callee.duration if callee else 0)
        duration = attempt * (step.retry.attempts if step.retry else 1) + sum(waits.values()) - (timeout or 0)
        start = max([stage_start, *(end_times.get(other, 0) for other in facts.dependencies[step_id].all)])
        if key := next((key for key, seconds in waits.items() if seconds > limit), None):
            message = f"`{key}` needs up to {waits[key]:g}s, but {suffix}"
            is_explicit = key != "repeat" or (step.repeat is not None and "max" in step.repeat.model_fields_set)
            path = ("steps", step_id, key)
            yield Problem("run-timeout", message, path, on_key=True, warning=not is_explicit, note=_NOTE)
        elif start + duration > limit:
            message = f"the timeouts and waits up to the end of this step total {start + duration:g}s, but {suffix}"
            yield Problem("run-timeout", message, ("steps", step_id), on_key=True, warning=True, note=_NOTE)
        else:  # a reported step is left out of the total, so that one mistake gives one finding
            start += duration
        end_times[step_id] = start
        trigger.duration = max(trigger.duration, start)


def _list_waits(step: Step, timeout: float | None) -> Iterator[tuple[str, float]]:
    """Yield each modifier's name with the seconds that it needs to reach its own limit."""
    if timeout:
        yield "timeout", timeout
    if repeat := step.repeat:
        yield "repeat", repeat.wait * min(repeat.max - 1, 10**15)
    if retry := step.retry:
        max_backoff = max(_MAX_BACKOFF_SECONDS, retry.wait)
        yield "retry", sum(min(retry.wait * 2**index, max_backoff) for index in range(retry.attempts - 1))


RULE = Rule(
    "run-timeout",
    "error",
    "A `timeout`, `repeat` or `retry` asks for more time than `limits.run_timeout` allows.",
    """
The run would be cancelled before the step reaches its own limit. Lower the step's value, or raise `limits.run_timeout`.
It is only a warning for a `repeat` without `max`, and for the total of consecutive steps, attempts and called flows.
The time that an `ask` waits for the user is not counted.
""",
    """
triggers: [{name: Export}]
steps:
  job:
    http: {url: https://jobs.example.com/latest}
    repeat: {until: result.body.done, wait: 15s, max: 100}
returns: ["{{ steps.job[-1].body }}"]
""",
    check=check,
    prevents_compilation=False,
)

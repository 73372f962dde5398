"""Resolution of step paths such as `caller.step` through `flow` steps."""

from typing import NamedTuple

from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.steps.flow_file import Step


class ResolvedStep(NamedTuple):
    """The step that a path names, with its flow and the trigger that it calls, if any."""

    flow: str
    id: str
    step: Step
    callee: TriggerKey | None

    @property
    def accepts_mocks(self) -> bool:
        return self.step.kind.mock is not None or self.step.kind.form(self.step.spec) is not None


class UnknownStepError(Exception):
    """A path names no step; `choices` lists the valid paths at that depth."""

    def __init__(self, choices: list[str]) -> None:
        self.choices = choices


def find_step(bundle: Bundle, flow_id: str, path: str, prefix: str = "") -> ResolvedStep:
    steps = bundle.flows[flow_id].flow.steps
    step_id, dot, rest = path.partition(".")
    call = steps[step_id].kind.call(steps[step_id].spec) if step_id in steps else None
    callee = TriggerKey(call.flow, bundle.flows[call.flow].flow.get_trigger(call.trigger).name) if call else None
    if dot and callee:
        return find_step(bundle, callee.flow, rest, f"{prefix}{step_id}.")
    if dot or step_id not in steps:
        raise UnknownStepError([prefix + each for each in steps])
    return ResolvedStep(flow_id, step_id, steps[step_id], callee)

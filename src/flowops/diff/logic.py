"""A trigger's logic, normalized so that formatting, explicit defaults and file names do not affect it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from flowops._utils.json import JsonObject, iter_strings
from flowops.bundle.lockfile import TriggerKey
from flowops.bundle.plan import PlannedStep
from flowops.diff.describe import is_equal
from flowops.diff.normalize import normalize_model, normalize_value
from flowops.diff.revision import Revision
from flowops.expr.tree import NameExpr
from flowops.model.views import View
from flowops.steps.flow_file import Step

# The engine is slow to import, and few diffs need it.
lazy from flowops.engine.attempt import ASK_TIMEOUT
lazy from flowops.engine.prepared import READ_CONCURRENCY, STEP_TIMEOUT


@dataclass(eq=False)
class StepLogic:
    """A step with its plan and template files, equal to another if their normalized forms are."""

    step: Step
    planned: PlannedStep
    files: dict[str, str]

    def __eq__(self, other: object) -> bool:
        """Compare the source forms first: most steps are unchanged and need no normalization."""
        return isinstance(other, StepLogic) and (
            self._dump_source() == other._dump_source() or is_equal(self.normalized, other.normalized)
        )

    def _dump_source(self) -> object:
        return json.dumps(self.step.dump()), self.planned, self.files

    @cached_property
    def normalized(self) -> JsonObject:
        return _normalize_step(self.step, self.planned, self.files)


@dataclass
class TriggerLogic:
    """The steps, results and views that apply to one trigger."""

    trigger: str
    steps: dict[str, StepLogic]
    stages: list[set[str]]
    calls: dict[str, TriggerKey]  # by step id
    result: JsonObject
    views: list[JsonObject]
    actions: set[TriggerKey]
    view_hosts: set[str]


class LogicEdits(NamedTuple):
    """The differences in one trigger's own logic, excluding its callees."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    reordered: bool
    result: bool
    views: bool
    trigger: bool  # the trigger was renamed, and an expression reads its name


def extract_logic(revision: Revision, key: TriggerKey) -> TriggerLogic:
    compiled = revision.flows[key.flow]
    flow, files = compiled.flow, compiled.files
    steps = {planned.id: StepLogic(step, planned, files) for step, planned in revision.list_steps(key)}
    returns = [normalize_model(entry) for entry in flow.returns if entry.is_enabled_for(key.trigger)]
    for entry in returns:
        if "file" in entry:
            entry["text"] = normalize_value(files[entry.pop("file")])
        for media in (entry[kind] for kind in ("image", "audio") if "file" in entry.get(kind, ())):
            media["data"] = files[media.pop("file")]
    views = [view for view in flow.views if view.is_enabled_for(key.trigger)]
    return TriggerLogic(
        trigger=key.trigger,
        steps=steps,
        stages=[{step.id for step in stage} for stage in compiled.plans[key.trigger].stages],
        calls={step_id: callee for step_id, step in steps.items() if (callee := revision.resolve_callee(step.step))},
        result={"returns": returns, "output": normalize_value(flow.output, typed=True)},
        views=[_normalize_view(view, revision, key.flow) for view in views],
        actions={revision.resolve_key(act.flow or key.flow, act.trigger) for view in views for act in view.actions},
        view_hosts={host for view in views for host in view.hosts},
    )


def compare_logic(old: TriggerLogic, new: TriggerLogic) -> LogicEdits:
    common_steps = old.steps.keys() & new.steps.keys()
    return LogicEdits(
        added=[step for step in new.steps if step not in common_steps],
        removed=[step for step in old.steps if step not in common_steps],
        changed=[step for step in new.steps if step in common_steps and old.steps[step] != new.steps[step]],
        reordered=old.stages != new.stages and (old.steps == new.steps or _is_order_inverted(old, new)),
        result=not is_equal(old.result, new.result),
        views=not is_equal(old.views, new.views),
        trigger=old.trigger != new.trigger and _uses_trigger_name(new),
    )


def _uses_trigger_name(logic: TriggerLogic) -> bool:
    values = [logic.result, logic.views, [step.normalized for step in logic.steps.values()]]
    return any(NameExpr.__name__ in path and name == "trigger" for path, name in iter_strings(values))


def _is_order_inverted(old: TriggerLogic, new: TriggerLogic) -> bool:
    """Return whether any two steps now run in the opposite order."""
    before, after = ({step: n for n, stage in enumerate(side.stages) for step in stage} for side in (old, new))
    indexes = [index for _, index in sorted((before[step], after[step]) for step in before.keys() & after.keys())]
    return indexes != sorted(indexes)


def _normalize_step(step: Step, planned: PlannedStep, files: dict[str, str]) -> JsonObject:
    normalized = normalize_model(step)
    for slot in step.kind.list_fields(step.spec):
        if slot.is_file:
            parent = normalized[step.kind.name]
            for key in slot.path[:-1]:
                parent = parent[key]
            del parent[slot.path[-1]]
            parent["text"] = normalize_value(files[slot.value])
    if call := step.kind.call(step.spec):  # callees are compared by their logic, not by their id
        normalized[step.kind.name] = {"args": normalize_value(call.args, typed=True)}
    if implied := step.kind.implied(step.spec):  # these defaults depend on the rest of the step
        normalized[step.kind.name] |= implied
        normalized["read_only"] = not planned.writes
    if step.timeout or step.concurrency:  # the engine's defaults count as absent
        is_timed = planned.external and not planned.nested
        timeout = (ASK_TIMEOUT if planned.asks else STEP_TIMEOUT) if is_timed else None
        defaults = {"timeout": timeout, "concurrency": 1 if planned.writes else READ_CONCURRENCY}
        return {key: value for key, value in normalized.items() if key not in defaults or value != defaults[key]}
    return normalized


def _normalize_view(view: View, revision: Revision, flow: str) -> JsonObject:
    normalized = normalize_model(view)
    if view.file is not None:
        normalized["file"] = revision.flows[flow].files[view.file]
    for column in normalized.get("columns", ()):
        column.setdefault("header", column["key"])
    for action, normalized_action in zip(view.actions, normalized.get("actions", ()), strict=True):
        target = revision.resolve_key(action.flow or flow, action.trigger)
        normalized_action["flow"] = normalized_action["trigger"] = revision.names.get(target)
    return normalized

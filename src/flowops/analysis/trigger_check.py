"""Type-checks a flow under one trigger."""

import json
from dataclasses import replace
from functools import cached_property, lru_cache

from flowops.analysis.check_context import ScopedChecker
from flowops.analysis.facts import TriggerFacts
from flowops.analysis.file_context import FileContext
from flowops.analysis.flow_index import FlowIndex, collect_resources, iter_return_fields
from flowops.analysis.runtime_files import check_command_line
from flowops.diagnostics import KeyPath
from flowops.expr import types
from flowops.expr.builtins import FIXED_TYPES
from flowops.expr.check import TypeScope
from flowops.expr.schemas import from_schema
from flowops.expr.tree import Not
from flowops.expr.types import ABSENT, ANY, INTEGER, STRING, Type
from flowops.model.modifiers import Conditional
from flowops.model.parameter import build_object_schema
from flowops.model.trigger import Trigger
from flowops.steps.flow_file import Step
from flowops.steps.kind import NO_EFFECTS, Effects, StepCheckResult, TemplateField
lazy from flowops.analysis.idempotency import IdempotencyCheck
lazy from flowops.analysis.views import check_view

_RUN_IN_STEP = types.make_object({"id": STRING, "idempotency_key": STRING})
_CALL_VARIABLES = ("trigger", "input")


@lru_cache(maxsize=256)  # apart from descriptions, a project has few distinct parameter schemas
def _infer_parameter_type(schema: str) -> Type:
    return from_schema(json.loads(schema))


class TriggerChecker:
    """Builds a trigger's `TriggerFacts`. Without a trigger, it checks the flow for unknown names only."""

    def __init__(
        self, flow_id: str, flow_index: FlowIndex, file_ctx: FileContext, trigger: Trigger | None, index: int
    ) -> None:
        self._flow_id, self._index, self._file, self._flow = flow_id, flow_index, file_ctx, flow_index.flow
        called = trigger or Trigger(name="none")
        self.facts = TriggerFacts(called, index, build_object_schema(called.parameters))
        parts = flow_index.list_parts(called.name)
        self._own_steps = [str(part[1]) for part in parts if part[0] == "steps"]
        self._results = parts[len(self._own_steps) :]
        # A step is read before it is checked only in a cycle, which the `cycle` rule reports.
        self._steps = flow_index.absent_steps | dict.fromkeys([*self._own_steps, *flow_index.order.cyclic], ANY)
        self._present_when: dict[str | KeyPath, list[KeyPath]] = {}
        is_unreliable = trigger is None or flow_index.triggers_may_be_missing
        errors = types.make_object(flow_index.errors, label="`errors` (steps with `on_error: continue`)")
        other_steps = ANY if flow_index.steps_may_be_missing else None
        names = {
            **file_ctx.lookups.project_settings.names,
            "input": ANY if is_unreliable else self._infer_input_type(),
            "steps": types.make_object(self._steps, rest=other_steps, label="this flow"),
            "errors": ANY if flow_index.unreliable_parts else errors,
            "trigger": STRING if is_unreliable else types.make_literal(called.name),
            **FIXED_TYPES,
        }
        triggers = () if is_unreliable else list(flow_index.trigger_names)
        self._scope = TypeScope(names, triggers, flow_index.present_unless, self._present_when)
        if is_unreliable or ("triggers", index) in flow_index.unreliable_parts:
            self._scope = self._scope.as_unreachable()

    @cached_property
    def _idempotency(self) -> IdempotencyCheck:
        return IdempotencyCheck(self._flow, self.facts.idempotency_keys)

    def _infer_input_type(self) -> Type:
        own = {}
        for name, schema in self.facts.input_schema["properties"].items():
            found = _infer_parameter_type(json.dumps(schema | {"description": None}))
            found = types.with_description(found, schema.get("description"))
            is_present = "default" in schema or name in self.facts.input_schema.get("required", ())
            own[name] = found if is_present else types.make_optional(found)
        fields = {**own, **self._index.absent_input, **own}  # the trigger's own parameters come first
        rest = ANY if self._index.parameters_may_be_missing else None
        return types.make_object(fields, rest=rest, label=f'trigger "{self.facts.trigger.name}"')

    def check(self) -> TriggerFacts:
        facts = self.facts
        for step_id in self._own_steps:
            self._check_step(step_id, self._flow.steps[step_id])
            facts.references += self._index.references["steps", step_id]
        self._check_results()
        self._assign_stages()
        return facts

    def _make_context(self, base: KeyPath) -> ScopedChecker:
        scope = self._scope
        if base in self._index.unreliable_parts:
            scope = scope.as_unreachable().with_names(item=ANY, index=INTEGER, result=ANY)
        return ScopedChecker(self._file, base, scope)

    def _check_when(self, part: Conditional, context: ScopedChecker) -> bool | None:
        return True if part.when is None else context.check_condition(("when",), part.when)

    def _check_step(self, step_id: str, step: Step) -> None:
        base = ("steps", step_id)
        context = self._make_context(base)
        if step.for_each is not None:
            each = types.get_item_type(context.check_field(TemplateField(("for_each",), step.for_each, "items")))
            context.scope = context.scope.with_names(item=each, index=INTEGER)
        runs = self._check_when(step, context)
        if step.repeat:
            # The first iteration has no `result`, and determines its type in the later ones.
            loop_scope = context.scope.with_names(index=INTEGER)
            first = self._check_kind(step_id, step, loop_scope.with_names(result=ANY), quiet=True).type
            found, effects = self._check_kind(step_id, step, loop_scope.with_names(result=types.make_optional(first)))
            context.scope = loop_scope.with_names(result=found)
            context.check_condition(("repeat", "until"), step.repeat.until)
        else:
            found, effects = self._check_kind(step_id, step, context.scope)
        if base in self._index.unreliable_parts:
            self.facts.steps[step_id] = effects
        elif runs is False and step.for_each is None and self._is_static_condition(step_id):
            self._steps[step_id] = ABSENT
        else:
            self._steps[step_id] = self._infer_value_type(step, found, runs)
            self._record_effects(step_id, step, effects)
            if effects is not NO_EFFECTS:
                self._check_files(step_id, step)
                self._check_call(step_id, step)
            if step.for_each is None and step.on_error == "fail":
                self._narrow_scope(step_id, step, types.is_absent(found) and effects.stops)

    def _check_kind(self, step_id: str, step: Step, scope: TypeScope, *, quiet: bool = False) -> StepCheckResult:
        if ("steps", step_id) in self._index.parts_reading_run:
            scope = scope.with_names(run=_RUN_IN_STEP)
        context = ScopedChecker(self._file, ("steps", step_id, step.kind.name), scope, quiet=quiet)
        for field in self._index.fields[step_id]:
            context.check_field(field)
        return step.kind.check(step.spec, context)

    def _check_files(self, step_id: str, step: Step) -> None:
        if command_line := step.kind.command_line(step.spec):
            key_paths = [("steps", step_id, step.kind.name, *key) for key in (("cwd",), ("argv", 0), ("argv", 1))]
            if problem := check_command_line(self._file.lookups, *command_line, key_paths):
                # The file may be optional, or an earlier step may create it.
                earlier = (effects for other, effects in self.facts.steps.items() if other != step_id)
                is_uncertain = step.on_error == "continue" or any(effects.writes for effects in earlier)
                self._file.report(problem._replace(warning=problem.warning or is_uncertain))

    def _check_call(self, step_id: str, step: Step) -> None:
        """Record the step's callee, and check the idempotency keys that the step or its callee sends."""
        callee = None
        if (call := step.kind.call(step.spec)) and (checked := self._file.lookups.get_checked_flow(call.flow)):
            name = call.trigger or next(iter(checked.callees), "")
            if callee := checked.trigger_facts.get(name):
                self.facts.callees[step_id] = callee
        if (effects := self.facts.steps[step_id]).writes:
            callee_keys = callee.idempotency_keys if callee else []
            for problem in self._idempotency.check_step(step_id, effects, callee_keys):
                self._file.report(problem)

    def _is_static_condition(self, step_id: str) -> bool:
        """Return whether `when` reads only the call; upstream data may violate its schema, so is not trusted."""
        references = self._index.references["steps", step_id]
        return all(m.reference.root in _CALL_VARIABLES for m in references if m.path[2] == "when")

    def _infer_value_type(self, step: Step, found: Type, runs: bool | None) -> Type:
        if step.for_each is not None:
            return types.make_array(ANY if types.is_absent(found) else found)
        found = types.make_array(found) if step.repeat else found
        return found if runs and step.on_error == "fail" else types.make_optional(found)

    def _record_effects(self, step_id: str, step: Step, effects: Effects) -> None:
        if step.read_only is not None:
            effects = replace(effects, writes=not step.read_only)
        if resources := collect_resources(self._index.references["steps", step_id]):
            effects |= Effects(resources=resources)
        reads = self._index.dependencies[step_id].reads
        if self.facts.effects.unchecked and any(self.facts.steps.get(read, NO_EFFECTS).unchecked for read in reads):
            effects = replace(effects, unchecked=True)
        self.facts.steps[step_id] = effects
        self.facts.effects = effects if self.facts.effects is NO_EFFECTS else self.facts.effects | effects

    def _narrow_scope(self, step_id: str, step: Step, ends_run: bool) -> None:
        """Record what the step's `when` implies about the presence of values in later steps."""
        if step.when is None:
            self.facts.has_result |= ends_run
            return
        condition = self._file.parse_template(step.when, ("steps", step_id, "when"), True, None)
        if condition and (node := condition.expression):
            self._present_when.setdefault(step.when[node.start : node.end], []).append(("steps", step_id))
            tested = node.operand if isinstance(node, Not) else node
            text = step.when[tested.start : tested.end]
            if tested is not node:
                self._present_when.setdefault(f"!{text}", []).append(("steps", step_id))
            opposite = f"!{text}" if tested is node else text
            self._present_when["steps", step_id] = self._present_when.setdefault(opposite, [])
        if ends_run:  # a barrier, so later steps run only if its condition was false
            self._scope = self._scope.assume(condition, holds=False) if condition else self._scope.as_unreachable()

    def _check_results(self) -> None:
        facts, references = self.facts, []
        for part in self._results:
            context, index = self._make_context(part), int(part[1])
            references += self._index.references[part]
            if part[0] == "returns":
                facts.has_result |= self._check_when(entry := self._flow.returns[index], context) is not False
                for field in iter_return_fields(entry):
                    context.check_field(field)
            else:
                facts.has_result |= self._check_when(view := self._flow.views[index], context) is not False
                facts.output = ANY
                check_view(view, context, self._flow_id)
        if self._flow.output is not None:
            references += self._index.references["output",]
            facts.has_result = True
            facts.output = self._make_context(()).check_field(TemplateField(("output",), self._flow.output, "value"))
        facts.references += references
        if resources := collect_resources(references):
            facts.effects |= Effects(resources=resources)

    def _assign_stages(self) -> None:
        """Give each barrier its own odd stage, and the steps between two barriers one even stage."""
        stage = 0
        for step_id in sorted(self.facts.steps, key=self._index.position.__getitem__):
            is_barrier = self.facts.steps[step_id].is_barrier
            self.facts.stage_by_step[step_id] = stage + is_barrier
            stage += 2 * is_barrier

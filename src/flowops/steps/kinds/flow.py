"""`flow`: call a trigger of another flow."""

from dataclasses import replace
from typing import Annotated, Any

from flowops._utils.json import JsonObject
from flowops.expr.evaluate import evaluate
from flowops.expr.types import ANY, STRING, make_object
from flowops.model.base import Model, doc, make_shorthand
from flowops.steps.kind import (
    CheckContext,
    Effects,
    FlowCallTarget,
    StepCheckResult,
    StepKind,
    TemplateField,
)
from flowops.steps.resources import ResourceType
from flowops.steps.runtime import StepRun

FLOW = ResourceType("flow", is_open_world=False)
MAX_DEPTH = 32


class FlowCall(Model):
    """A call to another flow of this project."""

    id: str = doc("The flow's path under flows/, without the extension.")
    trigger: str | None = doc("The trigger's name, if the flow has several.", None)
    args: dict[str, Any] = doc("The trigger's arguments.", dict)


def list_fields(spec: FlowCall) -> list[TemplateField]:
    return [TemplateField(("args",), spec.args, "value")]


def check(spec: FlowCall, context: CheckContext) -> StepCheckResult:
    callee = context.get_callee(spec.id, spec.trigger, ("id",), ("trigger",))
    if callee is None:
        return StepCheckResult(make_object({"text": STRING, "data": ANY}))
    target = f'trigger "{callee.trigger.name}" of `{spec.id}`'
    context.check_arguments(("args",), callee.input_schema, target, null_omits=True)
    depth = callee.effects.depth + 1
    if depth == MAX_DEPTH + 1:
        context.report("schema", f"flows call flows more than {MAX_DEPTH} deep from here", ("id",))
    own = Effects(
        resources=frozenset([FLOW.make_ref(spec.id, callee.trigger.name)]),
        scopes=frozenset(callee.trigger.scopes),
    )
    return StepCheckResult(
        make_object({"text": STRING, "data": callee.output}), replace(callee.effects | own, depth=depth)
    )


async def run(spec: FlowCall, step: StepRun) -> JsonObject:
    return await step.call_flow(spec.id, spec.trigger, evaluate(spec.args, step.context))


KIND = StepKind(
    "flow",
    "Calls another flow of this project. The step's value is `{text, data}`; `data` is its `output`.",
    Annotated[FlowCall, make_shorthand("id", str | FlowCall)],
    list_fields,
    check,
    run,
    resource_types=(FLOW,),
    call=lambda spec: FlowCallTarget(spec.id, spec.trigger, spec.args),
)

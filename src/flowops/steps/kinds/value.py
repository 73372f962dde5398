"""`value`: any YAML with expressions in it."""

from typing import Any

from flowops._utils.json import Json
from flowops.expr.evaluate import evaluate
from flowops.steps.kind import CheckContext, StepCheckResult, StepKind, TemplateField
from flowops.steps.runtime import StepRun


def list_fields(spec: Json) -> list[TemplateField]:
    return [TemplateField((), spec, "value")]


def check(spec: Json, context: CheckContext) -> StepCheckResult:
    return StepCheckResult(context.get_type())


async def run(spec: Json, step: StepRun) -> Json:
    return evaluate(spec, step.context)


KIND = StepKind(
    "value", "Any YAML with expressions in it. One `{{ }}` alone keeps its type.", Any, list_fields, check, run
)

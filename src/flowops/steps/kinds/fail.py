"""`fail`: end the run as an error."""

from typing import NoReturn

from flowops.expr.evaluate import render
from flowops.expr.types import ABSENT
from flowops.steps.kind import CheckContext, Effects, StepCheckResult, StepKind, TemplateField
from flowops.steps.runtime import StepError, StepRun


def list_fields(message: str) -> list[TemplateField]:
    return [TemplateField((), message)]


def check(message: str, context: CheckContext) -> StepCheckResult:
    return StepCheckResult(ABSENT, Effects(stops=True))


async def run(message: str, step: StepRun) -> NoReturn:
    raise StepError(render(message, step.context))


KIND = StepKind("fail", "A message: ends the run as an error. Use it with `when`.", str, list_fields, check, run)

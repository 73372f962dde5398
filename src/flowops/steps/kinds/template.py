"""`template`: a string with expressions in it."""

from typing import Annotated, Self

from pydantic import model_validator

from flowops.expr.evaluate import render
from flowops.expr.types import STRING
from flowops.model.base import Model, doc, make_shorthand, require_one
from flowops.steps.kind import CheckContext, StepCheckResult, StepKind, TemplateField
from flowops.steps.runtime import StepRun


class TemplateSpec(Model):
    """A template, inline or in a file."""

    text: str | None = doc("The inline template.", None)
    file: str | None = doc("A file that holds the template, relative to the flow.", None)

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        require_one(self, ("text", "file"))
        return self


def list_fields(spec: TemplateSpec) -> list[TemplateField]:
    return [
        TemplateField(("text",), spec.text) if spec.file is None else TemplateField(("file",), spec.file, is_file=True)
    ]


def check(spec: TemplateSpec, context: CheckContext) -> StepCheckResult:
    return StepCheckResult(STRING)


async def run(spec: TemplateSpec, step: StepRun) -> str:
    return render(spec.text or "" if spec.file is None else step.read_file(spec.file), step.context)


KIND = StepKind(
    "template",
    "Text with expressions in it, or `{file: PATH}`. The step's value is the text.",
    Annotated[TemplateSpec, make_shorthand("text", str | TemplateSpec)],
    list_fields,
    check,
    run,
)

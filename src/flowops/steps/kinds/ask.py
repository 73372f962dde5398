"""`ask`: a confirmation or a form that the user answers."""

from typing import Annotated, Self

from pydantic import model_validator

from flowops._utils.json import JsonObject
from flowops.expr.evaluate import render
from flowops.expr.schemas import from_schema
from flowops.model.base import Model, doc, make_shorthand
from flowops.model.parameter import Parameter, ParameterSpec, TypeName, build_object_schema
from flowops.steps.kind import CheckContext, Effects, StepCheckResult, StepKind, TemplateField
from flowops.steps.runtime import StepRun


class FormField(ParameterSpec):
    """A field of a form: a JSON Schema property."""

    items: Parameter | None = doc(
        "The strings to choose from: an `enum`, or `anyOf` with a `const` and `title` each.", None
    )
    enumNames: list[str] | None = doc("A label for each value of `enum`, for clients older than 2025-11-25.", None)

    @model_validator(mode="after")
    def _validate_labels(self) -> Self:
        if self.enumNames is not None and len(self.enumNames) != len(self.enum or ()):
            raise ValueError("`enumNames` must have one label for each value of `enum`")
        return self


class AskSpec(Model):
    """A question for the client's user."""

    message: str = doc("The message shown to the user.")
    parameters: dict[str, Annotated[FormField, make_shorthand("type", TypeName | FormField)]] = doc(
        "The fields of a form. Without them it is a confirmation.", dict
    )


def list_fields(spec: AskSpec) -> list[TemplateField]:
    return [TemplateField(("message",), spec.message)]


def _is_form_field(field: ParameterSpec) -> bool:
    """Return whether MCP's flat forms support `field`: a scalar, or a choice of one or several strings."""
    if field.type == "array":
        return field.items is not None and _is_choice(field.items)
    return field.type == "string" or (field.type in ("integer", "number", "boolean") and field.enum is None)


def _is_choice(item: ParameterSpec) -> bool:
    if item.anyOf:
        return item.enum is None and all(isinstance(option.const, str) and option.title for option in item.anyOf)
    return item.type == "string" and item.enum is not None


def check(spec: AskSpec, context: CheckContext) -> StepCheckResult:
    for name, field in spec.parameters.items():
        if not _is_form_field(field):
            message = (
                f"a form cannot ask for `{name}`: a field is a string, a number, a boolean, or a choice of strings"
            )
            context.report("schema", message, ("parameters", name), on_key=True)
    return StepCheckResult(from_schema(build_object_schema(spec.parameters)), Effects(asks=True, external=True))


async def run(spec: AskSpec, step: StepRun) -> JsonObject:
    return step.elicit(render(spec.message, step.context), build_object_schema(spec.parameters))


KIND = StepKind(
    "ask",
    "Asks the user to confirm, or to fill in a form. Declining ends the run. The step's value is the answers.",
    Annotated[AskSpec, make_shorthand("message", str | AskSpec)],
    list_fields,
    check,
    run,
    form=lambda spec: build_object_schema(spec.parameters),
)

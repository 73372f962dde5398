"""The model of a flow file, built from the registered step kinds."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import create_model, model_validator

from flowops.diagnostics import KeyPath
from flowops.model.base import Identifier, Model, doc
from flowops.model.modifiers import Modifiers
from flowops.model.returns import Return
from flowops.model.trigger import Trigger
from flowops.model.views import View
from flowops.steps.kind import StepKind
from flowops.steps.registry import KINDS

if TYPE_CHECKING:
    _WithKinds = Modifiers
else:
    _WithKinds = create_model(
        "WithKinds", __base__=Modifiers, **{k.name: (k.spec, doc(k.description, None)) for k in KINDS.values()}
    )


class Step(_WithKinds):
    """One kind, plus optional modifiers."""

    @model_validator(mode="after")
    def _validate_kind(self) -> Self:
        given = sorted(self.model_fields_set & KINDS.keys())
        if not given:
            raise ValueError(f"a step needs one of: {', '.join(KINDS)}")
        if len(given) > 1:
            raise ValueError(f"a step has one kind, but this has `{given[0]}` and `{given[1]}`")
        if self.repeat and self.for_each is not None:
            raise ValueError("`repeat` and `for_each` cannot be used together")
        if self.concurrency and self.for_each is None:
            raise ValueError("`concurrency` needs `for_each`")
        return self

    @cached_property
    def kind(self) -> StepKind[Any]:
        (name,) = self.__pydantic_fields_set__ & KINDS.keys()
        return KINDS[name]

    @cached_property
    def spec(self) -> Any:
        return getattr(self, self.kind.name)


class Flow(Model):
    """A flow: triggers, steps, and what a call returns."""

    format: Literal[1] = doc("The format of this file.", 1)
    name: str | None = doc("A display name. Default: the flow's id.", None)
    description: str | None = doc("What the flow does. The default description of its triggers.", None)
    version: str | None = doc("Your own version label. Clients do not see it.", None)
    triggers: list[Trigger] = doc("The entry points. Each active one is an MCP tool.", list)
    steps: dict[Identifier, Step] = doc("The steps, by id. A step's value is read as `steps.ID`.", dict)
    returns: list[Return] = doc("The result's content blocks, in order.", list)
    output: dict[str, Any] | None = doc("The result's structured content.", None)
    views: list[View] = doc("Views to show in the chat, instead of `returns` and `output`.", list)

    def get_trigger(self, name: str | None) -> Trigger:
        """Return the trigger called `name`. A checked call omits the name only if the flow has one trigger."""
        return next(trigger for trigger in self.triggers if name in (None, trigger.name))


def is_bare_expression(path: KeyPath) -> bool:
    """Return whether the string at `path` in a flow is one expression, whose braces are optional."""
    match path:
        case ("steps" | "returns" | "views", _, "when") | ("views", _, "actions", _, "when"):
            return True
        case ("steps", _, "for_each") | ("steps", _, "repeat", "until"):
            return True
    return False

"""The model of flowops.yaml, with a section for each connection type that a step kind declares."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import create_model, model_validator

from flowops.model.auth import Auth
from flowops.model.base import Identifier, Model, Name, doc
from flowops.model.settings import Limits, LintSettings, Var
from flowops.steps.registry import CONNECTION_TYPES


class _LeadingSettings(Model):
    """The keys before the connections. A bundle stores keys in the order of the fields."""

    format: Literal[1] = doc("The format of this file.", 1)
    name: str = doc("The server's name, as clients see it.", "flowops", min_length=1)
    instructions: str | None = doc("The server's instructions, sent to clients.", None)
    vars: dict[Identifier, Var] = doc("Values that flows read as `vars.NAME`.", dict)
    secrets: list[Identifier] = doc("Secrets, each from $NAME or from the file at $NAME_FILE.", list)


if TYPE_CHECKING:
    _WithConnections = _LeadingSettings
else:
    _WithConnections = create_model(
        "WithConnections",
        __base__=_LeadingSettings,
        **{c.section: (dict[Name, c.model], doc(c.description, dict)) for c in CONNECTION_TYPES.values()},
    )


class Settings(_WithConnections):
    """The settings of a flowops project."""

    auth: Auth | None = doc("Tokens and OIDC for callers over HTTP, and the hosts and origins they may use.", None)
    lint: LintSettings = doc("Settings of the linter.", LintSettings)
    limits: Limits = doc("Limits on sizes, counts and durations.", Limits)

    @model_validator(mode="after")
    def _reject_secret_vars(self) -> Self:
        for name, var in self.vars.items():
            if var.env is not None and var.env in self.secrets:
                raise ValueError(f"the var `{name}` reads `{var.env}`, which is a secret")
        return self

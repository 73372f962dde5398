"""The model of a trigger."""

from typing import Literal

from flowops.model.base import Model, Scope, doc
from flowops.model.parameter import Parameter


class Trigger(Model):
    """An entry point of the flow. Each active trigger is one MCP tool."""

    name: str = doc("Unique in this flow. In snake_case it is the tool's name.", min_length=1)
    description: str | None = doc("What the tool does, for the model. Default: the flow's description.", None)
    when_to_use: str | None = doc("Appended to the description under WHEN TO USE.", None)
    when_not_to_use: str | None = doc("Appended to the description under WHEN NOT TO USE.", None)
    parameters: dict[str, Parameter] = doc("The tool's arguments, read as `input.NAME`.", dict)
    active: bool = doc("An inactive trigger is not served, but keeps its name.", True)
    tool: str | None = doc("An exact tool name, instead of the one derived from `name`.", None)
    aliases: list[str] = doc("Former tool names: still callable, not listed.", list)
    scopes: list[Scope] = doc("Scopes that a caller must have; all are required.", list)
    as_: Literal["tool", "prompt", "internal"] = doc(
        "Serve it as a tool, as a prompt (which may not write), or only to other flows.", "tool", alias="as"
    )

    @property
    def is_served(self) -> bool:
        """Whether it has a name in the lock. Otherwise only other flows call it."""
        return self.as_ != "internal"

    def build_description(self, flow_description: str | None) -> str:
        parts = [(self.description or flow_description or "").strip()]
        for heading, text in (("WHEN TO USE", self.when_to_use), ("WHEN NOT TO USE", self.when_not_to_use)):
            if text:
                parts.append(f"{heading}:\n{text.strip()}")
        return "\n\n".join(filter(None, parts))

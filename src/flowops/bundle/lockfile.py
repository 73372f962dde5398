"""The lock's format."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from flowops._utils.json import JsonObject
from flowops.model.base import Model, doc

VERSION = 1
VALID_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")


class TriggerKey(NamedTuple):
    """Identifies a trigger by flow id and name."""

    flow: str
    trigger: str

    def __str__(self) -> str:
        return f'trigger "{self.trigger}" of `{self.flow}`'


class Tool(Model):
    """The definition of a trigger that clients see."""

    flow: str = doc("The flow's id.")
    trigger: str = doc("The trigger's name, which is also the tool's title.")
    active: bool = doc("Whether it is served.")
    description: str = doc("The tool's description.")
    inputSchema: JsonObject = doc("The JSON Schema of the arguments.")
    outputSchema: JsonObject | None = doc("The JSON Schema of the structured content.", None)
    annotations: JsonObject = doc("Hints derived from the steps.")
    aliases: list[str] = doc("Former names.", list)
    scopes: list[str] = doc("The scopes that a caller must have.", list)
    as_: Literal["tool", "prompt"] = doc("How it is served.", "tool", alias="as")
    views: list[str] = doc("The layouts of its views.", list)

    @cached_property
    def key(self) -> TriggerKey:
        return TriggerKey(self.flow, self.trigger)


def build_lock_json(tools: Mapping[str, Tool]) -> JsonObject:
    return {"version": VERSION, "tools": {name: tool.dump() for name, tool in tools.items()}}

"""A pin: the tool list of an upstream server, as saved by `flowops mcp sync`."""

from functools import cached_property
from typing import Literal

from pydantic import ConfigDict

from flowops._utils.json import JsonObject
from flowops.model.base import Model, doc
from flowops.schema.compatibility import find_argument_breaks, find_result_breaks
from flowops.schema.validation import SchemaValidator, compile_schema


class PinnedTool(Model):
    """One tool as its server listed it."""

    model_config = ConfigDict(extra="allow")

    description: str | None = doc("The server's description of the tool.", None)
    inputSchema: JsonObject = doc("The JSON Schema of the tool's arguments.")
    outputSchema: JsonObject | None = doc("The JSON Schema of the tool's structured content.", None)
    annotations: JsonObject = doc("The server's hints, such as readOnlyHint.", dict)

    @property
    def read_only(self) -> bool:
        return self.annotations.get("readOnlyHint") is True

    @cached_property
    def result_validator(self) -> SchemaValidator | None:
        """None if the output schema is missing or invalid; an invalid one must not disable the tool."""
        try:
            return None if self.outputSchema is None else compile_schema(self.outputSchema)
        except ValueError:
            return None


class Pin(Model):
    """The pinned tools of one server."""

    version: Literal[1] = doc("The format version of this file.")
    tools: dict[str, PinnedTool] = doc("The server's tools, by name.")


def find_tool_breaks(pinned: PinnedTool, live: PinnedTool | None) -> list[str]:
    """Return why flows that were checked against `pinned` cannot rely on `live`."""
    if live is None:
        return ["the server no longer has it"]
    reasons = ["it is no longer marked read-only"] if pinned.read_only and not live.read_only else []
    arguments = find_argument_breaks(pinned.inputSchema, live.inputSchema, converts=False)
    reasons += [each.to_message("argument") for each in arguments]
    return reasons + [each.to_message("result") for each in find_result_breaks(pinned.outputSchema, live.outputSchema)]

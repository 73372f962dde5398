"""The forms in which a trigger is served: how each one is listed, and what a call of it returns."""

from dataclasses import dataclass
from typing import ClassVar

from mcp import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from flowops._utils.json import JsonObject
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import Tool
from flowops.engine.call_types import CallOutcome
from flowops.views.resources import build_tool_meta


@dataclass(slots=True)
class ToolEntry:
    """A trigger with `as: tool`."""

    tag: ClassVar[str] = "tool"
    method: ClassVar[str] = "tools/call"
    list_key: ClassVar[str] = "tools"
    definition: Tool

    def describe(self, bundle: Bundle, name: str) -> JsonObject:
        tool = self.definition
        return _drop_nulls(
            name=name,
            title=tool.trigger,
            description=tool.description,
            inputSchema=tool.inputSchema,
            outputSchema=tool.outputSchema,
            annotations=tool.annotations,
            _meta=build_tool_meta(bundle, tool),
        )

    def build_result(self, outcome: CallOutcome) -> JsonObject:
        return outcome.result


@dataclass(slots=True)
class PromptEntry:
    """A trigger with `as: prompt`."""

    tag: ClassVar[str] = "prompt"
    method: ClassVar[str] = "prompts/get"
    list_key: ClassVar[str] = "prompts"
    definition: Tool

    def describe(self, bundle: Bundle, name: str) -> JsonObject:
        schema = self.definition.inputSchema
        required = schema.get("required", ())
        arguments = [
            _drop_nulls(
                name=key, title=spec.get("title"), description=spec.get("description"), required=key in required
            )
            for key, spec in schema["properties"].items()
        ]
        return _drop_nulls(
            name=name, title=self.definition.trigger, description=self.definition.description, arguments=arguments
        )

    def build_result(self, outcome: CallOutcome) -> JsonObject:
        blocks = outcome.result["content"]
        if outcome.code:
            raise MCPError(INVALID_PARAMS if outcome.code == "INVALID_ARGUMENTS" else INTERNAL_ERROR, blocks[0]["text"])
        messages = [{"role": "user", "content": block} for block in blocks]
        return {"description": self.definition.description, "messages": messages}


type CatalogEntry = ToolEntry | PromptEntry

ENTRY_TYPES: tuple[type[CatalogEntry], ...] = (ToolEntry, PromptEntry)
ENTRY_TYPE_BY_METHOD = {entry_type.method: entry_type for entry_type in ENTRY_TYPES}


def select_entries[Entry: CatalogEntry](tools: dict[str, Tool], entry_type: type[Entry]) -> dict[str, Entry]:
    """Return the entries of one type, by name."""
    return {name: entry for name, tool in tools.items() if (entry := to_entry(tool, entry_type))}


def to_entry[Entry: CatalogEntry](tool: Tool | None, entry_type: type[Entry]) -> Entry | None:
    """Return `tool` as an entry of `entry_type`, or None if it is served in another form."""
    return entry_type(tool) if tool is not None and tool.as_ == entry_type.tag else None


def _drop_nulls(**fields: object) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}

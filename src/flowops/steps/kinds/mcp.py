"""`mcp`: call a tool of an upstream MCP server."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from flowops._utils.json import Json, JsonObject
from flowops.expr.evaluate import evaluate, to_text
from flowops.expr.schemas import from_schema
from flowops.expr.types import ANY, STRING, Type, make_array, make_object
from flowops.model.base import Model, doc, require_one
from flowops.model.pin import Pin
from flowops.schema.validation import find_violations, implies_types
from flowops.steps.kind import (
    CheckContext,
    ChildProcess,
    ConnectionType,
    Effects,
    MockError,
    StepCheckResult,
    StepKind,
    TemplateField,
)
from flowops.steps.kinds.command import COMMAND
from flowops.steps.kinds.http.connection import Headers
from flowops.steps.kinds.http.url_checks import find_hosts
from flowops.steps.resources import ResourceType
from flowops.steps.runtime import Delivery, StepError, StepRun

MAX_ERROR_CHARACTERS = 4000
_LAST_WORD = re.compile(r"\S{0,200}\Z")
_RESPONSE_KEYS = ("content", "structuredContent", "isError")


class Server(Model):
    """An upstream MCP server: a command to start, or a URL."""

    command: str | None = doc("The program to start, which uses the stdio transport.", None)
    args: list[str] = doc("The program's arguments.", list)
    env: dict[str, str] = doc("Environment variables, added to a minimal set.", dict)
    cwd: str | None = doc("The working directory. Default: the project root.", None)
    url: str | None = doc("The server's Streamable HTTP endpoint.", None)
    headers: Headers = doc("Headers for every request to `url`.", dict)

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        require_one(self, ("command", "url"))
        for key in ("headers",) if self.url is None else ("args", "env", "cwd"):
            if getattr(self, key):
                raise ValueError(f"`{key}` cannot be used with `{'command' if self.url is None else 'url'}`")
        return self


def _check_server(server: Server, context: CheckContext) -> None:
    if server.url is not None and not server.url.startswith(("http://", "https://", "{")):
        context.report("schema", "a URL starts with http:// or https://", ("url",))


def _get_process(server: Server) -> ChildProcess | None:
    key_paths = ("cwd",), ("command",), ("args", 0)
    return ChildProcess(server.cwd, [server.command, *server.args], server.env, key_paths) if server.command else None


SERVERS = ConnectionType(
    "servers",
    "Upstream MCP servers for `mcp` steps.",
    Server,
    ResourceType("server", is_destination=True),
    order=2,
    check=_check_server,
    get_process=_get_process,
)
UPSTREAM_TOOL = ResourceType("tool", added_rule=("upstream-tool-added", "it now calls the upstream tool {}"))


class McpCall(Model):
    """A call to a tool of an upstream MCP server."""

    server: str = doc("The server's name under `servers` in flowops.yaml.")
    tool: str = doc("The tool's name, as the server's pin lists it.")
    args: dict[str, Any] = doc("The tool's arguments.", dict)


class McpRequest(NamedTuple):
    """A tool call for the MCP connector."""

    server: str
    tool: str
    args: JsonObject

    @property
    def channel(self) -> str:
        return "mcp"

    def to_json(self) -> JsonObject:
        return self._asdict()


def list_fields(spec: McpCall) -> list[TemplateField]:
    return [TemplateField(("args",), spec.args, "value")]


def _build_value_type(data: Type) -> Type:
    return make_object({"text": STRING, "data": data, "content": make_array(make_object({"type": STRING}, rest=ANY))})


def check(spec: McpCall, site: CheckContext) -> StepCheckResult:
    server = site.get_connection(SERVERS, spec.server, ("server",))
    pin = site.get_pin(spec.server, ("server",)) if server else None
    if not server or not pin or not site.check_name(f"tool of `{spec.server}` named", spec.tool, pin.tools, ("tool",)):
        return StepCheckResult(_build_value_type(ANY), Effects(external=True))
    tool = pin.tools[spec.tool]
    site.check_arguments(("args",), tool.inputSchema, f"`{spec.server}.{spec.tool}`")
    resources = SERVERS.collect_resources(spec.server, server) | {UPSTREAM_TOOL.make_ref(spec.tool, spec.server)}
    program = " ".join([server.command or "", *server.args])  # `npx` or `docker` alone does not identify the server
    resources |= find_hosts(server.url, site.settings) if server.url else {COMMAND.make_ref(program)}
    unchecked = tool.outputSchema is not None and (implies_types(tool.outputSchema) or not tool.result_validator)
    effects = Effects(writes=not tool.read_only, external=True, resources=frozenset(resources), unchecked=unchecked)
    return StepCheckResult(_build_value_type(from_schema(tool.outputSchema, upstream=True)), effects)


def _is_block(block: Json) -> bool:
    kind = block.get("type") if isinstance(block, dict) else None
    return isinstance(kind, str) and (kind != "text" or isinstance(block.get("text"), str))


def _is_content(content: Json) -> bool:
    return isinstance(content, list) and all(map(_is_block, content))


async def run(spec: McpCall, step: StepRun) -> JsonObject:
    response = await step.send(McpRequest(spec.server, spec.tool, evaluate(spec.args, step.context)))
    content, data = response.get("content", []), response.get("structuredContent")
    if not _is_content(content):
        raise _create_error(spec, "responded with something that is not a tool result", response, "unknown")
    text = "\n".join([block["text"] for block in content if block["type"] == "text"])
    if response.get("isError"):
        # The last word is dropped, or the start of a secret could be too short for redaction to recognize.
        excerpt = text if len(text) <= MAX_ERROR_CHARACTERS else _LAST_WORD.sub("...", text[:MAX_ERROR_CHARACTERS], 1)
        raise _create_error(spec, f"failed: {excerpt or 'it gave no reason'}", data, "answered")
    if data is not None:
        return {"text": text, "data": data, "content": content}
    if step.pins[spec.server].tools[spec.tool].outputSchema is not None:
        raise _create_error(spec, "sent no structured content, though its pin has an output schema", response, "done")
    return {"text": text, "content": content}


def _create_error(spec: McpCall, reason: str, withheld: Json, delivery: Delivery) -> StepError:
    return StepError(f"`{spec.server}.{spec.tool}` {reason}", delivery=delivery, withheld=withheld)


def mock(spec: McpCall, mock_value: Json, pins: Mapping[str, Pin]) -> JsonObject:
    """Convert a mock to a tool result. A string, `text` and `data` are shorthands."""
    response = {"text": mock_value} if isinstance(mock_value, str) else mock_value
    if not isinstance(response, dict) or response.keys() - {"text", "data", *_RESPONSE_KEYS}:
        raise MockError(
            f"the mock of an `mcp` step is a string, or an object with: text, data, {', '.join(_RESPONSE_KEYS)}"
        )
    for short, full in (("text", "content"), ("data", "structuredContent")):
        if short in response and full in response:
            raise MockError(f"`{short}` is short for `{full}`; give one of them")
    data = response.get("data", response.get("structuredContent"))
    text = response.get("text", data)
    content = response.get("content", [] if text is None else [{"type": "text", "text": to_text(text)}])
    if not _is_content(content):
        raise MockError("`content` is an array of blocks, such as {type: text, text: Hello}")
    tool = pins[spec.server].tools[spec.tool]
    if tool.outputSchema is not None and not response.get("isError"):
        name = f"`{spec.server}.{spec.tool}`"
        if data is None:
            raise MockError(f"{name} has an output schema, so its mock needs `data`")
        for path, reason in find_violations(tool.result_validator, data, 1) if tool.result_validator else ():
            raise MockError(f"the pin of {name} forbids this {f'`data.{path}`' if path else '`data`'}: {reason}")
    return {"content": content, "structuredContent": data, "isError": bool(response.get("isError"))}


KIND = StepKind(
    "mcp",
    "Calls a tool of an upstream MCP server. The step's value is `{text, data, content}`.",
    McpCall,
    list_fields,
    check,
    run,
    mock=mock,
    connection=SERVERS,
    resource_types=(UPSTREAM_TOOL,),
    connector="flowops.connectors.mcp:McpConnector",
)

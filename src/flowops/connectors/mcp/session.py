"""The MCP client session, for the legacy and the modern protocol."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION
from pydantic import ValidationError

from flowops import __version__
from flowops._utils.json import Json, JsonObject
from flowops.connectors.mcp.config import ServerConfig, StdioServerConfig
from flowops.connectors.mcp.jsonrpc import McpTransport, Peer, RequestRejectedError, UpstreamRpcError
from flowops.connectors.mcp.stdio import StdioClientTransport
from flowops.model.pin import PinnedTool
from flowops.steps.runtime import StepError, StepRun
lazy from flowops.connectors.mcp.http import StreamableHttpTransport  # the SDK and aiohttp are slow to import

MAX_PAGES = 1000
MAX_ROUNDS = 10
_CLIENT = {"name": "flowops", "version": __version__}
_META = {
    PROTOCOL_VERSION_META_KEY: LATEST_MODERN_VERSION,
    CLIENT_INFO_META_KEY: _CLIENT,
    CLIENT_CAPABILITIES_META_KEY: {},
}
_PINNED_KEYS = ("title", "description", "inputSchema", "outputSchema", "annotations")


def _parse_tool(entry: Json) -> tuple[str, PinnedTool | str]:
    """Return a tool's name with its definition, or with the reason that it is invalid."""
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        return "", "listed a tool that has no name"
    try:
        fields = {key: entry[key] for key in _PINNED_KEYS if entry.get(key) is not None}
        return entry["name"], PinnedTool.model_validate(fields)
    except ValidationError as error:
        return entry["name"], f"listed the tool `{entry['name']}` without a valid `{error.errors()[0]['loc'][0]}`"


class McpSession:
    """Does the handshake, tracks the tool list and calls tools, over one transport."""

    def __init__(self, transport: McpTransport, peer: Peer) -> None:
        self.transport = transport
        self.tools: dict[str, PinnedTool] = {}
        self.malformed: dict[str, str] = {}  # reasons, by tool name; only calls to those tools fail
        self._peer = peer
        self._loop = asyncio.get_running_loop()
        self._tools_expire_at = 0.0
        self._change_count = 0
        self._capabilities: Json = None
        self._listener: asyncio.Task[None] | None = None
        self._acknowledged = asyncio.Event()
        peer.on_notification = self._on_notification

    @classmethod
    async def open(cls, config: ServerConfig, peer: Peer) -> McpSession:
        if isinstance(config, StdioServerConfig):  # a legacy process may hang or exit on an unknown method
            session = cls(await StdioClientTransport.start(config, peer), peer)
            preferred_handshake, fallback_handshake = session._initialize, session._discover
        else:  # the modern protocol has no session to lose
            session = cls(StreamableHttpTransport(config, peer), peer)
            preferred_handshake, fallback_handshake = session._discover, session._initialize
        reasons = []
        try:
            try:
                await preferred_handshake()
            except (UpstreamRpcError, RequestRejectedError) as rejection:
                reasons.append(str(rejection))
                await fallback_handshake()
        except BaseException as error:
            await session.aclose()
            if isinstance(error, UpstreamRpcError):  # either reason may be the relevant one
                detail = "; ".join(dict.fromkeys([*reasons, str(error)]))
                raise peer.to_error(f"refused the handshake: {detail}") from error
            raise
        return session

    async def _discover(self) -> None:
        self.transport.version = LATEST_MODERN_VERSION
        result = await self._request("server/discover", {})
        versions = result.get("supportedVersions")
        if not isinstance(versions, list) or LATEST_MODERN_VERSION not in versions:
            raise UpstreamRpcError({"message": "it supports no MCP version that flowops does"})
        self._capabilities = result.get("capabilities")

    async def _initialize(self) -> None:
        self.transport.version = None
        params = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT}
        result = await self._request("initialize", params)
        if result.get("protocolVersion") not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise UpstreamRpcError({"message": "it supports no MCP version that flowops does"})
        self.transport.version = result["protocolVersion"]
        await self.transport.notify("notifications/initialized")
        self._capabilities = result.get("capabilities")

    def _request(self, method: str, params: JsonObject, step: StepRun | None = None) -> Coroutine[Any, Any, JsonObject]:
        return self.transport.request(method, params | {"_meta": _META} if self.is_modern else params, step)

    @property
    def is_modern(self) -> bool:
        return self.transport.version == LATEST_MODERN_VERSION

    @property
    def has_tools(self) -> bool:
        return self._loop.time() < self._tools_expire_at

    def _on_notification(self, method: str) -> None:
        if method == "notifications/tools/list_changed":
            self.invalidate_tools()
        elif method == "notifications/subscriptions/acknowledged":
            self._acknowledged.set()

    def invalidate_tools(self) -> None:
        self._change_count += 1
        self._tools_expire_at = 0.0

    async def watch(self) -> None:
        """Subscribe to changes of the tool list. Call it before `list_tools`, so that no change is missed."""
        match self._capabilities:
            case {"tools": {"listChanged": True}} if self._listener is None or self._listener.done():
                self._acknowledged.clear()
                self._listener = asyncio.create_task(self._listen())
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._acknowledged.wait(), 1.0)

    async def _listen(self) -> None:
        with suppress(UpstreamRpcError, StepError):
            if self.is_modern:
                await self._request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
            else:
                await self.transport.listen(self._acknowledged.set)
        if self._acknowledged.is_set():  # the server may have restarted
            self.invalidate_tools()
        self._acknowledged.set()

    async def list_tools(self) -> None:
        listed: dict[str, PinnedTool | str] = {}
        for _ in range(MAX_ROUNDS):
            change_count = self._change_count
            listed = await self._fetch_tool_pages()
            if change_count == self._change_count:
                break
        self.tools = {name: tool for name, tool in listed.items() if not isinstance(tool, str)}
        self.malformed = {name: reason for name, reason in listed.items() if isinstance(reason, str)}
        self.transport.set_tools(self.tools)
        self._tools_expire_at = self._loop.time() + self.transport.tool_list_ttl

    async def _fetch_tool_pages(self) -> dict[str, PinnedTool | str]:
        tools: dict[str, PinnedTool | str] = {}
        params: JsonObject = {}
        for _ in range(MAX_PAGES):
            try:
                page = await self._request("tools/list", params)
            except UpstreamRpcError as error:
                raise self._peer.to_error(f"cannot list its tools: {error}") from error
            if not isinstance(page.get("tools"), list):
                raise self._peer.to_error("sent a tool list that has no `tools`", withheld=page)
            tools |= map(_parse_tool, page["tools"])
            # An empty string is a valid cursor in the modern protocol, but legacy servers end their list with it.
            if page.get("nextCursor") is None or (page["nextCursor"] == "" and not self.is_modern):
                return tools
            params = {"cursor": page["nextCursor"]}
        raise self._peer.to_error(f"sent a tool list of more than {MAX_PAGES} pages")

    async def call(self, tool: str, arguments: JsonObject, step: StepRun | None) -> JsonObject:
        params = {"name": tool, "arguments": arguments}
        if not self.is_modern:
            return await self._request("tools/call", params, step)
        for attempt in range(MAX_ROUNDS):
            result = await self._request("tools/call", params, step)
            if result.get("resultType", "complete") == "complete":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                break
            params["requestState"] = result["requestState"]  # no input request, only a request to retry
            await asyncio.sleep(0.05 * attempt)
        raise self._peer.to_error(f"requires more input for `{tool}`, which a flow cannot give", delivery="answered")

    async def aclose(self) -> None:
        if self._listener:
            self._listener.cancel()
        await self.transport.aclose()

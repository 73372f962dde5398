"""The MCP method table, and the handling of a parsed request for every transport."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from mcp import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, SERVER_INFO_META_KEY
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from flowops._utils.json import Json, JsonObject
from flowops.server.active_calls import ActiveCallManager, RequestChannel
from flowops.server.call_handler import RequestContext, is_call
from flowops.server.catalog_entries import ENTRY_TYPES, PromptEntry, to_entry
from flowops.server.jsonrpc import encode_error, encode_message, get_request_id
from flowops.server.sdk_adapter import SdkServer, is_valid_meta
from flowops.server.service import McpService
from flowops.server.transports.buffers import EXEMPT_BYTES, BufferReservation, encode_overload_response
from flowops.views.resources import read_resource

logger = logging.getLogger(__name__)

# A list depends on the caller's scopes, and a reload may change it at any time.
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_LEGACY_RESOURCE_NOT_FOUND = -32002
_MAX_COMPLETIONS = 100
_MESSAGE_KEYS = frozenset({"jsonrpc", "id", "method", "params"})
_CALL_KEYS = frozenset({"_meta", "name", "arguments"})
_LIST_KEYS = frozenset({"_meta"})
_MAX_META_BYTES = 4096
_EMPTY: JsonObject = {}


class Dispatcher:
    """Handles requests. The fast path skips the SDK's dispatch, which costs several times as much as a small flow."""

    def __init__(self, service: McpService) -> None:
        self._service = service
        self._large_response_sizes: dict[str | None, int] = {}  # by tool name, if its last response was large
        self.active_calls = ActiveCallManager()
        methods: dict[str, Callable[[JsonObject, RequestContext], Awaitable[JsonObject]]] = {
            **{each.method: partial(service.call_handler.run, each.method) for each in ENTRY_TYPES},
            **{f"{each.list_key}/list": partial(self._list_entries, each.list_key) for each in ENTRY_TYPES},
            "resources/list": partial(self._list_entries, "resources"),
            "resources/templates/list": partial(self._list_entries, "resourceTemplates"),
            "resources/read": self._read_resource,
            "completion/complete": self._complete_argument,
        }
        self.sdk = SdkServer(methods, service.notifier, lambda: service.catalog.bundle.settings)

    @staticmethod
    def is_fast_path(message: Json, version: str, routing: tuple[bytes | None, bytes | None] | None = None) -> bool:
        """Return whether this is a valid tool call or list. `routing` is (Mcp-Method, Mcp-Name) on modern HTTP."""
        if type(message) is not dict or not _MESSAGE_KEYS.issuperset(message) or message.get("jsonrpc") != "2.0":
            return False
        method, params = message.get("method"), message.get("params", _EMPTY)
        if type(message.get("id")) not in (int, str) or type(params) is not dict:
            return False
        name = params.get("name")
        if method == "tools/call":
            if not _CALL_KEYS.issuperset(params) or type(params.get("arguments", _EMPTY)) is not dict:
                return False
            if type(name) is not str or not name.isascii() or "?" in name:  # Mcp-Name encodes such names in base64
                return False
        elif method != "tools/list" or not _LIST_KEYS.issuperset(params):
            return False
        if routing and routing != (method.encode(), name and name.encode()):
            return False
        if version not in MODERN_PROTOCOL_VERSIONS and version not in HANDSHAKE_PROTOCOL_VERSIONS:
            return False
        meta = params.get("_meta", _EMPTY)
        if type(meta) is dict and type(meta.get("progressToken")) in (int, str):
            meta = {**meta, "progressToken": 0}  # it differs on every call, which would defeat the cache
        meta_json = to_json(meta)
        return len(meta_json) <= _MAX_META_BYTES and is_valid_meta(version, meta_json)

    def is_long_running(self, message: Json, is_fast: bool) -> bool:
        """Return whether `message` is a request that may wait, report progress or be cancelled."""
        if not (is_fast or is_call(message)):
            return get_request_id(message) is not None and message.get("method") == "subscriptions/listen"
        name, meta = message["params"]["name"], message["params"].get("_meta")
        reports_progress = type(meta) is dict and "progressToken" in meta
        return reports_progress or name in self._large_response_sizes or self._service.catalog.is_long_running(name)

    def encode_tool_list(self, request: JsonObject, client: RequestContext) -> tuple[bytes, ...]:
        """Encode a fast-path `tools/list` response in parts: joining them would cost as much as sending them."""
        head = b'{"jsonrpc":"2.0","id":%b,"result":{"tools":' % to_json(request["id"])
        tail = b"," + to_json(self._add_modern_fields(_NOT_CACHED)).removeprefix(b"{") if client.modern else b"}"
        return head, self._service.get_listing(client.principal).tools_json, tail + b"}"

    async def respond(
        self, message: Json, client: RequestContext, channel: RequestChannel, memory: BufferReservation, is_fast: bool
    ) -> bytes:
        """Return the encoded response, with its memory reserved: in advance, if the tool's last response was large."""
        name = message["params"]["name"] if is_fast or is_call(message) else None
        sizes = self._large_response_sizes
        if (expected_bytes := sizes.get(name, 0)) and not await memory.wait_to_grow(expected_bytes):
            return encode_overload_response(message, has_run=False)
        try:
            if not is_fast:
                response = await channel.forward_to_sdk(message, client)
            else:
                result = await self._service.call_handler.run("tools/call", message["params"], client)
                result = self._add_modern_fields(result) if client.modern else result
                response = to_json({"jsonrpc": "2.0", "id": message["id"], "result": result})
        except MCPError as error:
            response = encode_message(id=message["id"], error=error.error.model_dump(mode="json", exclude_none=True))
        except Exception:
            logger.exception("internal error in a request handler")
            response = encode_error(get_request_id(message), INTERNAL_ERROR, "Internal server error")
        if len(response) <= EXEMPT_BYTES:
            if expected_bytes:
                sizes.pop(name, None)
            return response
        if name in self._service.catalog.bundle.callable:
            sizes[name] = len(response)
        fits = memory.try_grow(len(response) - expected_bytes) or len(response) <= 2 * expected_bytes
        return response if fits else encode_overload_response(message, has_run=True)

    def _add_modern_fields(self, result: JsonObject) -> JsonObject:
        meta = {**result.get("_meta", {}), SERVER_INFO_META_KEY: self.sdk.server_info_stamp}
        return {"resultType": "complete", **result, "_meta": meta}

    async def _list_entries(self, key: str, params: JsonObject, client: RequestContext) -> JsonObject:
        if params.get("cursor"):
            raise MCPError(INVALID_PARAMS, "Unknown cursor: every list is one page")
        return {key: self._service.get_listing(client.principal).entries.get(key, []), **_NOT_CACHED}

    async def _read_resource(self, params: JsonObject, client: RequestContext) -> JsonObject:
        listing = self._service.get_listing(client.principal)
        if (content := read_resource(listing.bundle, listing.tools.values(), params["uri"])) is None:
            code = INVALID_PARAMS if client.modern else _LEGACY_RESOURCE_NOT_FOUND
            raise MCPError(code, "Resource not found", {"uri": params["uri"]})
        return {"contents": [content], **_NOT_CACHED}

    async def _complete_argument(self, params: JsonObject, client: RequestContext) -> JsonObject:
        """Complete a prompt argument from its `enum` or `examples`."""
        name = params["ref"]["name" if params["ref"]["type"] == "ref/prompt" else "uri"]
        prompt = self._service.catalog.bundle.callable.get(name)
        if prompt is None or not to_entry(prompt, PromptEntry) or not client.principal.may_use(prompt):
            raise MCPError(INVALID_PARAMS, f"Unknown prompt: {name[:128]}")
        schema = prompt.inputSchema["properties"].get(params["argument"]["name"], {})
        prefix = params["argument"]["value"].casefold()
        choices = schema.get("enum") or schema.get("examples") or ()
        values = [choice for choice in choices if isinstance(choice, str) and choice.casefold().startswith(prefix)]
        total = len(values)
        return {
            "completion": {"values": values[:_MAX_COMPLETIONS], "total": total, "hasMore": total > _MAX_COMPLETIONS}
        }

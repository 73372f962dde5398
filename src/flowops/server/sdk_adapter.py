"""The only module that runs the MCP SDK's server, which does the handshake and validates requests and results."""

import asyncio
import math
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, cast

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.shared.subscriptions import event_to_notification
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.types import Receive, Scope, Send

from flowops import __version__
from flowops._utils.json import Json, JsonObject
from flowops.server.call_handler import RequestContext
from flowops.server.jsonrpc import encode_error, get_request_id
from flowops.server.notifications import ListChangeNotifier, Reauthenticate
from flowops.server.principal import TRUSTED
from flowops.steps.settings_file import Settings

type _Context = ServerRequestContext[Any]
type _Caller = tuple[RequestContext, Reauthenticate]
type _MethodHandler = Callable[[JsonObject, RequestContext], Awaitable[JsonObject]]

_HTTP_REQUEST: ContextVar[_Caller | None] = ContextVar("http_request", default=None)


@lru_cache(maxsize=256)
def is_valid_meta(version: str, meta_json: bytes) -> bool:
    """Return whether the SDK accepts this `_meta` at `version`. Cached, because a client repeats the same one."""
    params = {"_meta": from_json(meta_json)}
    try:
        validate_client_request("tools/list", version, params)
        types.RequestParams.model_validate(params, by_name=False)
    except ValidationError:
        return False
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        return type(params["_meta"]) is dict and types.PROTOCOL_VERSION_META_KEY not in params["_meta"]
    route = classify_inbound_request({"params": params})
    return isinstance(route, InboundModernRoute) and route.protocol_version == version


class SdkServer(Server[Any]):
    """The SDK's server, with a handler for each entry of the method table."""

    def __init__(
        self, methods: Mapping[str, _MethodHandler], notifier: ListChangeNotifier, get_settings: Callable[[], Settings]
    ):
        super().__init__(
            "flowops",
            version=__version__,
            on_subscriptions_listen=self._listen,
            # No parameter is mirrored in a header. Without this the SDK lists all tools to find that out.
            get_tool_input_schema=lambda name: None,
        )
        self._notifier, self._get_settings = notifier, get_settings
        self.middleware.clear()  # flowops traces calls itself
        self.extensions["io.modelcontextprotocol/ui"] = {}
        for method, handler in methods.items():
            # The SDK validates the params of every standard method against the schema of the protocol version.
            self.add_request_handler(method, types.RequestParams, partial(_call_handler, handler))
        # Stateless, because a session would tie a legacy client to one process. The transport checks Host, Origin and
        # body size by settings that follow reloads, and streams progress itself.
        self.http_manager = StreamableHTTPSessionManager(
            self, stateless=True, json_response=True, max_request_body_size=sys.maxsize
        )

    @property
    def server_info_stamp(self) -> JsonObject:
        """Overridden because the SDK caches it, and a reload may change the name."""
        return {"name": self._get_settings().name, "version": self.version}

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> InitializationOptions:
        self.refresh_settings()
        return super().create_initialization_options(NotificationOptions(True, True, True))

    def refresh_settings(self) -> None:
        self.name, self.instructions = self._get_settings().name, self._get_settings().instructions

    async def handle_http(self, caller: _Caller, scope: Scope, receive: Receive, send: Send) -> None:
        self.refresh_settings()
        _HTTP_REQUEST.set(caller)
        await self.http_manager.handle_request(scope, receive, send)

    async def send_list_changes(self, context: _Context, params: types.NotificationParams) -> None:
        """Notify a legacy stdio client for as long as it is connected."""
        send, fingerprint = context.session.send_notification, self._notifier.get_fingerprint(TRUSTED)
        await self._notifier.send_changes(
            TRUSTED, fingerprint, lambda event, _: send(event_to_notification(event, {})), None
        )

    async def _listen(
        self, context: _Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Serve `subscriptions/listen`. Each stream has its own bus, because callers see different lists."""
        client, reauthenticate = _HTTP_REQUEST.get() or cast(_Caller, context.request)
        handler = ListenHandler(bus := InMemorySubscriptionBus())

        async def publish(fingerprint: str) -> None:
            await self._notifier.send_changes(
                client.principal, fingerprint, lambda e, _: bus.publish(e), reauthenticate
            )
            handler.close()

        publisher = asyncio.create_task(publish(self._notifier.get_fingerprint(client.principal)))
        try:
            return await handler(context, params)
        finally:
            publisher.cancel()


async def _call_handler(handler: _MethodHandler, context: _Context, params: object) -> JsonObject:
    client, _ = _HTTP_REQUEST.get() or cast(_Caller, context.request)
    client.modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    # The SDK cancels a handler again at every await. A separate task is cancelled once, so it can clean up.
    task = asyncio.ensure_future(handler(dict(context.params or {}), client))
    try:
        return {"resultType": "complete", **await asyncio.shield(task)}
    finally:
        task.cancel()


class SdkConnection:
    """The SDK's end of the stdio connection, as a function from a message to its response."""

    def __init__(self, server: SdkServer, write_message: Callable[[bytes], None]) -> None:
        self.version: str | None = None  # set once the SDK has accepted the client's opening request
        self._server, self._write_message = server, write_message
        self._inbound, self._sdk_inbound = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._pending: dict[object, asyncio.Future[Any]] = {}
        server.add_notification_handler("notifications/initialized", types.NotificationParams, server.send_list_changes)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        sdk_outbound, outbound = anyio.create_memory_object_stream[SessionMessage]()
        async with asyncio.TaskGroup() as tasks, self._inbound:
            options = self._server.create_initialization_options()
            tasks.create_task(self._server.run(self._sdk_inbound, sdk_outbound, options))
            tasks.create_task(self._route_outbound(outbound))
            yield

    async def forward(self, message: Json, client: RequestContext) -> bytes:
        """Return the encoded response to `message`, which is empty unless it is a request."""
        parsed = None
        with suppress(ValidationError):
            parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        if not isinstance(parsed, types.JSONRPCRequest) or parsed.id in self._pending:
            if _is_request(message):
                return encode_error(get_request_id(message), types.INVALID_REQUEST, "Invalid request")
            if parsed:
                self._inbound.send_nowait(SessionMessage(parsed))
            return b""
        self._server.refresh_settings()
        future = self._pending[parsed.id] = asyncio.get_running_loop().create_future()
        self._inbound.send_nowait(SessionMessage(parsed, ServerMessageMetadata(request_context=(client, None))))
        try:
            response = await future
        except asyncio.CancelledError:
            self._pending.pop(parsed.id, None)
            cancellation = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": parsed.id}}
            await self.forward(cancellation, client)
            raise
        if isinstance(response, types.JSONRPCResponse):
            if parsed.method == "initialize":
                self.version = response.result["protocolVersion"]
            elif self.version is None:
                self.version = ((parsed.params or {}).get("_meta") or {}).get(types.PROTOCOL_VERSION_META_KEY)
        return _encode(response)

    async def _route_outbound(self, outbound: Any) -> None:
        async with outbound:
            async for item in outbound:
                if hasattr(item.message, "method"):
                    self._write_message(_encode(item.message))
                elif (future := self._pending.pop(item.message.id, None)) and not future.done():
                    future.set_result(item.message)


def _is_request(message: Json) -> bool:
    """Return whether a client waits for a response. Some clients send notifications with a null id."""
    match message:
        case {"method": str(method)} if method.startswith("notifications/"):
            return get_request_id(message) is not None
    return isinstance(message, dict) and "id" in message and "method" in message


def _encode(message: types.JSONRPCMessage) -> bytes:
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode()

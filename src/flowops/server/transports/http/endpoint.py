"""The `/mcp` endpoint: Streamable HTTP framing for both protocol eras."""

import re
import secrets
from collections.abc import Callable
from functools import partial

from mcp.server.streamable_http import REQUEST_CANCELLED
from mcp.shared.subscriptions import ServerEvent, event_to_notification
from mcp_types import DEFAULT_NEGOTIATED_VERSION
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.responses import Response
from starlette.types import Scope

from flowops.server.active_calls import ActiveCall, ClientSession
from flowops.server.auth.authenticator import RequestAuthenticator
from flowops.server.call_handler import RequestContext
from flowops.server.dispatcher import Dispatcher
from flowops.server.elicitation import supports_forms
from flowops.server.jsonrpc import encode_error, encode_message, parse_message
from flowops.server.principal import Principal
from flowops.server.service import McpService
from flowops.server.transports.http.exchange import HttpExchange

_DEFAULT_VERSION = DEFAULT_NEGOTIATED_VERSION.encode()
# The id holds the whole session, so any worker or replica can serve it. It grants nothing, so it is not signed.
_SESSION_ID = re.compile(r"[0-9a-f]{32}\.(form|plain)\.([0-9a-f-]{50})")


class McpEndpoint:
    """Translates between authenticated HTTP requests and the dispatcher."""

    def __init__(
        self, service: McpService, dispatcher: Dispatcher, get_authenticator: Callable[[], RequestAuthenticator]
    ) -> None:
        self._service, self._dispatcher, self._get_authenticator = service, dispatcher, get_authenticator

    async def serve(self, exchange: HttpExchange, principal: Principal) -> None:
        service, dispatcher, headers = self._service, self._dispatcher, exchange.headers
        version = headers.get(b"mcp-protocol-version", _DEFAULT_VERSION).decode("latin-1")
        client = RequestContext(principal, version not in HANDSHAKE_PROTOCOL_VERSIONS)
        if not client.modern and b"mcp-session-id" in headers:
            if not (match := _SESSION_ID.fullmatch(headers[b"mcp-session-id"].decode("latin-1"))):
                return await exchange.reject(404, "Session not found")
            exchange.session = ClientSession(match[0], match[1] == "form")
            if exchange.scope["method"] == "GET" and exchange.can_stream:
                operation = self._stream_changes(exchange, principal, match[2])
                await ActiveCall(exchange).run(operation, cancel_on_disconnect=True)
                return await exchange.finish(b"")
        if (body := await exchange.read_body(service.catalog.bundle.settings.limits.request_bytes)) is None:
            return None
        if b"traceparent" in headers:
            client.trace = exchange.get_trace_context()
        message = parse_message(body)
        routing = (headers.get(b"mcp-method"), headers.get(b"mcp-name")) if client.modern else None
        if is_fast := exchange.is_standard_post() and dispatcher.is_fast_path(message, version, routing):
            if message["method"] == "tools/list":
                return await exchange.finish_in_parts(dispatcher.encode_tool_list(message, client))
        else:
            if exchange.session and exchange.is_json_post():
                is_valid = await dispatcher.active_calls.route_message(message, principal.id, exchange.session.id)
                if is_valid is False:
                    return await exchange.reject(400, "That question has ended, or is open on another replica")
                if is_valid:
                    exchange.status = 202
                    return await exchange.finish(b"")
            reauthenticate = partial(self._reauthenticate, exchange.scope)
            exchange.call_sdk = partial(dispatcher.sdk.handle_http, (client, reauthenticate))
        operation = dispatcher.respond(message, client, exchange, exchange.reservation, is_fast)
        is_long = dispatcher.is_long_running(message, is_fast)
        response = await (dispatcher.active_calls.run(message, client, exchange, operation) if is_long else operation)
        if response is None and exchange.can_stream:
            await exchange.ping()  # MCP sends no response to a cancelled request, and only a stream can end without one
        elif response is None:
            response = encode_error(message["id"], REQUEST_CANCELLED, "Request cancelled")
        elif client.missing_scopes:
            exchange.status = 403
            challenge = self._get_authenticator().build_challenge(
                exchange.scope, "insufficient_scope", client.missing_scopes
            )
            exchange.add_header(*challenge.popitem())
        elif not is_fast and exchange.status == 200:
            match message:
                case {"method": "initialize", "params": {"capabilities": capabilities}}:
                    mode = "form" if supports_forms(capabilities) else "plain"
                    fingerprint = service.get_listing(principal).fingerprint
                    exchange.add_header("mcp-session-id", f"{secrets.token_hex(16)}.{mode}.{fingerprint}")
        return await exchange.finish(response or b"")

    async def _reauthenticate(self, scope: Scope) -> Principal | None:
        principal = await self._get_authenticator().authenticate(scope)
        return None if isinstance(principal, Response) else principal

    async def _stream_changes(self, exchange: HttpExchange, principal: Principal, fingerprint: str) -> bytes:
        """Serve a legacy GET stream. Event ids are list fingerprints, so a client that reconnects misses nothing."""

        async def send(event: ServerEvent, event_id: str) -> None:
            await exchange.send_message(encode_message(method=event_to_notification(event, {}).method), event_id)

        fingerprint = exchange.headers.get(b"last-event-id", b"").decode("latin-1") or fingerprint
        await exchange.ping()
        await self._service.notifier.send_changes(
            principal, fingerprint, send, partial(self._reauthenticate, exchange.scope)
        )
        return b""

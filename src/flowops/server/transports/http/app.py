"""The ASGI application."""

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from flowops.server.auth.authenticator import RequestAuthenticator
from flowops.server.dispatcher import Dispatcher
from flowops.server.service import McpService
from flowops.server.transports.http.endpoint import McpEndpoint
from flowops.server.transports.http.exchange import HttpExchange

_METADATA_PATH = "/.well-known/oauth-protected-resource"


class HttpApplication:
    """Validates Host and Origin, authenticates, and routes each request."""

    def __init__(self, service: McpService, dispatcher: Dispatcher, bound_host: str) -> None:
        self._service, self._bound_host = service, bound_host
        self._endpoint = McpEndpoint(service, dispatcher, self._get_authenticator)
        self._authenticator = RequestAuthenticator(
            service.manager.environment, service.catalog.scopes, bound_host, None
        )
        self._cors_app = CORSMiddleware(
            self._route_cors_request,
            allow_origin_regex=".*",  # only requests from auth.allowed_origins get here
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["mcp-session-id", "www-authenticate"],
        )

    def _get_authenticator(self) -> RequestAuthenticator:
        if self._authenticator.environment is not (environment := self._service.manager.environment):
            self._authenticator = RequestAuthenticator(
                environment, self._service.catalog.scopes, self._bound_host, self._authenticator
            )
        return self._authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        authenticator = self._get_authenticator()
        headers = dict(reversed(scope["headers"]))  # the first duplicate wins, as in the SDK
        if not authenticator.is_cached_address(scope, headers) and (
            rejection := await authenticator.validate_address(scope, headers)
        ):
            await rejection(scope, receive, send)
        elif headers.get(b"origin") in authenticator.cors_origins:
            await self._cors_app(scope, receive, send)
        else:
            await self._route(scope, receive, send, headers)

    async def _route_cors_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._route(scope, receive, send, dict(reversed(scope["headers"])))

    async def _route(self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, bytes]) -> None:
        authenticator, path = self._authenticator, scope["path"].rstrip("/")
        if path not in ("/mcp", "/metrics"):
            response = self._serve_public_route(scope, path)
        elif isinstance(principal := await authenticator.authenticate(scope), Response):
            response = principal
        elif path == "/mcp":
            exchange = HttpExchange(scope, receive, send, headers, principal.id)
            try:
                return await self._endpoint.serve(exchange, principal)
            finally:
                exchange.reservation.release()
        else:
            content_type, content = await self._service.telemetry.render_metrics()
            response = Response(content, headers={"content-type": content_type})
        return await response(scope, receive, send)

    def _serve_public_route(self, scope: Scope, path: str) -> Response:
        """Serve the routes that need no token. They reveal nothing about the flows."""
        if path == "/healthz":
            return JSONResponse({"status": "ok"})
        if path == "/readyz":
            status, code = ("draining", 503) if self._service.is_draining else ("ready", 200)
            return JSONResponse({"status": status, **self._service.reloader.status}, code)
        if f"{path}/".startswith(f"{_METADATA_PATH}/") and (metadata := self._authenticator.build_metadata(scope)):
            return JSONResponse(metadata)
        return PlainTextResponse("Not found. The MCP endpoint is /mcp.\n", 404)

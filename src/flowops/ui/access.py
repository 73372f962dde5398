"""Access control. The canvas runs flows and writes files, so other origins and local users are rejected."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowops.errors import FlowopsError

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; media-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _equals_secret(value: str, secret: str) -> bool:
    return secrets.compare_digest(value.encode(), secret.encode())


class AccessPolicy:
    """The allowed hosts, bearer token and single-use ticket of one server process."""

    def __init__(self, port: int) -> None:
        self.origin = f"http://127.0.0.1:{port}"
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.token = secrets.token_urlsafe(32)
        # Other users can read a browser's command line, so the URL passed to it holds a single-use ticket.
        self.ticket = secrets.token_urlsafe(32)

    def exchange_ticket(self, ticket: str) -> str:
        if not _equals_secret(ticket, self.ticket):
            raise FlowopsError("This link has been used. Open the one that flowops ui printed.")
        self.ticket = secrets.token_urlsafe(32)
        return self.token

    def check_request(self, path: str, headers: Headers) -> tuple[int, str] | None:
        """Return `(status, message)` if the Host, Origin or Authorization header is invalid."""
        host = headers.get("host", "")
        if host not in self.hosts:
            return 421, "The Host header must be this server's loopback address."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "Cross-origin requests are rejected."
        if path.startswith("/api/") and not _equals_secret(headers.get("authorization", ""), f"Bearer {self.token}"):
            return 401, "Open the link that flowops ui printed: each launch has its own token."
        return None


class AccessMiddleware:
    """ASGI middleware that enforces `AccessPolicy` and adds security headers."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        rejection = scope["type"] != "lifespan" and self._access.check_request(scope["path"], Headers(scope=scope))
        app = JSONResponse({"message": rejection[1]}, rejection[0]) if rejection else self._app
        await app(scope, receive, send_with_headers)

"""The aiohttp adapter: one request and its response, with aiohttp's cookies, redirects, retries and queueing off."""

import os
import ssl
from collections.abc import Awaitable
from typing import Any, ClassVar
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from flowops import __version__
from flowops._utils.json import JsonObject
from flowops.connectors.http.decoding import decode_body, decode_headers
from flowops.connectors.reservation import Reservation, create_size_error
from flowops.steps.kinds.http.request import HttpRequest, get_delivery
from flowops.steps.kinds.http.urls import ParsedUrl
from flowops.steps.runtime import StepError

_MAX_HEADER_BYTES = 2**16
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")


class _ConnectionDroppedError(Exception):
    """The connection closed before the response. It is no aiohttp error, since those make aiohttp resend."""

    def __init__(self, *, was_reused: bool) -> None:
        self.was_reused = was_reused


class _TrackedRequest(aiohttp.ClientRequest):
    """Records whether the request was sent on a reused connection."""

    is_connection_reused = False
    _used_protocols: ClassVar[WeakSet[Any]] = WeakSet()

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        self.is_connection_reused = conn.protocol in self._used_protocols
        if not self.is_connection_reused:
            self._used_protocols.add(conn.protocol)
        return await super().send(conn)


async def _disable_resend(request: Any, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientConnectionError, OSError) as error:
        has_partial_response = isinstance(error, aiohttp.ServerDisconnectedError) and not isinstance(error.message, str)
        raise _ConnectionDroppedError(was_reused=request.is_connection_reused and not has_partial_response) from error


def _create_session(*, keep_alive: bool) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=not keep_alive),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"flowops/{__version__}"},
        skip_auto_headers=("Content-Type",),  # or an empty POST is declared an octet stream
        timeout=aiohttp.ClientTimeout(),  # the step's timeout is the only one
        middlewares=(_disable_resend,),
        request_class=_TrackedRequest,
        read_bufsize=2**16,  # each response that waits for memory buffers twice this
        max_field_size=_MAX_HEADER_BYTES,
    )


class HttpClient:
    """Send idempotent requests on pooled connections, and every other request once, on a new connection.

    If a server closes an idle connection just as it is reused, the client cannot tell whether the request arrived.
    """

    def __init__(self) -> None:
        self._pooled_session = _create_session(keep_alive=True)
        self._unpooled_session = _create_session(keep_alive=False)
        # aiohttp's `trust_env` would also send the passwords in ~/.netrc, and costs two threads a request.
        self._proxies = getproxies_environment()

    async def open(self, request: HttpRequest) -> aiohttp.ClientResponse:
        """Send `request`, and return the response with its body unread. The caller closes it."""
        try:
            if request.idempotent:
                try:
                    return await self._open(self._pooled_session, request)
                except _ConnectionDroppedError as error:
                    if not error.was_reused:
                        raise
            return await self._open(self._unpooled_session, request)
        except (_ConnectionDroppedError, aiohttp.ClientError) as error:
            raise convert_client_error(error, request.peer) from error

    def _open(self, session: aiohttp.ClientSession, request: HttpRequest) -> Awaitable[aiohttp.ClientResponse]:
        return session.request(
            request.method,
            URL(str(request.url), encoded=True),  # or it would decode `%2F` in a query and resolve dots again
            headers=request.headers,
            data=request.body,
            allow_redirects=False,
            proxy=self._select_proxy(request.url),
        )

    async def exchange(self, request: HttpRequest, limit: int, reservation: Reservation) -> JsonObject:
        """Send `request`, and return the `status`, `headers` and decoded `body` of the response."""
        response = await self.open(request)
        try:
            content = await read_content(response, request.peer, limit, reservation)
            body = await decode_body(content, request, response, reservation)
        except StepError as error:
            if error.code == "LIMIT":
                error.delivery, error.details = get_delivery(response.status), {"status": response.status}
            raise
        return {"status": response.status, "headers": decode_headers(response), "body": body}

    def _select_proxy(self, url: ParsedUrl) -> str | None:
        proxy = self._proxies.get(url.scheme)
        if proxy is None or url.host in _LOOPBACK_HOSTS or proxy_bypass_environment(url.authority, self._proxies):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def aclose(self) -> None:
        await self._pooled_session.close()
        await self._unpooled_session.close()


async def read_content(response: aiohttp.ClientResponse, peer: str, limit: int, reservation: Reservation) -> bytearray:
    """Read the body, or raise `StepError` if it exceeds `limit` bytes after decompression."""
    content = bytearray()
    try:
        while chunk := await response.content.readany():
            content += chunk
            if max(len(content), response.content_length or 0) > limit:
                raise create_size_error(peer, limit)
            await reservation.reserve_content(len(content))  # not Content-Length, since the rest may never arrive
    except aiohttp.ClientError as error:
        raise convert_client_error(error, peer) from error
    finally:
        response.close()  # a fully read connection is already back in the pool
    return content


def convert_client_error(error: Exception, peer: str) -> StepError:
    """Convert an aiohttp error, whose own message would quote the URL and the response."""
    if isinstance(error, aiohttp.ClientSSLError):
        cause = error.__cause__
        reason = "its certificate is not trusted" if isinstance(cause, ssl.SSLCertVerificationError) else "TLS failed"
        return StepError(f"could not connect to {peer}: {reason}", withheld=str(cause))
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return StepError(f"could not connect to {peer}: its host name was not found", transient=True)
    if isinstance(error, aiohttp.ClientConnectorError):
        via = " through the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        reason = os.strerror(error.errno).lower() if error.errno else "no address accepted the connection"
        return StepError(f"could not connect to {peer}{via}: {reason}", transient=True)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return StepError(f"could not connect to {peer}: the proxy returned {error.status}", transient=True)
    if isinstance(error, aiohttp.InvalidURL):
        return StepError(f"the address of {peer}, or of its proxy, is not valid")
    if isinstance(error, _ConnectionDroppedError):
        problem = f"{peer} closed the connection without a response"
    elif isinstance(error, aiohttp.ClientResponseError):
        problem = f"the response of {peer} is not valid HTTP"
    else:
        problem = f"the response of {peer} was truncated or corrupt"
    return StepError(problem, delivery="unknown", transient=True)

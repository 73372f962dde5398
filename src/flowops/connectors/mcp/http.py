"""The Streamable HTTP transport."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

import aiohttp
from mcp.shared import inbound
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from flowops._utils.json import JsonObject
from flowops._utils.tasks import TaskSet
from flowops.connectors.http.client import HttpClient, convert_client_error, read_content
from flowops.connectors.mcp import jsonrpc
from flowops.connectors.mcp.config import HttpServerConfig
from flowops.connectors.mcp.jsonrpc import Peer, build_cancellation, parse_message, unwrap_result
from flowops.connectors.mcp.sse import EventTooLargeError, SseParser
from flowops.connectors.reservation import Reservation, run_parser
from flowops.model.pin import PinnedTool
from flowops.steps.kinds.http.request import HttpRequest, to_status_error
from flowops.steps.runtime import StepError, StepRun

SESSION_HEADER = "mcp-session-id"
BACKGROUND_TIMEOUT = 2.0
MAX_REDIRECTS = 3
_EVENT_STREAM = "text/event-stream"
_HEADERS = {"accept": f"application/json, {_EVENT_STREAM}", "content-type": "application/json"}


class StreamableHttpTransport:
    """Sends a POST for each request, and reads its response as JSON or as an event stream."""

    is_ping_pending = False  # a request that hangs blocks no other
    tool_list_ttl = 60.0  # a server behind a URL can be replaced without a notification

    def __init__(self, config: HttpServerConfig, peer: Peer) -> None:
        self.is_open = True
        self.version: str | None = None
        self._peer = peer
        self._label = f"the server `{peer.name}`"
        self._url = config.url
        self._headers = _HEADERS | dict(config.headers)
        self._header_arguments: dict[str, dict[tuple[str, ...], str]] = {}  # the arguments that also go in headers
        self._http = HttpClient()
        self._ids = count(1)
        self._background_tasks = TaskSet()

    async def wait_for_ping(self) -> bool:
        return True

    async def request(self, method: str, params: JsonObject, step: StepRun | None = None) -> JsonObject:
        request_id, writes, reservation = next(self._ids), bool(step and step.writes), Reservation(step)
        message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        try:
            response = await self._open("POST", to_json(message), self._build_headers(method, params), writes=writes)
            if method == "initialize" and SESSION_HEADER in response.headers:
                self._headers[SESSION_HEADER] = response.headers[SESSION_HEADER]
            if response.status == 200 and response.content_type == _EVENT_STREAM:
                result = await self._read_streamed_response(response, request_id, reservation)
            elif not _is_response_to(result := await self._read_json_response(response, reservation), request_id):
                raise self._peer.to_error("responded with the id of another request", delivery="unknown")
            return unwrap_result(result, self._peer)
        except asyncio.CancelledError:
            # In the modern protocol, closing the connection cancels the request.
            if self.version not in MODERN_PROTOCOL_VERSIONS and method != "initialize":
                self._run_in_background(self._send_message(build_cancellation(request_id)))
            raise

    def _build_headers(self, method: str, params: JsonObject) -> dict[str, str]:
        """Build the headers in which the modern protocol repeats parts of a request."""
        if self.version not in MODERN_PROTOCOL_VERSIONS:
            return {}
        headers = {inbound.MCP_METHOD_HEADER: method}
        if method == "tools/call":
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params["name"])
            headers |= inbound.mcp_param_headers(self._header_arguments.get(params["name"], {}), params["arguments"])
        return headers

    def set_tools(self, tools: Mapping[str, PinnedTool]) -> None:
        self._header_arguments = {
            name: inbound.x_mcp_header_map(tool.inputSchema)
            for name, tool in tools.items()
            if self.version in MODERN_PROTOCOL_VERSIONS and not inbound.find_invalid_x_mcp_header(tool.inputSchema)
        }

    async def notify(self, method: str) -> None:
        await self._send_message({"jsonrpc": "2.0", "method": method})

    async def listen(self, on_open: Callable[[], None]) -> None:
        async with await self._open("GET", None, {"accept": _EVENT_STREAM}) as response:
            if response.status == 200 and response.content_type == _EVENT_STREAM:
                on_open()
                await self._read_events(response, SseParser(self._peer.max_bytes), None, Reservation())

    async def aclose(self) -> None:
        if self.is_open and SESSION_HEADER in self._headers:
            self._run_in_background(self._send_message(None, "DELETE"))
        self.is_open = False
        await asyncio.gather(*self._background_tasks)
        await self._http.aclose()

    async def _open(
        self, http_method: str, body: bytes | None, headers: Mapping[str, str], *, writes: bool = False
    ) -> aiohttp.ClientResponse:
        version_header = {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else {}
        headers = {**self._headers, **version_header, **headers}
        for _ in range(MAX_REDIRECTS):
            request = HttpRequest(self._label, http_method, self._url, headers, body, {}, idempotent=not writes)
            response = await self._http.open(request)
            # Many servers redirect /mcp to /mcp/.
            target = self._url.resolve(response.headers.get("location", "")) if response.status in (307, 308) else None
            if target is None or target.origin != self._url.origin:
                return response
            response.release()
            self._url = target
        raise self._peer.to_error(f"redirected more than {MAX_REDIRECTS} times")

    async def _read_json_response(self, response: aiohttp.ClientResponse, reservation: Reservation) -> JsonObject:
        content = await read_content(response, self._label, self._peer.max_bytes, reservation)
        await reservation.reserve_json(content)
        status, message = response.status, await run_parser(parse_message, content)
        # The specification requires 404. Servers built on the TypeScript SDK's example return 400.
        if SESSION_HEADER in self._headers and (status == 404 or (status == 400 and b"session" in content.lower())):
            self.is_open = False
            raise jsonrpc.SessionLostError(f"{self._label} has ended the session", transient=True)
        if message and "method" not in message and (status == 200 or (status in (400, 404) and "error" in message)):
            return message
        if status < 300:
            raise self._peer.create_protocol_error(content)
        body = self._peer.redact(content.decode(errors="backslashreplace"))[:2000]
        retry = {"retry-after": response.headers.get("retry-after")}
        failure = to_status_error(self._label, {"status": status, "headers": retry, "body": body})
        if status in (400, 404, 405, 406, 415, 422, 500, 501):
            raise jsonrpc.RequestRejectedError(**vars(failure))
        raise failure

    async def _read_streamed_response(
        self, response: aiohttp.ClientResponse, request_id: int, reservation: Reservation
    ) -> JsonObject:
        events = SseParser(self._peer.max_bytes)
        while (result := await self._read_events(response, events, request_id, reservation)) is None:
            # A legacy server may close the stream on purpose, for the client to resume it.
            if events.last_id is not None:
                await asyncio.sleep(events.retry_seconds)
                with suppress(StepError):
                    response = await self._open("GET", None, {"last-event-id": events.last_id})
                    if response.status == 200 and response.content_type == _EVENT_STREAM:
                        events.start_stream()
                        continue
                    response.release()
            raise self._peer.to_error("closed the stream before its response", delivery="unknown", transient=True)
        return result

    async def _read_events(
        self, response: aiohttp.ClientResponse, events: SseParser, request_id: int | None, reservation: Reservation
    ) -> JsonObject | None:
        """Read events up to the response to `request_id`; return None if the stream ends without it."""
        result = None
        try:
            while result is None and (chunk := await response.content.readany()):
                await reservation.reserve_content(events.buffered_bytes + len(chunk))
                for data in events.feed(chunk):
                    await reservation.reserve_json(data)
                    message = await run_parser(parse_message, data)
                    if message is None:
                        raise self._peer.create_protocol_error(data)
                    if "method" not in message:
                        result = message if _is_response_to(message, request_id) else result
                    elif reply := self._peer.handle_message(message):
                        self._run_in_background(self._send_message(reply))
        except EventTooLargeError:
            raise self._peer.create_limit_error() from None
        except aiohttp.ClientError as error:
            if events.last_id is None:  # otherwise the stream can be resumed
                raise convert_client_error(error, self._label) from error
        finally:
            if result is None or response.content.at_eof():
                response.release()
            else:
                self._run_in_background(_drain(response))
        return result

    async def _send_message(self, message: JsonObject | None, http_method: str = "POST") -> None:
        (await self._open(http_method, to_json(message) if message else None, {})).release()

    def _run_in_background(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` in the background with a short timeout, and ignore its failure."""

        async def run() -> None:
            with suppress(StepError, TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(BACKGROUND_TIMEOUT):
                    await coroutine

        self._background_tasks.start(run())


def _is_response_to(message: JsonObject, request_id: int | None) -> bool:
    """Return whether `message` responds to `request_id`. A parse error has no id, or one that the server made up."""
    message_id = message.get("id")
    return str(message_id) == str(request_id) or ("error" in message and not isinstance(message_id, int))


async def _drain(response: aiohttp.ClientResponse) -> None:
    """Read the stream to its end, so that its connection can be reused."""
    async with response:
        while await response.content.readany():
            pass

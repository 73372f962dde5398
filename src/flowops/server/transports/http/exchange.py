"""One authenticated request to `/mcp`, with its response."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from mcp.server.streamable_http import check_accept_headers
from mcp.shared.inbound import find_duplicated_routing_header
from mcp_types import INVALID_REQUEST
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowops._utils.json import Json
from flowops.engine.memory import estimate_parsed_size
from flowops.server.active_calls import ClientSession
from flowops.server.call_handler import RequestContext
from flowops.server.jsonrpc import encode_error, encode_too_large_error
from flowops.server.transports.buffers import EXEMPT_BYTES, BufferReservation

_STANDARD_ACCEPT = b"application/json, text/event-stream"
_UNCOUNTED_BYTES = 1024  # too few to exceed buffers.EXEMPT_BYTES once parsed
_SSE_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]
_SLICE_BYTES = 2**18
_PING_SECONDS = 15  # proxies close a response that stays silent
_WATCH_DELAY_SECONDS = 0.05  # most calls have ended by then, and never need the watcher task


class HttpExchange:
    """The RequestChannel of one HTTP request. The response is JSON, or an event stream if messages precede it."""

    session: ClientSession | None = None
    accepts_json = can_stream = True
    status = 200  # this and the headers do not apply to an event stream
    response_headers: Sequence[tuple[bytes, bytes]] = [(b"content-type", b"application/json")]
    _is_streaming = _is_finished = False
    call_sdk: ASGIApp
    _body = b""

    def __init__(self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, bytes], caller_id: str | None):
        self.scope, self.receive, self.send, self.headers = scope, receive, send, headers
        self.reservation = BufferReservation(caller_id)
        if headers.get(b"accept") != _STANDARD_ACCEPT:
            self.accepts_json, self.can_stream = check_accept_headers(Request(scope))

    def get_trace_context(self) -> dict[str, str]:
        names = (name for name in (b"traceparent", b"tracestate") if name in self.headers)
        return {name.decode(): self.headers[name].decode("latin-1") for name in names}

    def is_json_post(self) -> bool:
        """Return whether the SDK would read the body in at least one protocol era."""
        content_type = self.headers.get(b"content-type", b"").lower()
        return self.scope["method"] == "POST" and content_type.startswith(b"application/json")

    def is_standard_post(self) -> bool:
        """Return whether the SDK would read the body in both protocol eras."""
        scope, headers = self.scope, self.headers
        return (
            scope["method"] == "POST"
            and headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"
            and self.accepts_json
            and (
                len(headers) == len(scope["headers"])
                or find_duplicated_routing_header(Request(scope).headers.items()) is None
            )
        )

    async def read_body(self, limit: int) -> bytes | None:
        """Return the body, or None if the client has disconnected or has been sent an error."""
        chunks, size, memory_bytes, has_more = [], 0, 0, int(self.headers.get(b"content-length", 0)) <= limit
        while has_more and size <= limit:
            message = await self.receive()
            if message["type"] != "http.request":
                return None
            chunks.append(message["body"])
            size += len(message["body"])
            has_more = message["more_body"]
            if size > _UNCOUNTED_BYTES:
                memory_bytes += len(message["body"]) + estimate_parsed_size(message["body"])
                if not self.reservation.try_resize(memory_bytes):
                    self.add_header("retry-after", "5")
                    await self.reject(503, "The server holds too many large requests and responses. Nothing was run")
                    return None
        if chunks and size <= limit:
            self._body = b"".join(chunks)
            return self._body
        self.status = 413
        await self.finish(encode_too_large_error(b"", limit))
        return None

    async def forward_to_sdk(self, message: Json, client: RequestContext) -> bytes:
        """Replay the request to the SDK. Its JSON response is returned, and its event stream is passed through."""
        unread: list[Message] = [{"type": "http.request", "body": self._body}]
        chunks: list[bytes] = []

        async def receive() -> Message:
            return unread.pop() if unread else await self.receive()

        async def send(event: Message) -> None:
            if event["type"] == "http.response.start":
                self.status = event["status"]
                self.response_headers = [header for header in event["headers"] if header[0] != b"content-length"]
            elif dict(self.response_headers).get(b"content-type", b"").startswith(b"text/event-stream"):
                await self.send_chunk(event["body"])
            else:
                chunks.append(event["body"])

        await self.call_sdk(self.scope, receive, send)
        return b"".join(chunks)

    def add_header(self, name: str, value: str) -> None:
        self.response_headers = [*self.response_headers, (name.encode(), value.encode())]

    async def reject(self, status: int, reason: str) -> None:
        self.status = status
        await self.finish(encode_error(None, INVALID_REQUEST, reason))

    async def send_message(self, message: bytes, event_id: str | None = None) -> None:
        if len(message) > EXEMPT_BYTES and not self.reservation.try_grow(2 * len(message)):
            raise MemoryError(f"no buffer space for an event of {len(message):,} bytes")
        id_field = b"id: %b\n" % event_id.encode() if event_id else b""
        await self.send_chunk(b"%bevent: message\ndata: %b\n\n" % (id_field, message))

    async def ping(self) -> None:
        await self.send_chunk(b": ping\n\n")

    async def send_chunk(self, chunk: bytes) -> None:
        if self._is_finished:  # a cancelled run may outlive its request
            return
        if not self._is_streaming:
            self._is_streaming = True
            await self.send({"type": "http.response.start", "status": 200, "headers": _SSE_HEADERS})
        await self.send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def finish(self, message: bytes) -> None:
        """Send the last message. A large one is sent in slices, and this returns only once the client has read it."""
        self._is_finished, is_stream = True, self._is_streaming
        if not is_stream:
            await self.send(self._build_head(len(message)))
        if len(message) > EXEMPT_BYTES or (is_stream and message):
            slices = (message[start : start + _SLICE_BYTES] for start in range(0, len(message), _SLICE_BYTES))
            for part in chain([b"event: message\ndata: "], slices, [b"\n\n"]) if is_stream else slices:
                await self.send({"type": "http.response.body", "body": part, "more_body": True})
            message = b""
        await self.send({"type": "http.response.body", "body": message})

    async def finish_in_parts(self, parts: Sequence[bytes]) -> None:
        """Send a JSON response without joining `parts`."""
        await self.send(self._build_head(sum(map(len, parts))))
        for number, part in enumerate(parts, 1):
            await self.send({"type": "http.response.body", "body": part, "more_body": number < len(parts)})

    @contextmanager
    def watch_disconnect(self, on_disconnect: Callable[[], object]) -> Iterator[None]:
        """Inside the block, send pings, and call `on_disconnect` if the client disconnects."""
        watcher: asyncio.Task[None] | None = None

        async def watch() -> None:
            while True:
                try:
                    async with asyncio.timeout(_PING_SECONDS if self.can_stream else None):
                        message = await self.receive()
                except TimeoutError:
                    await self.ping()
                else:
                    if message["type"] == "http.disconnect":
                        on_disconnect()
                        return

        def start_watcher() -> None:
            nonlocal watcher
            watcher = asyncio.create_task(watch())

        timer = asyncio.get_running_loop().call_later(_WATCH_DELAY_SECONDS, start_watcher)
        try:
            yield
        finally:
            (watcher or timer).cancel()

    def _build_head(self, length: int) -> Message:
        headers = [*self.response_headers, (b"content-length", b"%d" % length)]
        return {"type": "http.response.start", "status": self.status, "headers": headers}

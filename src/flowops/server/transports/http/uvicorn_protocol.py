"""uvicorn's HTTP protocol with a header size limit, timeouts for stalled transfers, and less work per request."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from flowops.server.transports.buffers import BufferReservation

_MAX_HEAD_BYTES = 2**20
_STALL_TIMEOUT_SECONDS = 30


class HttpProtocol(HttpToolsProtocol):
    """One client connection."""

    _head_bytes = _transfer_count = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_reservation = BufferReservation(None)
        self._check_progress(None, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._progress_timer.cancel()
        self._head_reservation.release()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Limit the header size, which uvicorn leaves unbounded even before authentication."""
        super().data_received(data)
        head_is_complete = self.cycle is not None and self.cycle.scope is self.scope
        self._transfer_count += head_is_complete  # headers that trickle in do not count as progress
        if head_is_complete and not self._head_bytes:
            return
        self._head_bytes = 0 if head_is_complete else self._head_bytes + len(data)
        if self._head_bytes > _MAX_HEAD_BYTES or not self._head_reservation.try_resize(self._head_bytes):
            self.send_400_response("The request's headers are too large.")

    def resume_writing(self) -> None:
        self._transfer_count += 1
        super().resume_writing()

    def on_response_complete(self) -> None:
        """Skip uvicorn's per-request keep-alive timer, which `_check_progress` replaces."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def _check_progress(self, previous_state: object, changed_at: float) -> None:
        """Abort the connection if the client has been idle, or has stalled in reading or sending, past the timeout."""
        unsent_bytes, now = self.transport.get_write_buffer_size(), self.loop.time()
        is_idle = self.cycle is None or self.cycle.response_complete
        is_transferring = unsent_bytes or (not is_idle and self.cycle.more_body and not self.pipeline)
        state = (is_idle, self._head_bytes > 0, self._transfer_count, unsent_bytes)
        if state != previous_state or not (is_idle or is_transferring):
            changed_at = now
        if now - changed_at >= (_STALL_TIMEOUT_SECONDS if is_transferring else self.timeout_keep_alive):
            self.transport.abort()  # close() would wait for the client to read
        else:
            interval = min(_STALL_TIMEOUT_SECONDS, self.timeout_keep_alive) / 4
            self._progress_timer = self.loop.call_later(interval, self._check_progress, state, changed_at)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self.scope["method"] == "POST" and not self.expect_100_continue:
            self.cycle.transport = cast(asyncio.Transport, _CoalescingTransport(self.transport))


class _CoalescingTransport:
    """Delays the response head until the first body write, which saves a system call and a packet."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        elif not self._transport.is_closing():  # uvicorn reports a disconnect only to the last pipelined request
            self._transport.writelines((self._head, data))
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

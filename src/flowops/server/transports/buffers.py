"""A process-wide bound on the memory that requests and unsent responses hold."""

import asyncio
import time
from collections import Counter

from flowops._utils.json import Json
from flowops.engine.outcomes import build_rejection
from flowops.server.jsonrpc import encode_error, encode_message, get_request_id

MAX_BUFFERED_BYTES = 256 * 2**20
EXEMPT_BYTES = 2**16  # smaller messages are always served, so probes and ordinary calls outlive an overload
_MAX_WAIT_SECONDS = 10
_SERVER_BUSY = -32000

_total_bytes = 0
_bytes_by_caller: Counter[str | None] = Counter()


class BufferReservation:
    """The part of MAX_BUFFERED_BYTES that one request and its response hold."""

    __slots__ = ("_caller", "byte_count")

    def __init__(self, caller: str | None) -> None:
        self._caller, self.byte_count = caller, 0

    def try_resize(self, byte_count: int) -> bool:
        """Hold `byte_count` bytes in all; return False if other reservations have used up the budget."""
        global _total_bytes
        if byte_count <= EXEMPT_BYTES:
            byte_count = 0
        if growth := byte_count - self.byte_count:
            # The caller's own bytes count twice, so that one caller cannot take more than half of the budget.
            if growth > 0 and _total_bytes + _bytes_by_caller[self._caller] - 2 * self.byte_count >= MAX_BUFFERED_BYTES:
                return False
            self.byte_count = byte_count
            _total_bytes += growth
            _bytes_by_caller[self._caller] += growth
            if not _bytes_by_caller[self._caller]:
                del _bytes_by_caller[self._caller]
        return True

    def try_grow(self, byte_count: int) -> bool:
        return self.try_resize(self.byte_count + byte_count)

    async def wait_to_grow(self, byte_count: int) -> bool:
        """Retry `try_grow` until it succeeds; return False after _MAX_WAIT_SECONDS."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while not (has_grown := self.try_grow(byte_count)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return has_grown

    def release(self) -> None:
        if self.byte_count:
            self.try_resize(0)


def encode_overload_response(request: Json, *, has_run: bool) -> bytes:
    """Encode the error for a request whose response does not fit in the budget."""
    message = "The server holds too many large responses that clients have not read. " + (
        "This request ran, but its response was discarded: repeat it only if it makes no writes."
        if has_run
        else "This request did not run. Try again soon."
    )
    match request:
        case {"method": "tools/call", "id": request_id}:
            return encode_message(
                id=request_id, result={"resultType": "complete", **build_rejection("LIMIT", message).result}
            )
    return encode_error(get_request_id(request), _SERVER_BUSY, message)

"""Charging a response to the process's memory budget before it is read and parsed."""

import asyncio
import gc
from collections.abc import Callable, Sized
from concurrent.futures import ThreadPoolExecutor

from flowops.engine.memory import estimate_parsed_size
from flowops.steps.runtime import StepError, StepRun

MAX_WAIT_SECONDS = 20.0  # under the default step timeout, so that the outcome of an HTTP write is still known
_BYTES_PER_BYTE = 6  # of typical JSON, while its bytes, its text and its value all exist
_MAX_EXEMPT_BYTES = 2**12  # the value of a smaller response fits in the exemption that each run has
_MAX_INLINE_BYTES = 2**18
_PARSER_THREAD = ThreadPoolExecutor(1, "flowops-parser")


class Reservation:
    """The memory reserved for one response. With no `step`, as in a handshake, nothing is reserved."""

    def __init__(self, step: StepRun | None = None) -> None:
        self._step = step
        self._byte_count = 0

    async def reserve_content(self, length: int) -> None:
        """Reserve for a response of at least `length` bytes."""
        if length > _MAX_EXEMPT_BYTES:
            await self._extend(length * _BYTES_PER_BYTE)

    async def reserve_json(self, content: bytes | bytearray) -> None:
        """Reserve for parsing `content`, during which its bytes, its text and its value all exist."""
        if len(content) > _MAX_EXEMPT_BYTES:
            await self._extend(2 * len(content) + estimate_parsed_size(content))

    async def _extend(self, byte_count: int) -> None:
        if self._step is None or byte_count <= self._byte_count:
            return
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._step.reserve_memory(byte_count - self._byte_count)
        except TimeoutError:
            raise create_memory_error() from None
        self._byte_count = byte_count


async def run_parser[Content: Sized, Value](parse: Callable[[Content], Value], content: Content) -> Value:
    """Parse large contents in a thread, one at a time, so that the event loop keeps serving between them."""
    if len(content) <= _MAX_INLINE_BYTES:
        return parse(content)
    return await asyncio.wrap_future(_PARSER_THREAD.submit(_parse_without_gc, parse, content))


def _parse_without_gc[Content, Value](parse: Callable[[Content], Value], content: Content) -> Value:
    """The parser holds the GIL, and creates no garbage; collections would take most of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return parse(content)
    finally:
        if was_enabled:
            gc.enable()


def create_size_error(peer: str, limit: int) -> StepError:
    return StepError(f"{peer} sent more than {limit:,} bytes (limits.result_bytes)", code="LIMIT", delivery="unknown")


def create_memory_error() -> StepError:
    message = "the server has too little free memory to read the response; try again later"
    return StepError(message, code="LIMIT", delivery="unknown", transient=True)

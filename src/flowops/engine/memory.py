"""A process-wide budget for the memory that runs hold in responses and step values."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_core import PydanticSerializationError, to_json

from flowops._utils.json import Json
from flowops.steps.runtime import StepError

MAX_RESERVED_BYTES = 192 * 2**20
_RESULTS_PER_BUDGET = 12  # so that raising `limits.result_bytes` above its default raises the limit on retained values
_EXEMPT_BYTES = 128 * 2**10  # a run that holds less neither waits nor fails
_BYTES_PER_ITEM = 48  # object overhead of an array item or a property, beyond its JSON text
_BYTES_PER_SYMBOL = {b",": _BYTES_PER_ITEM, b"{": 152, b"[": 40, b"[[": 96}  # the last counts every second level
# The few outer containers of a response are walked, since serializing them would copy the long strings they hold.
_ENVELOPE_LENGTH = _ENVELOPE_DEPTH = 3


def estimate_size(value: Json, depth: int = 0) -> int:
    """Estimate the bytes that `value` occupies. Parts shared with other values count again."""
    if type(value) is not dict and type(value) is not list:
        return sys.getsizeof(value)
    if len(value) <= _ENVELOPE_LENGTH and depth < _ENVELOPE_DEPTH:
        size = 0
        for item in (*value, *value.values()) if type(value) is dict else value:
            size += len(item) if type(item) is str and item.isascii() else estimate_size(item, depth + 1)
        return size + _BYTES_PER_ITEM * len(value)
    return estimate_size_from_json(value)


def estimate_size_from_json(value: Json) -> int:
    """Estimate the same by serializing `value`, which is faster unless it holds long strings."""
    try:
        content = to_json(value, fallback=str, bytes_mode="base64")
    except PydanticSerializationError:  # a lone surrogate, or very deep nesting
        values = [value]
        for item in values:
            values += item.values() if type(item) is dict else item if type(item) is list else ()
        return sum(map(sys.getsizeof, values))
    return estimate_parsed_size(content)


def estimate_parsed_size(content: bytes | bytearray) -> int:
    """Estimate the bytes that the JSON text `content` occupies once parsed: up to 45 times its length."""
    return len(content) + sum(content.count(symbol) * size for symbol, size in _BYTES_PER_SYMBOL.items())


class MemoryBudget:
    """Byte counts of all runs. Past `max_bytes`, responses are read one at a time; past twice that, values fail."""

    def __init__(self, max_bytes: int = MAX_RESERVED_BYTES) -> None:
        self.max_bytes = max_bytes
        self.reserved_bytes = 0  # responses that are being read
        self.retained_bytes = 0  # arguments, requests and step values
        self.paused_bytes = 0  # the part of `retained_bytes` in runs that wait for an answer
        self.overdraft_holder: object = None  # the one attempt that may exceed `max_bytes`, which prevents deadlock
        self.waiters: list[asyncio.Future[None]] = []

    def notify_waiters(self) -> None:
        waiters, self.waiters = self.waiters, []
        for waiter in waiters:
            if not waiter.done():  # a program that uses the Python API may run an event loop in each of its threads
                waiter.get_loop().call_soon_threadsafe(_wake_waiter, waiter)


def _wake_waiter(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


MEMORY_BUDGET = MemoryBudget()


class MemoryAccount:
    """One run's share of the process-wide budget."""

    __slots__ = ("_budget", "_limit", "_reserved", "_total_bytes", "has_reserved")

    def __init__(self, result_bytes: int) -> None:
        self._budget = MEMORY_BUDGET
        self._limit = 2 * max(MEMORY_BUDGET.max_bytes, _RESULTS_PER_BUDGET * result_bytes)
        self._reserved: dict[object, int] = {}
        self._total_bytes = 0
        self.has_reserved = False  # true from its first large response; connectors reserve nothing for a small one

    def try_reserve(self, attempt: object, byte_count: int) -> bool:
        """Charge `byte_count` bytes of a response to `attempt`, or return False if it must wait."""
        budget = self._budget
        is_exhausted = budget.reserved_bytes + budget.retained_bytes + byte_count > budget.max_bytes
        if is_exhausted and self._total_bytes + byte_count > _EXEMPT_BYTES:
            if budget.overdraft_holder not in (None, attempt):
                return False
            budget.overdraft_holder = attempt
        self.has_reserved = True
        self._reserved[attempt] = self._reserved.get(attempt, 0) + byte_count
        self._total_bytes += byte_count
        budget.reserved_bytes += byte_count
        return True

    async def wait_for_release(self) -> None:
        self._budget.waiters.append(waiter := asyncio.get_running_loop().create_future())
        await waiter

    def cancel_reservation(self, attempt: object) -> None:
        """Release all that `attempt` reserved."""
        if attempt in self._reserved:
            budget, byte_count = self._budget, self._reserved.pop(attempt)
            self._total_bytes -= byte_count
            budget.reserved_bytes -= byte_count
            if budget.overdraft_holder is attempt:
                budget.overdraft_holder = None
            budget.notify_waiters()

    def retain(self, byte_count: int) -> int:
        """Charge a value that already exists, so waiting would save nothing. Return `byte_count`."""
        if self._budget.retained_bytes + byte_count > self._limit and self._total_bytes + byte_count > _EXEMPT_BYTES:
            raise _build_limit_error(f"the values of all runs would exceed {self._limit:,} bytes")
        self._total_bytes += byte_count
        self._budget.retained_bytes += byte_count
        return byte_count

    def release(self, byte_count: int) -> None:
        self._total_bytes -= byte_count
        self._budget.retained_bytes -= byte_count
        if byte_count > _EXEMPT_BYTES:
            self._budget.notify_waiters()

    @contextmanager
    def retain_while_paused(self, byte_count: int) -> Iterator[None]:
        """Charge the values of a paused run. Paused runs get half the limit, so they cannot starve the others."""
        budget, limit = self._budget, self._limit // 2
        if byte_count > _EXEMPT_BYTES and budget.paused_bytes + byte_count > limit:
            raise _build_limit_error(f"the values of runs that wait for an answer would exceed {limit:,} bytes")
        budget.paused_bytes += self.retain(byte_count)
        try:
            yield
        finally:
            budget.paused_bytes -= byte_count
            self.release(byte_count)


def _build_limit_error(reason: str) -> StepError:
    return StepError(f"{reason}, a limit that grows with `limits.result_bytes`", code="LIMIT")

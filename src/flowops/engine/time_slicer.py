"""Cooperative scheduling of expression evaluation, so that runs cannot starve the event loop's I/O."""

import asyncio
from collections import deque
from time import monotonic

_SLICE_SECONDS = 0.02
_TIMER_RESOLUTION = 0.002  # waking this early keeps an idle loop from delaying a queued run
# An event loop iteration accepts one connection, and a health probe needs several more until its response.
_IO_ITERATIONS = 32
_IO_FRACTION = 0.1


class TimeSlicer:
    """All runs compute within one shared time slice. Between slices they queue, and callers take turns."""

    def __init__(self) -> None:
        self.deadline = 0.0  # past this `monotonic()` time, call `wait_for_slice` before computing
        self._queues: dict[str | None, deque[asyncio.Future[None]]] = {}
        self._task: asyncio.Task[None] | None = None

    async def wait_for_slice(self, caller_id: str | None) -> None:
        if self._task is None or self._task.done():  # the event loop has been free since the last slice
            self.deadline = monotonic() + _SLICE_SECONDS
            self._task = asyncio.create_task(self._schedule_slices())
        else:
            waiter = asyncio.get_running_loop().create_future()
            self._queues.setdefault(caller_id, deque()).append(waiter)
            await waiter

    async def aclose(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def _schedule_slices(self) -> None:
        while True:
            is_saturated = bool(self._queues) and monotonic() > self.deadline
            await asyncio.sleep(self.deadline - monotonic() - _TIMER_RESOLUTION)
            if (overrun := monotonic() - self.deadline) > _SLICE_SECONDS:  # an evaluation cannot be interrupted
                await asyncio.sleep(overrun * _IO_FRACTION)
            for _ in range(_IO_ITERATIONS if is_saturated or overrun > _SLICE_SECONDS else 0):
                await asyncio.sleep(0)
            if not self._queues:
                self.deadline = 0.0
                return
            self.deadline = monotonic() + _SLICE_SECONDS
            while self._queues and monotonic() < self.deadline:
                self._resume_next_run()
                await asyncio.sleep(0)  # the woken run computes before the deadline is checked again

    def _resume_next_run(self) -> None:
        queue = self._queues.pop(caller_id := next(iter(self._queues)))
        if not (waiter := queue.popleft()).done():
            waiter.set_result(None)
        if queue:
            self._queues[caller_id] = queue

"""Background tasks."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class TaskSet(set[asyncio.Task[None]]):
    """The tasks that are still running. The event loop itself holds only weak references to them."""

    def start(self, coroutine: Coroutine[Any, Any, None], *, eager: bool = False) -> asyncio.Task[None]:
        task = asyncio.Task(coroutine, loop=asyncio.get_running_loop(), eager_start=eager)
        if not task.done():
            self.add(task)
            task.add_done_callback(self.discard)
        return task

"""Bounded concurrency within a run. Nested fan-out multiplies, so past the bounds work runs sequentially."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from flowops.engine.run import RunContext

_MAX_TASKS_PER_RUN = 1024
_MAX_TASKS_PER_PROCESS = 4096
_MIN_TASKS_PER_RUN = 8  # available even when the process has reached its bound

_task_count = 0


async def run_concurrently(run: RunContext, worker: Callable[[], Coroutine[Any, Any, None]], max_workers: int) -> None:
    """Run up to `max_workers` copies of `worker`. The first failure cancels the others, and is raised."""
    global _task_count
    shared_count = min(_MAX_TASKS_PER_RUN - run.task_count, _MAX_TASKS_PER_PROCESS - _task_count)
    worker_count = min(max_workers, max(shared_count, _MIN_TASKS_PER_RUN - run.task_count))
    if worker_count <= 1:
        return await worker()
    run.task_count += worker_count
    _task_count += worker_count
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(worker_count):
                group.create_task(worker())
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None
    finally:
        run.task_count -= worker_count
        _task_count -= worker_count

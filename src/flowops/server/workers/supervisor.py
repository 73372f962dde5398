"""`--workers`: the supervisor, which follows the source and starts, replaces and stops the worker processes."""

import asyncio
import logging
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from flowops._utils.shutdown import add_stop_handlers
from flowops.errors import FlowopsError
from flowops.server.reload.follower import SourceFollower
from flowops.server.request_state import KEY_BYTES
from flowops.server.telemetry.metrics import MetricsRegistry
from flowops.server.workers.pool import WorkerConfig, WorkerHandle, WorkerPool
from flowops.server.workers.rpc import serve_calls

logger = logging.getLogger(__name__)

_MAX_RESTART_DELAY = 30
_MAX_FAILED_STARTS = 4


class WorkerSupervisor:
    """Keeps a fixed number of worker processes accepting on one socket."""

    def __init__(
        self, follower: SourceFollower, metrics: MetricsRegistry, listener: socket.socket, host: str, directory: Path
    ) -> None:
        self._follower, self._listener = follower, listener
        config = WorkerConfig(host, listener.fileno(), directory, secrets.token_hex(KEY_BYTES))
        self._pool = WorkerPool(config, metrics, follower.loaded)
        self._processes: dict[asyncio.subprocess.Process, WorkerHandle] = {}
        self._stopping = asyncio.Event()
        self._has_started = self._has_failed = False

    async def run(self, worker_count: int, on_ready: Callable[[], None]) -> None:
        """Serve until a signal arrives. Raise FlowopsError if the workers cannot start."""
        add_stop_handlers(self._stop)

        def on_worker_ready() -> None:
            if not self._has_started and not self._stopping.is_set() and self._count_ready() == worker_count:
                self._has_started = True
                on_ready()

        async with asyncio.TaskGroup() as tasks:
            follower_task = tasks.create_task(self._follower.run(self._pool.publish))
            await asyncio.wait([tasks.create_task(self._supervise(on_worker_ready)) for _ in range(worker_count)])
            follower_task.cancel()
        if self._has_failed:
            raise FlowopsError("a worker could not start")

    def _count_ready(self) -> int:
        return sum(worker.is_ready for worker in self._processes.values())

    def _stop(self, drain: bool) -> None:
        self._stopping.set()
        self._listener.close()  # otherwise connections would queue here once the workers stop accepting
        for process, worker in self._processes.items():
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGINT if worker.is_ready and not drain else signal.SIGTERM)

    async def _supervise(self, on_ready: Callable[[], None]) -> None:
        """Run one worker after another, with exponential backoff while they fail to start."""
        failed_starts = 0
        while not self._stopping.is_set():
            try:
                failed_starts = 0 if await self._run_worker(on_ready) else failed_starts + 1
            except OSError as error:
                logger.warning("cannot start a worker: %s", error)
                failed_starts += 1
            # With no worker left, exiting closes the port, where clients would otherwise wait forever.
            is_down = failed_starts >= _MAX_FAILED_STARTS and not self._count_ready()
            if not self._stopping.is_set() and (is_down or not self._has_started):
                self._has_failed = True
                self._stop(drain=False)
            with suppress(TimeoutError):
                delay = min(0.1 * 2 ** min(failed_starts, 10), _MAX_RESTART_DELAY)
                await asyncio.wait_for(self._stopping.wait(), delay)

    async def _run_worker(self, on_ready: Callable[[], None]) -> bool:
        """Start a worker and serve its calls until it exits. Return whether it became ready."""
        own_socket, worker_socket = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=own_socket)
        with closing(writer):
            with worker_socket:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "flowops.server.workers.worker", str(worker_socket.fileno())),
                    stdin=subprocess.DEVNULL,
                    pass_fds=[self._listener.fileno(), worker_socket.fileno()],
                    start_new_session=True,  # a terminal's Ctrl-C reaches it once, through the supervisor
                )
            worker = self._processes[process] = WorkerHandle(self._pool, process.pid, on_ready)
            if self._stopping.is_set():
                process.terminate()
            await serve_calls(worker, reader, writer)
        status = await process.wait()
        del self._processes[process]
        await self._pool.remove_worker(worker)
        (self._pool.config.directory / f"{process.pid}.sock").unlink(missing_ok=True)
        if self._has_started and not self._stopping.is_set():
            logger.warning("worker %d ended with status %d; starting another", process.pid, status)
        return worker.is_ready

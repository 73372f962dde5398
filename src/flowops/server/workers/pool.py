"""The state that a supervisor holds in memory for its workers: the last good bundle, their versions and metrics."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flowops.server.reload.base import LoadedBundle
from flowops.server.reload.follower import ReloadFailure
from flowops.server.telemetry.metrics import CallDurations, MetricsRegistry

_SYNC_TIMEOUT = 30


class WorkerConfig(NamedTuple):
    """The settings that all workers of a server share."""

    host: str
    listener_fd: int
    directory: Path
    state_key: str


class BundleUpdate(NamedTuple):
    """The result of one load, as sent to a worker."""

    content: bytes | None  # None if the worker already has this bundle
    digest: str
    root: Path
    commit: str | None
    failure: ReloadFailure | None


class WorkerPool:
    """Distributes each load's result to the workers."""

    def __init__(self, config: WorkerConfig, metrics: MetricsRegistry, loaded: LoadedBundle) -> None:
        self.config, self.metrics = config, metrics
        self.workers: set[WorkerHandle] = set()
        self.update = BundleUpdate(loaded.bundle.to_bytes(), loaded.bundle.digest, loaded.root, loaded.commit, None)
        self.changed = asyncio.Condition()

    async def publish(self, loaded: LoadedBundle, failure: ReloadFailure | None) -> set[Path]:
        bundle, root, commit = loaded
        is_new = bundle.digest != self.update.digest
        content = await asyncio.to_thread(bundle.to_bytes) if is_new else self.update.content
        async with self.changed:
            self.update = BundleUpdate(content, bundle.digest, root, commit, failure)
            self.changed.notify_all()
        return {root for worker in self.workers for root in worker.roots_in_use}

    async def remove_worker(self, worker: WorkerHandle) -> None:
        self.metrics.remove_process(worker.pid)
        async with self.changed:
            self.workers.remove(worker)
            self.changed.notify_all()


class WorkerHandle:
    """One worker as its supervisor sees it. The worker calls these methods through `RpcClient`."""

    def __init__(self, pool: WorkerPool, pid: int, on_ready: Callable[[], None]) -> None:
        self.pid = pid
        self.is_ready = False
        self.digest = pool.update.digest
        self.roots_in_use = {pool.update.root}
        self._pool, self._on_ready = pool, on_ready
        self._last_update = pool.update
        pool.workers.add(self)

    async def get_initial_state(self) -> tuple[WorkerConfig, BundleUpdate]:
        return self._pool.config, self._last_update

    def mark_ready(self) -> None:
        self.is_ready = True
        self._on_ready()

    async def wait_for_update(self, digest: str, roots_in_use: set[Path]) -> BundleUpdate:
        """Record what the worker serves, and return the next update. A slow worker skips to the latest."""
        pool, self.digest, self.roots_in_use = self._pool, digest, roots_in_use
        async with pool.changed:
            pool.changed.notify_all()
            await pool.changed.wait_for(lambda: pool.update is not self._last_update)
            update = self._last_update = pool.update
            self.roots_in_use.add(update.root)
        return update._replace(content=None) if update.digest == digest else update

    async def wait_for_siblings(self) -> None:
        """Wait until all workers serve one bundle, or until the timeout if one is stuck."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SYNC_TIMEOUT), self._pool.changed:
                await self._pool.changed.wait_for(
                    lambda: all(worker.digest == self._pool.update.digest for worker in self._pool.workers)
                )

    def count_calls(self, durations: CallDurations) -> None:
        self._pool.metrics.count_calls(durations)

    def count_reload(self, succeeded: bool) -> None:
        self._pool.metrics.count_reload(succeeded, self.pid)

    def set_state(self, in_flight: int, upstreams: Mapping[str, str]) -> None:
        self._pool.metrics.set_state(in_flight, upstreams, self.pid)

    async def render_metrics(self) -> tuple[str, bytes]:
        return await self._pool.metrics.render()

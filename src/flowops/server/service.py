"""One serving process, for any transport: the bundle in use, its reloads, and the request handlers."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Protocol

from flowops.engine.manager import EngineManager
from flowops.server.call_handler import CallHandler
from flowops.server.catalog import Catalog, CatalogView
from flowops.server.notifications import ListChangeNotifier
from flowops.server.principal import Principal
from flowops.server.reload.base import LoadedBundle
from flowops.server.reload.follower import Publish
from flowops.server.reload.reloader import Reloader
from flowops.server.request_state import KEY_BYTES, ConsumedStateStore
from flowops.server.telemetry.metrics import MetricsSink
from flowops.server.telemetry.telemetry import Telemetry

_LAST_RESPONSE_TIMEOUT = 5


class BundleFeed(Protocol):
    """Supplies a process with bundles: from the source itself, or from the supervisor."""

    loaded: LoadedBundle

    async def run(self, publish: Publish) -> None: ...


class McpService:
    """The state that the stdio and HTTP transports serve."""

    def __init__(
        self,
        feed: BundleFeed,
        metrics: MetricsSink,
        *,
        state_key: str | None = None,
        shared_directory: Path | None = None,
        wait_for_siblings: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """All workers of a server get the same `state_key` and `shared` directory."""
        self._feed, self._wait_for_siblings = feed, wait_for_siblings
        self.manager = EngineManager(feed.loaded.bundle, feed.loaded.root)
        self.catalog = Catalog(self.manager.bundle)
        self.manager.observer = self.telemetry = Telemetry(self.manager, metrics)
        self.notifier = ListChangeNotifier(lambda principal: self.get_listing(principal).fingerprint)
        state_store = ConsumedStateStore(shared_directory and shared_directory / "answered.sqlite")
        self.call_handler = CallHandler(
            self.manager, self.telemetry, state_store, state_key or secrets.token_hex(KEY_BYTES)
        )
        self.reloader = Reloader(self.manager, feed.loaded, self._on_swap, self.telemetry)
        self.is_draining = False
        self._tasks: set[asyncio.Task[None]] = set()

    def get_listing(self, principal: Principal) -> CatalogView:
        return self.catalog.get_view(principal)

    @asynccontextmanager
    async def run(self) -> AsyncIterator[None]:
        """Reload bundles and secrets inside the block. On exit, wait for the writes that have started."""
        tasks = [
            self._start_task(self._feed.run(self.reloader.apply_update)),
            self._start_task(self.reloader.poll_secrets()),
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self.manager.aclose()
            self.telemetry.close()

    def disconnect_when_idle(self, disconnect: Callable[[], None]) -> None:
        """Disconnect clients once no call has run for a while, so that a stalled one cannot block shutdown."""

        async def wait_and_disconnect() -> None:
            last_busy_time = time.monotonic()
            while time.monotonic() < last_busy_time + _LAST_RESPONSE_TIMEOUT:
                await asyncio.sleep(0.05)
                if self.manager.in_flight:
                    last_busy_time = time.monotonic()
            disconnect()

        self._start_task(wait_and_disconnect())

    def _start_task(self, coroutine: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _on_swap(self, catalog: Catalog | None) -> None:
        self.catalog = catalog or self.catalog
        self._start_task(self._notify_clients())

    async def _notify_clients(self) -> None:
        # A notified client lists again at once, and any worker may get that request.
        if self._wait_for_siblings:
            await self._wait_for_siblings()
        self.notifier.notify()

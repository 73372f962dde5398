"""The entry point of a worker process. It gets its bundles from the supervisor, and never reads the source."""

import asyncio
import gc
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress

import uvloop

from flowops.bundle.format import read_bundle
from flowops.errors import FlowopsError
from flowops.server.reload.base import LoadedBundle
from flowops.server.reload.follower import Publish
from flowops.server.service import McpService
from flowops.server.startup import configure_gc
from flowops.server.telemetry.logs import configure_logging
from flowops.server.telemetry.metrics import CallDurations
from flowops.server.temp_directory import lock_directory, remove_abandoned_directories
from flowops.server.transports.http.listener import HttpServer
from flowops.server.workers.pool import BundleUpdate, WorkerHandle
from flowops.server.workers.rpc import RpcClient


class SupervisorProxy:
    """A worker's `BundleFeed` and `MetricsSink`."""

    def __init__(self, client: RpcClient[WorkerHandle], update: BundleUpdate) -> None:
        self._client = client
        self.loaded = self._read_update(update)
        self._initial_failure = update.failure

    def _read_update(self, update: BundleUpdate) -> LoadedBundle:
        bundle = read_bundle(update.content, "the supervisor's bundle") if update.content else self.loaded.bundle
        return LoadedBundle(bundle, update.root, update.commit)

    async def run(self, publish: Publish) -> None:
        failure = self._initial_failure
        with suppress(ConnectionError):
            while True:
                roots_in_use = await publish(self.loaded, failure)
                update = await self._client.call(WorkerHandle.wait_for_update, self.loaded.bundle.digest, roots_in_use)
                self.loaded, failure = await asyncio.to_thread(self._read_update, update), update.failure

    async def wait_for_siblings(self) -> None:
        with suppress(ConnectionError):
            await self._client.call(WorkerHandle.wait_for_siblings)

    def count_calls(self, durations: CallDurations) -> None:
        self._client.notify(WorkerHandle.count_calls, durations)

    def count_reload(self, succeeded: bool) -> None:
        self._client.notify(WorkerHandle.count_reload, succeeded)

    def set_state(self, in_flight: int, upstreams: Mapping[str, str]) -> None:
        self._client.notify(WorkerHandle.set_state, in_flight, dict(upstreams))

    async def render(self) -> tuple[str, bytes]:
        return await self._client.call(WorkerHandle.render_metrics)


async def _serve(supervisor_fd: int) -> None:
    os.set_inheritable(supervisor_fd, False)
    client = RpcClient[WorkerHandle](*await asyncio.open_connection(sock=socket.socket(fileno=supervisor_fd)))
    (host, listener_fd, directory, state_key), update = await client.call(WorkerHandle.get_initial_state)
    os.set_inheritable(listener_fd, False)
    proxy = SupervisorProxy(client, update)
    del update  # it holds the serialized bundle
    configure_gc()

    def on_ready() -> None:
        client.receiver.add_done_callback(lambda _: server.stop(drain=True))
        client.notify(WorkerHandle.mark_ready)

    with lock_directory(directory):
        service = McpService(
            proxy, proxy, state_key=state_key, shared_directory=directory, wait_for_siblings=proxy.wait_for_siblings
        )
        server = HttpServer(service, host, on_ready, directory / f"{os.getpid()}.sock")
        await server.serve_on(socket.socket(fileno=listener_fd))
    if client.receiver.done():  # the supervisor was killed, so the last worker cleans up
        remove_abandoned_directories(directory.parent)
        with suppress(OSError):
            directory.rmdir()  # the sweep skips an empty directory


def main() -> None:
    gc.disable()
    configure_logging()
    try:
        uvloop.run(_serve(int(sys.argv[1])))
    except (FlowopsError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()

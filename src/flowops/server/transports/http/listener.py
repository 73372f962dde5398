"""The listening socket, and the startup and shutdown of one process's HTTP server."""

import asyncio
import errno
import os
import resource
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from flowops._utils.shutdown import add_stop_handlers
from flowops.errors import FlowopsError
from flowops.server.auth.authenticator import format_url_host
from flowops.server.dispatcher import Dispatcher
from flowops.server.service import McpService
from flowops.server.transports.http.app import HttpApplication
from flowops.server.transports.http.uvicorn_protocol import HttpProtocol

_BACKLOG = 4096
_SEND_BUFFER_BYTES = 2**18
_MAX_OPEN_FILES = 65536
_IDLE_TIMEOUT_SECONDS = 75  # longer than proxies keep an idle connection, so that they never reuse one as it closes
_ELICITATION_GRACE_SECONDS = 10
_LAME_DUCK_SECONDS = 1


def create_listener(host: str, port: int) -> socket.socket:
    # A call in flight holds two connections or more, and the usual soft limit is 1,024 files.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_OPEN_FILES)), hard))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family)[0][4]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
    except socket.gaierror as error:
        raise FlowopsError(f"cannot listen on {host}: {error.strerror}") from error
    except OSError as error:
        advice = ". Choose another port, or let `--http 0` pick a free one" if error.errno == errno.EADDRINUSE else ""
        raise FlowopsError(
            f"cannot listen on {format_url_host(host)}:{port}: {os.strerror(error.errno or 0)}{advice}"
        ) from error
    # Connections inherit this. Behind a send buffer of megabytes, a slow reader would look like a stalled one.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    return listener


class HttpServer(uvicorn.Server):
    """uvicorn's server with a shutdown that lets calls and elicitations finish."""

    def __init__(
        self, service: McpService, bound_host: str, on_ready: Callable[[], None], router_socket: Path | None = None
    ) -> None:
        self._service, self._on_ready = service, on_ready
        self._dispatcher, self._router_socket = Dispatcher(service), router_socket
        config = uvicorn.Config(
            HttpApplication(service, self._dispatcher, bound_host),
            interface="asgi3",
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_IDLE_TIMEOUT_SECONDS,
        )
        super().__init__(config)

    async def serve_on(self, listener: socket.socket) -> None:
        add_stop_handlers(self.stop)
        sdk, router = self._dispatcher.sdk, self._dispatcher.active_calls.router
        async with self._service.run(), sdk.http_manager.run(), router.serve_workers(self._router_socket):
            await self.serve([listener])

    def stop(self, drain: bool) -> None:
        """Begin shutdown. With `drain`, all calls finish; without it, only writes that have started do."""
        self._service.is_draining = self.should_exit = True
        self.config.timeout_lame_duck = _LAME_DUCK_SECONDS if drain else 0
        if not drain:
            self.force_exit = True
            for connection in list(self.server_state.connections):
                connection.transport.close()
            self._dispatcher.active_calls.cancel_all()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Disable uvicorn's handler, which re-raises the signal and would end the process during a write."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A legacy client answers an elicitation in a new request, so the port stays open for a while.
        deadline = time.monotonic() + _ELICITATION_GRACE_SECONDS
        while self._service.manager.in_flight and time.monotonic() < deadline and not self.force_exit:
            await asyncio.sleep(0.05)
        self._service.call_handler.stop_elicitation()
        # Streams end as the port closes, so that their clients reconnect to another replica.
        asyncio.get_running_loop().call_later(self.config.timeout_lame_duck, self._service.notifier.close)
        self._service.disconnect_when_idle(self._abort_connections)
        await super().shutdown(sockets)

    def _abort_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()

"""Start the canvas server on loopback, and shut it down without interrupting a write."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from flowops._utils import progress
from flowops._utils.shutdown import list_termination_signals
from flowops.errors import FlowopsError
from flowops.ui.access import AccessPolicy
from flowops.ui.app import build_app
from flowops.ui.project import CanvasProject
from flowops.ui.runs import RunManager


class _CanvasServer(uvicorn.Server):
    def __init__(self, project: CanvasProject, access: AccessPolicy) -> None:
        self._project = project
        self._runs = RunManager(project)
        app = build_app(project, self._runs, access)
        super().__init__(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        for number in list_termination_signals():  # uvicorn does not handle SIGHUP
            signal.signal(number, self.handle_exit)
        await super().startup(sockets)
        self._watch_task = asyncio.create_task(self._project.watch_files())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for open requests, and long polls and runs would otherwise stay open.
        self._project.release_waiters()
        self._runs.cancel()
        self._watch_task.cancel()
        await super().shutdown(sockets)
        await self._runs.aclose()
        with suppress(asyncio.CancelledError):
            await self._watch_task


def serve_canvas(root: Path, port: int, on_ready: Callable[[AccessPolicy], None]) -> None:
    """Serve until interrupted. Port 0 selects a free port."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise FlowopsError(f"cannot listen on port {port}: {reason}. Choose another with --port.") from error
    with listener, suppress(KeyboardInterrupt):
        access = AccessPolicy(listener.getsockname()[1])
        with progress.show_progress("Loading the project"):
            server = _CanvasServer(CanvasProject(root), access)
        on_ready(access)
        server.run([listener])

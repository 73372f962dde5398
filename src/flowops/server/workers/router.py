"""Routing a cancellation or an elicitation response to the worker process that runs its call."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic_core import from_json, to_json

from flowops._utils.json import Json

# (caller id, session id, "call" or "question", JSON-RPC id)
type RouteKey = tuple[str | None, str, str, int | str]


class MessageRouter:
    """Delivers a message to the one-shot handler for its key, in this process or in another worker."""

    def __init__(self) -> None:
        self._socket_path: Path | None = None
        self.handlers: dict[RouteKey, Callable[[Json], object]] = {}

    async def deliver(self, key: RouteKey, content: Json) -> bool:
        """Return whether any worker had a handler for `key`."""
        if self._deliver_locally(key, content):
            return True
        paths = self._socket_path.parent.glob("*.sock") if self._socket_path else ()
        for path in (path for path in paths if path != self._socket_path):
            with suppress(OSError):  # that worker has exited
                reader, writer = await asyncio.open_unix_connection(path)
                try:
                    writer.write(to_json([key, content]))
                    writer.write_eof()
                    if await reader.read():
                        return True
                finally:
                    writer.close()
        return False

    @asynccontextmanager
    async def serve_workers(self, socket_path: Path | None) -> AsyncIterator[None]:
        """Accept messages from other workers at `socket_path`, whose directory only this user can access."""
        self._socket_path = socket_path
        server = socket_path and await asyncio.start_unix_server(self._handle_worker, socket_path)
        try:
            yield
        finally:
            if server:
                server.close()

    def _deliver_locally(self, key: RouteKey, content: Json) -> bool:
        if handler := self.handlers.pop(key, None):
            handler(content)
        return handler is not None

    async def _handle_worker(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError):
            key, content = from_json(await reader.read())
            if self._deliver_locally(tuple(key), content):
                writer.write(b"delivered")
        writer.close()

"""Standard input and output on the event loop. The SDK's streams use threads, which doubles the cost of a call."""

import asyncio
import os
import shutil
import socket
import stat
import threading
from collections.abc import Callable, Iterable
from typing import BinaryIO, cast

from flowops.server.transports import buffers

CHUNK_BYTES = 2**18


class StdioOutput(asyncio.Protocol):
    """Standard output as a pipe or a socket."""

    def __init__(self) -> None:
        self.write_all: Callable[[Iterable[bytes]], object]
        self.on_lost: Callable[[], None] = lambda: None
        self.transport: asyncio.WriteTransport | None = None
        self.writable, self._closed = asyncio.Event(), asyncio.Event()
        self.writable.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.WriteTransport, transport)
        self.write_all = self.transport.writelines
        self.transport.set_write_buffer_limits(buffers.MAX_BUFFERED_BYTES // 8)

    def write_line(self, *parts: bytes) -> None:
        if not (self.transport and self.transport.is_closing()):
            self.write_all((*parts, b"\n"))

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.writable.set()
        self._closed.set()
        self.on_lost()

    def abort(self) -> None:
        if self.transport and not self._closed.is_set():
            self.transport.abort()

    async def close(self) -> None:
        if self.transport:
            self.transport.close()
            await self._closed.wait()


class _SocketOutput(StdioOutput):
    """One socket that is both input and output, as under socat or inetd."""

    def __init__(self, reader: asyncio.StreamReader, *, is_tcp: bool) -> None:
        super().__init__()
        self._reader = reader
        self._may_be_reset, self._lingering = is_tcp, False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._reader.set_transport(transport)

    def data_received(self, data: bytes) -> None:
        if not self._lingering:
            self._reader.feed_data(data)

    def eof_received(self) -> bool:
        self._reader.feed_eof()
        self._may_be_reset = False
        return not self._lingering  # True keeps the socket open for responses

    async def close(self) -> None:
        """Wait for the client to close first: input to a closed TCP socket resets it and drops unsent output."""
        transport = cast(asyncio.Transport, self.transport)
        if self._may_be_reset and not transport.is_closing():
            self._lingering = True
            transport.resume_reading()
            transport.write_eof()
            await self._closed.wait()
        await super().close()


class _FileOutput(StdioOutput):
    """Standard output as a file or a terminal. Buffered, because a signal can cut a raw write short."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._file, self.write_all = file, self._write_through
        self._failure: OSError | None = None

    def _write_through(self, parts: Iterable[bytes]) -> None:
        try:
            self._file.writelines(parts)
            self._file.flush()
        except OSError as error:
            self._failure = error
            self.on_lost()

    async def close(self) -> None:
        if self._failure:
            raise self._failure


async def open_stdio() -> tuple[asyncio.StreamReader, StdioOutput]:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(CHUNK_BYTES)
    source, sink = os.dup(0), os.dup(1)
    os.dup2(2, 1)  # a stray print must not reach the client
    output = StdioOutput()
    if stat.S_ISSOCK(os.fstat(sink).st_mode) and os.path.sameopenfile(source, sink):
        # As two pipes, uvloop's writer would consume the input.
        os.close(source)
        connection = socket.socket(fileno=sink)
        output = _SocketOutput(reader, is_tcp=connection.family != socket.AF_UNIX)
        await loop.connect_accepted_socket(lambda: output, connection)
        return reader, output
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), _open_as_pipe(source))
    if _is_pipe(sink):
        await loop.connect_write_pipe(lambda: output, open(sink, "wb", buffering=0))  # noqa: SIM115
    else:
        output = _FileOutput(open(sink, "wb"))  # noqa: SIM115
    return reader, output


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _open_as_pipe(descriptor: int) -> BinaryIO:
    """Copy a file or terminal into a pipe: the loop cannot poll a file, and would make a terminal non-blocking."""
    source = open(descriptor, "rb", buffering=0)  # noqa: SIM115
    if _is_pipe(descriptor):
        return source
    pipe_out, pipe_in = os.pipe()

    def copy_input() -> None:
        with open(pipe_in, "wb", buffering=0) as pipe:
            shutil.copyfileobj(source, pipe)

    threading.Thread(target=copy_input, daemon=True).start()
    return open(pipe_out, "rb", buffering=0)

"""Remote procedure calls from a worker to its supervisor, as pickles on a private socket pair."""

import asyncio
import itertools
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, Concatenate, cast

from flowops._utils.tasks import TaskSet

_LENGTH_BYTES = 8


def _write_message(writer: asyncio.StreamWriter, message: object) -> None:
    if not writer.is_closing():
        content = pickle.dumps(message)
        writer.writelines([len(content).to_bytes(_LENGTH_BYTES), content])


async def _read_messages(reader: asyncio.StreamReader) -> AsyncIterator[Any]:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            yield pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(_LENGTH_BYTES))))


async def serve_calls(target: object, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Run the methods that an `RpcClient` calls on `target`, until it disconnects."""
    tasks = TaskSet()

    async def respond(call_id: int, result: Awaitable[object]) -> None:
        _write_message(writer, (call_id, await result))

    async for call_id, method, args, kwargs in _read_messages(reader):
        result = method(target, *args, **kwargs)
        if call_id is not None:
            tasks.start(respond(call_id, result))
    for task in tasks:
        task.cancel()


class RpcClient[T]:
    """Calls methods of the `T` that `serve_calls` holds in the other process."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._call_ids = itertools.count()
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self.receiver = asyncio.create_task(self._receive_results(reader))  # ends when the other process does

    def notify[**P](self, method: Callable[Concatenate[T, P], None], *args: P.args, **kwargs: P.kwargs) -> None:
        _write_message(self._writer, (None, method, args, kwargs))

    async def call[**P, R](
        self, method: Callable[Concatenate[T, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Return the method's result. Raise ConnectionError if the other process has exited."""
        call_id = next(self._call_ids)
        result = self._pending[call_id] = asyncio.Future[Any]()
        _write_message(self._writer, (call_id, method, args, kwargs))
        await asyncio.wait([result, self.receiver], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ConnectionError("the supervisor has exited")
        return cast("R", result.result())

    async def _receive_results(self, reader: asyncio.StreamReader) -> None:
        async for call_id, result in _read_messages(reader):
            self._pending.pop(call_id).set_result(result)

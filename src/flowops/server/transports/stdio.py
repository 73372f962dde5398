"""The stdio transport: one client, one JSON-RPC message per line."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import nullcontext, suppress

from mcp_types import CONNECTION_CLOSED
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from flowops._utils.json import Json
from flowops._utils.shutdown import add_stop_handlers
from flowops._utils.tasks import TaskSet
from flowops.server.active_calls import ClientSession
from flowops.server.call_handler import RequestContext
from flowops.server.dispatcher import Dispatcher
from flowops.server.elicitation import supports_forms
from flowops.server.jsonrpc import encode_error, encode_parse_error, encode_too_large_error, parse_message
from flowops.server.principal import TRUSTED
from flowops.server.sdk_adapter import SdkConnection
from flowops.server.service import McpService
from flowops.server.transports.buffers import BufferReservation
from flowops.server.transports.pipes import CHUNK_BYTES, StdioOutput, open_stdio

_EOF_TIMEOUT_SECONDS = 1.5  # clients close the pipe, then wait two seconds before they send a signal


async def serve_stdio(service: McpService) -> None:
    reader, output = await open_stdio()
    transport = StdioTransport(service, reader, output)
    add_stop_handlers(transport.stop)
    async with service.run():
        await transport.serve()
    await output.close()


class StdioTransport:
    """Splits the input into messages for the dispatcher. It is the RequestChannel of all of them."""

    can_stream = True

    def __init__(self, service: McpService, reader: asyncio.StreamReader, output: StdioOutput) -> None:
        self._service, self._reader, self._output = service, reader, output
        self._dispatcher = Dispatcher(service)
        self._sdk = SdkConnection(self._dispatcher.sdk, output.write_line)
        self._tasks = TaskSet()
        self._shutdown_timeout = _EOF_TIMEOUT_SECONDS
        self.session: ClientSession | None = ClientSession("stdio")
        output.on_lost = lambda: self.stop(drain=False)

    def stop(self, drain: bool) -> None:
        """Stop reading. With `drain`, running calls may finish."""
        self._shutdown_timeout = self._service.manager.bundle.settings.limits.run_timeout if drain else 0
        self._reader.set_exception(EOFError())
        self._service.disconnect_when_idle(self._output.abort)
        if not drain:
            self._cancel_tasks()

    async def serve(self) -> None:
        async with self._sdk.open():
            await self._handle_input()
            self._service.call_handler.stop_elicitation()
            self._service.notifier.close()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=self._shutdown_timeout)
            self._cancel_tasks()
            await asyncio.gather(*self._tasks)

    async def send_message(self, message: bytes) -> None:
        self._output.write_line(message)
        await self._output.writable.wait()

    def watch_disconnect(self, on_disconnect: Callable[[], object]) -> nullcontext[None]:
        return nullcontext()

    async def forward_to_sdk(self, message: Json, client: RequestContext) -> bytes:
        response = await self._sdk.forward(message, client)
        match message:
            case {"method": "initialize", "params": {"capabilities": capabilities}} if not client.modern:
                self.session = ClientSession("stdio", supports_forms(capabilities))
        return response

    async def _handle_input(self) -> None:
        dispatcher, output = self._dispatcher, self._output
        reservation = BufferReservation(None)
        async for line in self._read_lines():
            if not output.writable.is_set():
                await output.writable.wait()
            message, version = parse_message(line), self._sdk.version
            client = RequestContext(TRUSTED, version in MODERN_PROTOCOL_VERSIONS)
            is_fast = version is not None and dispatcher.is_fast_path(message, version)
            if is_fast and message["method"] == "tools/list":
                output.write_line(*dispatcher.encode_tool_list(message, client))
            elif message is None and line.strip():
                output.write_line(encode_parse_error(line))
            elif dispatcher.is_long_running(message, is_fast):
                # Started eagerly, so that a cancellation on the next line finds the call.
                self._tasks.start(self._run_long_call(message, client, is_fast), eager=True)
            elif is_fast or await dispatcher.active_calls.route_message(message, TRUSTED.id, "stdio") is None:
                response = await dispatcher.respond(message, client, self, reservation, is_fast)
                if response:
                    output.write_line(response)
                    reservation.release()  # no more input is handled until the output has drained

    async def _run_long_call(self, request: Json, client: RequestContext, is_fast: bool) -> None:
        reservation, response = BufferReservation(None), None
        try:
            operation = self._dispatcher.respond(request, client, self, reservation, is_fast)
            if response := await self._dispatcher.active_calls.run(request, client, self, operation):
                await self.send_message(response)
        except asyncio.CancelledError:  # by _cancel_tasks
            if response is None:
                self._output.write_line(encode_error(request["id"], CONNECTION_CLOSED, "Connection closed"))
        finally:
            reservation.release()

    def _cancel_tasks(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def _read_lines(self) -> AsyncIterator[bytes]:
        """Yield input lines. One longer than limits.request_bytes gets an error, and is never buffered whole."""
        prefix = bytearray()
        with suppress(EOFError, ConnectionError):
            while chunk := await self._reader.read(CHUNK_BYTES):
                limit = self._service.manager.bundle.settings.limits.request_bytes
                *lines, rest = chunk.split(b"\n")
                for line in lines:
                    if prefix:
                        line, prefix = bytes(prefix) + line, bytearray()
                    if len(line) <= limit:
                        yield line
                    else:
                        self._output.write_line(encode_too_large_error(line, limit))
                if len(prefix) <= limit:
                    prefix += rest
            if prefix:
                yield bytes(prefix)

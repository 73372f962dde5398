"""The stdio transport."""

import asyncio
import logging
import marshal
import math
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Self

from pydantic_core import to_json

from flowops._utils.json import JsonObject
from flowops.connectors import command
from flowops.connectors.command import describe_start_failure, get_minimal_environment
from flowops.connectors.mcp.config import StdioServerConfig
from flowops.connectors.mcp.jsonrpc import Peer, build_cancellation, parse_message, unwrap_result
from flowops.connectors.reservation import Reservation, create_memory_error, run_parser
from flowops.model.pin import PinnedTool
from flowops.steps.kinds.command import describe_exit
from flowops.steps.runtime import StepError, StepRun

EXIT_TIMEOUT = 1.0
PING_TIMEOUT = 2.0
MAX_SKIPPED_BYTES = 2**28  # a line that exceeds the limit by this much counts as unterminated
MAX_BACKLOG_BYTES = 2**27  # of responses that wait, unparsed, for memory
_MAX_EAGER_BYTES = 2**16  # a larger response is parsed only after its run has reserved memory
_MAX_STDERR_BYTES = 2**16
_EDGE_BYTES = 200  # the head and the tail of a line, which hold its `id` and `jsonrpc` keys
_ENVELOPE = re.compile(rb'\s*\{\s*"(jsonrpc|id|result|error)"')  # a log line that quotes a message starts differently
_ID = re.compile(
    rb'^\{(?:\s*"jsonrpc":\s*"2.0",)?\s*"id":\s*(\d+)|"id":\s*(\d+)\s*(?:,\s*"jsonrpc":\s*"2.0"\s*)?\}\s*$'
)

_RESULT = re.compile(rb'\{(?:\s*"(?:jsonrpc|id)":\s*[^,]*,)*\s*"result":')

log = logging.getLogger(__name__)


def _get_edges(line: bytes | bytearray) -> bytes | bytearray:
    return line[:_EDGE_BYTES] + line[-_EDGE_BYTES:]


def _find_request_id(line: bytes | bytearray) -> int | None:
    """Find the id of a response without parsing it: the id is near its start or its end."""
    match = _ID.search(_get_edges(line))
    return int(match[1] or match[2]) if match else None


class StdioClientTransport(asyncio.SubprocessProtocol):
    """Multiplexes calls to one supervised process, one JSON-RPC message per line."""

    version: str | None = None
    tool_list_ttl = math.inf
    _process: asyncio.SubprocessTransport

    def __init__(self, peer: Peer, program: str, supervisor: socket.socket) -> None:
        self._peer = peer
        self._program = program
        self._supervisor = supervisor  # closing it, even by SIGKILL of this process, terminates the program
        self._loop = asyncio.get_running_loop()
        self._ids = count(1)
        self._pending: dict[int, asyncio.Future[tuple[bytearray, JsonObject | None]]] = {}
        self._backlog: dict[int, int] = {}  # bytes, by request id
        self._line = bytearray()
        self._skipped = 0
        self._invalid_line_count = 0
        self._stderr = bytearray()
        self._stderr_tail = ""
        self._exited = asyncio.Event()
        self._responded = asyncio.Event()
        self._ping_sent_at = 0.0
        self._close_reason: str | None = None
        self.is_ping_pending = False

    @classmethod
    async def start(cls, config: StdioServerConfig, peer: Peer) -> Self:
        command.require_posix(f"the stdio server `{peer.name}`")
        local_socket, remote_socket = socket.socketpair()
        try:
            with remote_socket:
                _, transport = await asyncio.get_running_loop().subprocess_exec(
                    lambda: cls(peer, config.argv[0], local_socket),
                    *command.SUPERVISOR_ARGV,
                    str(remote_socket.fileno()),
                    env=get_minimal_environment(),
                    pass_fds=[remote_socket.fileno()],
                    start_new_session=True,
                )
            local_socket.sendall(marshal.dumps((config.argv, dict(config.env), config.cwd)))
        except BaseException as error:
            local_socket.close()
            if isinstance(error, OSError):
                raise peer.to_error(
                    describe_start_failure(config.argv[0], str(error.strerror), False), transient=True
                ) from error
            raise
        return transport

    @property
    def is_open(self) -> bool:
        return self._close_reason is None

    async def request(self, method: str, params: JsonObject, step: StepRun | None = None) -> JsonObject:
        if self._close_reason is not None:
            raise self._peer.to_error(self._close_reason, transient=True, withheld=self._stderr_tail or None)
        request_id, invalid_line_count = next(self._ids), self._invalid_line_count
        self._write({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        future = self._pending[request_id] = self._loop.create_future()
        try:
            line, message = await future
            await Reservation(step).reserve_json(line)
            if (message := message or await run_parser(parse_message, line)) is None:
                raise self._peer.create_protocol_error(line)
            return unwrap_result(message, self._peer)
        except asyncio.CancelledError as cancelled:
            if self._invalid_line_count > invalid_line_count:
                cancelled.add_note(f"the server `{self._peer.name}` printed something that is not JSON-RPC")
            if method != "initialize":
                self._write(build_cancellation(request_id))
            if method == "tools/call" and not self.is_ping_pending:
                self.is_ping_pending, self._ping_sent_at = True, self._loop.time()
                self._responded.clear()
                # Detect a process that hangs. Any response counts, even a modern server's error: it has no `ping`.
                self._write({"jsonrpc": "2.0", "id": next(self._ids), "method": "ping"})
            raise
        finally:
            del self._pending[request_id]
            self._backlog.pop(request_id, None)

    async def notify(self, method: str) -> None:
        self._write({"jsonrpc": "2.0", "method": method})

    async def listen(self, on_open: Callable[[], None]) -> None:
        """Do nothing: notifications arrive on stdout."""

    def set_tools(self, tools: Mapping[str, PinnedTool]) -> None:
        """Do nothing: framing does not depend on the tool."""

    async def wait_for_ping(self) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._ping_sent_at + PING_TIMEOUT):
                await self._responded.wait()
        return self.is_open and not self.is_ping_pending

    async def aclose(self) -> None:
        self._mark_closed("was shut down before it responded")
        self._stdin.close()
        try:
            await self._wait_for_exit(0.1 if self.is_ping_pending else EXIT_TIMEOUT)
        finally:
            self._supervisor.close()
        await self._wait_for_exit(command.CLEANUP_TIMEOUT)
        self._process.close()

    async def _wait_for_exit(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), seconds)

    def _write(self, message: JsonObject) -> None:
        if self._close_reason is None and not self._stdin.is_closing():
            self._stdin.write(to_json(message) + b"\n")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = transport  # type: ignore[assignment]
        self._stdin: asyncio.WriteTransport = self._process.get_pipe_transport(0)  # type: ignore[assignment]

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._on_stderr(data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line += end
            line, skipped = self._line, self._skipped
            self._line, self._skipped = bytearray(), 0
            if skipped or len(line) > self._peer.max_bytes:
                self._reject_line(line, self._peer.create_limit_error())
            elif len(line) <= _MAX_EAGER_BYTES or not self._defer_line(line):
                self._on_line(line)
        self._line += rest
        # Other calls share this pipe, so an oversized line is read to its end, keeping only its head and tail.
        if len(self._line) > (2 * _EDGE_BYTES if self._skipped else max(self._peer.max_bytes, 2 * _EDGE_BYTES)):
            self._skipped += len(self._line) - 2 * _EDGE_BYTES
            del self._line[_EDGE_BYTES:-_EDGE_BYTES]
            if self._skipped > self._peer.max_bytes + MAX_SKIPPED_BYTES:
                self._fail_all(self._peer.create_limit_error())
                self._mark_closed("sent an unterminated line")
                self._supervisor.close()

    def _defer_line(self, line: bytearray) -> bool:
        """Pass a response to its caller unparsed. Return False if `line` is not recognizably one."""
        request_id = _find_request_id(line)
        if request_id is None or not _RESULT.match(line) or b'"jsonrpc"' not in _get_edges(line):
            return False
        self._mark_responsive()
        if (future := self._pending.get(request_id)) and not future.done():
            # Pausing the pipe instead would also block the runs that must finish to release memory.
            if sum(self._backlog.values()) + len(line) > max(MAX_BACKLOG_BYTES, self._peer.max_bytes):
                future.set_exception(create_memory_error())
            else:
                self._backlog[request_id] = len(line)
                future.set_result((line, None))
        return True

    def _mark_responsive(self) -> None:
        self.is_ping_pending = False
        self._responded.set()

    def _on_line(self, line: bytearray) -> None:
        message = parse_message(line)
        if message is None:
            error = self._peer.create_protocol_error(line)
            if _ENVELOPE.match(line) and b'"jsonrpc"' in _get_edges(line):
                self._reject_line(line, error)
            elif line.strip():  # many servers print a banner or a log line here
                self._invalid_line_count += 1
                log.warning("the server `%s` printed a line that is not JSON-RPC: %r", self._peer.name, error.withheld)
            return
        self._mark_responsive()
        if "method" in message:
            if reply := self._peer.handle_message(message):
                self._write(reply)
        elif isinstance(message.get("id"), int) and (future := self._pending.get(message["id"])) and not future.done():
            future.set_result((line, message))

    def _reject_line(self, line: bytes | bytearray, error: StepError) -> None:
        """Fail the request that `line` responds to, or all requests if its id is not found."""
        if (request_id := _find_request_id(line)) is None:
            self._fail_all(error)
        elif (future := self._pending.get(request_id)) and not future.done():
            future.set_exception(error)

    def _fail_all(self, error: StepError) -> None:
        error.delivery = "unknown"
        for future in self._pending.values():
            if not future.done():
                future.set_exception(error)

    def _on_stderr(self, data: bytes) -> None:
        self._stderr += data
        end = self._stderr.rfind(b"\n") + 1 if data else len(self._stderr)
        if len(self._stderr) - end > _MAX_STDERR_BYTES:
            # Redact before splitting an overlong line, and keep its tail, which may be the start of a secret.
            text = self._peer.redact(self._stderr.decode(errors="surrogateescape"))
            self._stderr = bytearray(text.encode(errors="surrogateescape"))
            end = max(0, len(self._stderr) - _MAX_STDERR_BYTES // 2)
        text = self._peer.redact(self._stderr[:end].decode(errors="backslashreplace"))
        del self._stderr[:end]
        self._stderr_tail = (self._stderr_tail + text)[-2000:]
        for line in filter(str.strip, text.splitlines()):
            log.info("the server `%s` stderr: %r", self._peer.name, line)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and not self._exited.is_set():  # its exit code is more useful, and usually follows
            self._loop.call_later(0.5, self._mark_closed, "closed its output before it responded")

    def process_exited(self) -> None:
        self._exited.set()
        self._close_reason = self._close_reason or self._describe_exit()
        self._loop.call_later(0.02, self._mark_closed, self._close_reason)  # its last output may still be in the pipes

    def _describe_exit(self) -> str:
        with self._supervisor, suppress(OSError, EOFError):
            match marshal.loads(self._supervisor.recv(4096, socket.MSG_DONTWAIT)[command.LENGTH_BYTES :]):
                case ("not started", reason, is_cwd_error):
                    return describe_start_failure(self._program, reason, is_cwd_error)
                case ("exited", code):
                    return f"{describe_exit(code)} before it responded"
        return "lost its supervisor before it responded"

    def _mark_closed(self, reason: str) -> None:
        self._close_reason = self._close_reason or reason
        self._on_stderr(b"")
        self._fail_all(self._peer.to_error(self._close_reason, transient=True, withheld=self._stderr_tail or None))
        self._responded.set()

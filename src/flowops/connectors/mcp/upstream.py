"""The connection lifecycle of an upstream server."""

import asyncio
import logging
from collections import Counter

from flowops._utils.json import JsonObject
from flowops._utils.tasks import TaskSet
from flowops.connectors.mcp.config import ServerConfig
from flowops.connectors.mcp.jsonrpc import Peer, RequestRejectedError, SessionLostError, UpstreamRpcError
from flowops.connectors.mcp.session import McpSession
from flowops.model.pin import PinnedTool, find_tool_breaks
from flowops.steps.kinds.http.request import describe_violations
from flowops.steps.kinds.mcp import McpRequest
from flowops.steps.runtime import StepError, StepRun, UnsentNote

CONNECT_TIMEOUT = 60.0
INITIAL_BACKOFF = 0.1
MAX_BACKOFF = 5.0

log = logging.getLogger(__name__)


class UpstreamClient:
    """Connects to one server on demand, reconnects after a crash, and checks each tool against its pin."""

    def __init__(self, config: ServerConfig, peer: Peer) -> None:
        self.peer = peer
        self.config = config
        self._session: McpSession | None = None
        self._prepare_task: asyncio.Task[McpSession] | None = None
        self._pending_calls: Counter[McpSession] = Counter()
        self._close_tasks = TaskSet()
        self._compatible_tools: dict[str, tuple[PinnedTool, PinnedTool]] = {}
        self._attempt_count = 0  # connection attempts since the last response
        self._next_attempt_at = 0.0
        self._is_reachable = False

    @property
    def state(self) -> str:
        if self._session and self._session.transport.is_open and self._is_reachable:
            return "connected"
        return "connecting" if self._prepare_task and not self._prepare_task.done() else "down"

    async def call(self, request: McpRequest, step: StepRun) -> JsonObject:
        try:
            return await self._call(request, step)
        except SessionLostError:  # the server restarted, and did not perform the request
            return await self._call(request, step)

    async def _call(self, request: McpRequest, step: StepRun) -> JsonObject:
        session, tool = self._session, request.tool
        if not (session and session.transport.is_open and session.has_tools) or session.transport.is_ping_pending:
            session = await self._wait_for_session()
        if tool in session.malformed:
            raise self.peer.to_error(session.malformed[tool])
        pinned = step.pins[request.server].tools[tool]
        live = self._check_pin(tool, pinned, session.tools.get(tool))
        self._pending_calls[session] += 1
        try:
            result = await session.call(tool, request.args, step)
        except UpstreamRpcError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        except StepError as error:
            self._is_reachable = error.delivery == "answered" or error.code == "LIMIT"
            if not self._is_reachable or isinstance(error, RequestRejectedError):  # it may restart with other tools
                session.invalidate_tools()
            raise
        finally:
            self._pending_calls[session] -= 1
            if session is not self._session:
                self._close_if_idle(session)
        self._attempt_count, self._next_attempt_at, self._is_reachable = 0, 0.0, True
        data = result.get("structuredContent")
        validator = live.result_validator or pinned.result_validator
        if (
            validator
            and data is not None
            and not result.get("isError")
            and (reason := describe_violations(validator, data))
        ):
            problem = f"sent a result that the output schema of `{tool}` forbids"
            raise self.peer.to_error(problem, delivery="done", withheld=reason)
        return {key: result[key] for key in ("content", "structuredContent", "isError") if key in result}

    def _check_pin(self, tool: str, pinned: PinnedTool, live: PinnedTool | None) -> PinnedTool:
        """Return `live`, or raise `StepError` if it is incompatible with `pinned`."""
        cached = self._compatible_tools.get(tool)
        if cached and cached[0] is pinned and cached[1] is live:
            return cached[1]
        reasons = find_tool_breaks(pinned, live)
        if reasons or live is None:
            name = self.peer.name
            message = f"`{name}.{tool}` no longer matches its pin: {'; '.join(reasons[:5])}"
            raise StepError(f"{message}. Run `flowops mcp sync {name}` and review the change")
        self._compatible_tools[tool] = (pinned, live)
        return live

    async def _wait_for_session(self) -> McpSession:
        """Wait for the shared connection attempt. It outlives a cancelled call, so that the next can use it."""
        if self._prepare_task is None or self._prepare_task.done():
            self._prepare_task = asyncio.create_task(self._prepare())
            self._prepare_task.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            return await asyncio.shield(self._prepare_task)
        except asyncio.CancelledError as cancelled:
            cancelled.add_note(UnsentNote(f"the server `{self.peer.name}` was not ready yet"))
            raise

    async def _prepare(self) -> McpSession:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                try:
                    return await self._ensure_session()
                except SessionLostError:
                    return await self._ensure_session()
        except TimeoutError as error:
            self._drop_session()
            reason = f"was not ready within {CONNECT_TIMEOUT:g}s"
            raise self.peer.to_error(reason, code="TIMEOUT", transient=True) from error
        except StepError as error:
            log.warning("%s", self.peer.redact(error.message))
            self._drop_session()
            error.delivery = "unsent"  # only the handshake was sent, not the call
            raise

    async def _ensure_session(self) -> McpSession:
        """Return an open session with a current tool list, reconnecting with backoff if necessary."""
        session = self._session
        if session is None or not session.transport.is_open or not await self._is_responsive(session):
            self._drop_session()
            loop = asyncio.get_running_loop()
            await asyncio.sleep(self._next_attempt_at - loop.time())
            self._next_attempt_at = loop.time() + min(INITIAL_BACKOFF * 2 ** min(self._attempt_count, 16), MAX_BACKOFF)
            self._attempt_count += 1
            session = self._session = await McpSession.open(self.config, self.peer)
        if not session.has_tools:
            await session.watch()
            await session.list_tools()
        self._is_reachable = True
        return session

    async def _is_responsive(self, session: McpSession) -> bool:
        if not session.transport.is_ping_pending or await session.transport.wait_for_ping():
            return True
        log.warning("the server `%s` has stopped responding, and is restarted", self.peer.name)
        return False

    def _drop_session(self) -> None:
        session, self._session = self._session, None
        if session:
            self._close_if_idle(session)

    def _close_if_idle(self, session: McpSession) -> None:
        """Close `session` unless a call is pending, since that may be a write."""
        if not self._pending_calls[session]:
            del self._pending_calls[session]
            self._close_tasks.start(session.aclose())

    async def aclose(self) -> None:
        if self._prepare_task:
            self._prepare_task.cancel()
            await asyncio.wait([self._prepare_task])
        self._drop_session()
        await asyncio.gather(*self._close_tasks)

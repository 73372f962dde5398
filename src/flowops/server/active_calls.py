"""Progress, elicitation and cancellation of long-running calls, for every transport."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, Protocol

from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params, progress_token_from_params

from flowops._utils.json import Json, JsonObject
from flowops.server import elicitation
from flowops.server.call_handler import RequestContext
from flowops.server.jsonrpc import encode_message, get_request_id
from flowops.server.workers.router import MessageRouter


class ClientSession(NamedTuple):
    """The scope of a client's request ids: a stdio connection, or a legacy HTTP session."""

    id: str
    supports_forms: bool = False


class RequestChannel(Protocol):
    """A transport's connection to the client that sent a request."""

    session: ClientSession | None
    can_stream: bool

    async def send_message(self, message: bytes) -> None:
        """Send a notification or a request ahead of the response."""

    def watch_disconnect(self, on_disconnect: Callable[[], object]) -> AbstractContextManager[None]: ...

    async def forward_to_sdk(self, message: Json, client: RequestContext) -> bytes:
        """Return the SDK's response to `message`, which is empty if there is none."""


class ActiveCall:
    """A call in the current task, which another task may cancel."""

    def __init__(self, channel: RequestChannel) -> None:
        self._channel, self._task = channel, asyncio.current_task()
        self._responses: list[asyncio.Future[Json]] = []
        self._is_cancelled = self._is_disconnected = False

    async def run(self, operation: Awaitable[bytes], *, cancel_on_disconnect: bool) -> bytes | None:
        """Return the result of `operation`, or None if `cancel` ended it."""
        try:
            with self._channel.watch_disconnect(self.cancel if cancel_on_disconnect else self._close_questions):
                return await operation
        except asyncio.CancelledError:
            if self._is_cancelled and self._task and not self._task.uncancel():
                return None
            raise

    def cancel(self, _: Json = None) -> None:
        if self._task and not self._is_cancelled:
            self._is_cancelled = self._task.cancel()

    async def report_progress(self, token: int | str, progress: int, total: int, text: str) -> None:
        if not self._is_cancelled:  # a run that has sent a write may continue
            params = {"progressToken": token, "progress": progress, "total": total, "message": text}
            await self._channel.send_message(encode_message(method="notifications/progress", params=params))

    async def elicit(self, router: MessageRouter, scope: tuple[str | None, str], params: JsonObject) -> Json:
        """Send an elicitation request; return its result, or None if the client has disconnected."""
        if self._is_disconnected:
            return None
        question_id, send = secrets.token_hex(16), self._channel.send_message
        self._responses.append(response := asyncio.get_running_loop().create_future())
        router.handlers[key := (*scope, "question", question_id)] = response.set_result
        try:
            await send(encode_message(method=elicitation.METHOD, id=question_id, params=params))
            await asyncio.wait([response])
            return None if response.cancelled() else response.result()
        except asyncio.CancelledError:
            # Tell the client to close the form.
            params = {"requestId": question_id, "reason": "The question is no longer open"}
            await send(encode_message(method="notifications/cancelled", params=params))
            raise
        finally:
            router.handlers.pop(key, None)

    def _close_questions(self) -> None:
        self._is_disconnected = True
        for response in self._responses:
            response.cancel()


class ActiveCallManager:
    """Tracks the long-running calls of one process, and routes their clients' later messages to them."""

    def __init__(self) -> None:
        self.router = MessageRouter()
        self._calls: set[ActiveCall] = set()

    def cancel_all(self) -> None:
        for call in self._calls:
            call.cancel()

    async def run(
        self, request: JsonObject, client: RequestContext, channel: RequestChannel, operation: Awaitable[bytes]
    ) -> bytes | None:
        """Set the callbacks of `client`, then await `operation`. Return None if it was cancelled."""
        call, session = ActiveCall(channel), channel.session
        scope = (client.principal.id, session.id if session else "")
        if channel.can_stream:
            if (token := progress_token_from_params(request.get("params"))) is not None:
                client.progress = partial(call.report_progress, token)
            if session and session.supports_forms:
                client.elicit = partial(call.elicit, self.router, scope)
        self.router.handlers[key := (*scope, "call", coerce_request_id(request["id"]))] = call.cancel
        self._calls.add(call)
        try:
            # A modern client cancels by disconnecting. A legacy one must send a notification.
            return await call.run(operation, cancel_on_disconnect=client.modern)
        finally:
            self._calls.discard(call)
            if self.router.handlers.get(key) == call.cancel:  # the client may have reused the id
                del self.router.handlers[key]

    async def route_message(self, message: Json, caller_id: str | None, session_id: str) -> bool | None:
        """Deliver a cancellation or an elicitation response; return whether it is valid, or None for any other."""
        match message:
            case {"method": "notifications/cancelled", "params": dict(params)} if get_request_id(message) is None:
                if (request_id := cancelled_request_id_from_params(params)) is not None:
                    await self.router.deliver((caller_id, session_id, "call", coerce_request_id(request_id)), None)
                    return True
            case {"id": str(question_id)} if "method" not in message:
                return await self.router.deliver(
                    (caller_id, session_id, "question", question_id), message.get("result")
                )
        return None

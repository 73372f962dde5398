"""The JSON-RPC layer that both transports share.

The SDK's client is not used: it buffers messages of any size, cannot report whether a failed request was sent, and
takes more CPU per call than the rest of a flow.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mcp_types import METHOD_NOT_FOUND

from flowops._utils.json import Json, JsonObject, parse_json
from flowops.connectors.reservation import create_size_error
from flowops.model.pin import PinnedTool
from flowops.steps.runtime import StepError, StepRun


class UpstreamRpcError(Exception):
    """The server responded with a JSON-RPC error."""

    def __init__(self, error: Json) -> None:
        fields = error if isinstance(error, dict) else {}
        code = f" (JSON-RPC error {fields['code']})" if "code" in fields else ""
        super().__init__(f"{fields.get('message', error)}{code}")


class RequestRejectedError(StepError):
    """The server rejected the request as unsupported."""


class SessionLostError(StepError):
    """The server no longer has this session, so it did not perform the request."""


@dataclass
class Peer:
    """The name, size limit and callbacks that a transport needs for its server."""

    name: str
    max_bytes: int
    redact: Callable[[str], str]
    on_notification: Callable[[str], None] = lambda _: None

    def to_error(self, reason: str, **details: Json) -> StepError:
        return StepError(f"the server `{self.name}` {reason}", **details)

    def create_limit_error(self) -> StepError:
        return create_size_error(f"the server `{self.name}`", self.max_bytes)

    def create_protocol_error(self, sent: bytes | bytearray) -> StepError:
        reason = "responded with something that is not JSON-RPC"
        return self.to_error(
            reason, delivery="unknown", withheld=self.redact(sent.decode(errors="backslashreplace"))[:2000]
        )

    def handle_message(self, message: JsonObject) -> JsonObject | None:
        """Handle a notification or request from the server, and return the reply, if any."""
        if "id" not in message:
            self.on_notification(message["method"])
            return None
        if message["method"] == "ping":
            return {"jsonrpc": "2.0", "id": message["id"], "result": {}}
        error = {"code": METHOD_NOT_FOUND, "message": "flowops offers upstream servers no client features"}
        return {"jsonrpc": "2.0", "id": message["id"], "error": error}


class McpTransport(Protocol):
    """Carries JSON-RPC messages to one upstream server."""

    version: str | None  # of the protocol, once the session has chosen one
    tool_list_ttl: float  # how long a tool list is cached

    @property
    def is_open(self) -> bool: ...

    @property
    def is_ping_pending(self) -> bool:
        """Whether a request was cancelled and the server has sent nothing since."""

    async def wait_for_ping(self) -> bool:
        """Return whether the server replied to the ping before the timeout."""

    async def request(self, method: str, params: JsonObject, step: StepRun | None = None) -> JsonObject:
        """Return the result, or raise `UpstreamRpcError` or `StepError`. Cancellation is forwarded to the server."""

    async def notify(self, method: str) -> None: ...

    async def listen(self, on_open: Callable[[], None]) -> None:
        """Read the separate notification stream of a legacy server, if the transport has one."""

    def set_tools(self, tools: Mapping[str, PinnedTool]) -> None:
        """Receive each new tool list."""

    async def aclose(self) -> None: ...


def parse_message(content: bytes | bytearray) -> JsonObject | None:
    """Parse a JSON-RPC message; return None if `content` is not one."""
    try:
        message = parse_json(content.decode())
    except ValueError:
        return None
    # Without the `jsonrpc` key, a JSON log line could be mistaken for a response.
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return None
    return message if "method" in message or "error" in message or "result" in message else None


def unwrap_result(response: JsonObject, peer: Peer) -> JsonObject:
    if response.get("error") is not None:
        raise UpstreamRpcError(response["error"])
    result = response.get("result")
    if not isinstance(result, dict):
        raise peer.to_error("returned a `result` that is not an object", delivery="unknown", withheld=result)
    return result


def build_cancellation(request_id: int) -> JsonObject:
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}

"""Handles `tools/call` and `prompts/get` for every transport and both protocol eras."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from mcp import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY, INVALID_PARAMS

from flowops._utils.json import Json, JsonObject, compute_digest
from flowops.engine.call_types import CallOptions, Checkpoint, ResumeRequest
from flowops.engine.checkpoint import is_replay_safe
from flowops.engine.engine import DEFAULT_OPTIONS
from flowops.engine.manager import EngineManager
from flowops.server import elicitation, request_state
from flowops.server.catalog_entries import ENTRY_TYPE_BY_METHOD, CatalogEntry, to_entry
from flowops.server.jsonrpc import Progress
from flowops.server.principal import Principal
from flowops.server.telemetry.telemetry import Telemetry
from flowops.steps.runtime import Answer, Question

_PAUSING_OPTIONS = CallOptions(pauses=True)
_OTHER_ISSUER = (
    "was issued by another replica or before a restart, so it may have been used, and a write that remains is not "
    "`idempotent`. Nothing was run: send it to the replica that issued it, or call the tool again"
)


@dataclass(slots=True)
class RequestContext:
    """The principal, protocol era and callbacks of one request."""

    principal: Principal
    modern: bool
    progress: Progress | None = None
    elicit: Callable[[JsonObject], Awaitable[Json]] | None = None  # legacy clients that can show a form
    trace: Mapping[str, str] | None = None  # W3C trace context from the transport's headers
    missing_scopes: list[str] | None = None  # set when the call is rejected for lack of scopes


def is_call(message: Json) -> bool:
    """Return whether `message` could start a run. The SDK may still reject it."""
    match message:
        case {"id": int() | str(), "method": str(method), "params": {"name": str()}}:
            return method in ENTRY_TYPE_BY_METHOD
    return False


class CallHandler:
    """Authorizes a call, resumes or pauses its run, and builds its MCP result."""

    def __init__(
        self, manager: EngineManager, telemetry: Telemetry, store: request_state.ConsumedStateStore, own_key: str
    ) -> None:
        self._manager = manager
        self._telemetry = telemetry
        self._state_store = store
        self._own_key = own_key
        self._issuer = compute_digest(["issuer", own_key])  # shared by workers, and new after a restart
        self._questions: set[asyncio.Future[Json]] = set()
        self._accepts_questions = True

    def stop_elicitation(self) -> None:
        """Decline all open and future questions, since a stopping server cannot wait for users."""
        self._accepts_questions = False
        for question in self._questions:
            question.cancel()

    async def run(self, method: str, params: Mapping[str, Json], client: RequestContext) -> JsonObject:
        """Return the MCP result of the call. The SDK has already validated the shape of `params`."""
        entry = self._find_entry(ENTRY_TYPE_BY_METHOD[method], params["name"], client)
        key, meta, arguments = entry.definition.key, params.get("_meta"), params.get("arguments") or {}
        if client.trace and "traceparent" not in (meta or ()):
            meta = client.trace
        resume = None
        if client.modern and (token := params.get("requestState")) is not None:
            run = request_state.unseal(
                self._get_state_key(), request_state.hash_call(client.principal.id, *key, arguments), token
            )
            if run.issuer != self._issuer and not is_replay_safe(self._manager.bundle, key, run.state):
                raise request_state.build_state_error(_OTHER_ISSUER)
            response = (params.get("inputResponses") or {}).get(run.question.step)
            if response is None:
                return _build_input_required(run.question, token)
            self._state_store.claim(run)
            resume = ResumeRequest(run.state, elicitation.parse_answer(response))
        pauses = client.modern and elicitation.supports_forms(params["_meta"][CLIENT_CAPABILITIES_META_KEY])
        options = _PAUSING_OPTIONS if pauses else DEFAULT_OPTIONS
        if client.elicit or client.progress:
            options = CallOptions(self._wrap_elicit(client.elicit) if client.elicit else None, pauses, client.progress)
        outcome = await self._manager.call(key, arguments, options, resume, client.principal.id, meta)
        if resume and outcome.code == "LIMIT" and not outcome.steps:
            self._state_store.release(run)  # no step started, so the client may resend the answer
        if outcome.paused:
            return self._pause(outcome.paused, request_state.hash_call(client.principal.id, *key, arguments))
        return entry.build_result(outcome)

    def _find_entry(self, entry_type: type[CatalogEntry], name: str, client: RequestContext) -> CatalogEntry:
        tool, principal = self._manager.bundle.callable.get(name), client.principal
        if tool is not None and (entry := to_entry(tool, entry_type)):
            if principal.may_use(tool):
                return entry
            if principal.id is not None:
                self._telemetry.record_rejection(self._manager.bundle.names[tool.key], principal.id, "MISSING_SCOPE")
                client.missing_scopes = tool.scopes
                raise MCPError(INVALID_PARAMS, f"`{name}` needs a token with the scopes: {' '.join(tool.scopes)}")
        self._telemetry.record_rejection("", principal.id, "UNKNOWN_TOOL")  # a client's string must not become a label
        raise MCPError(INVALID_PARAMS, f"Unknown {entry_type.tag}: {name[:128]}")

    def _get_state_key(self) -> str:
        auth = self._manager.bundle.settings.auth
        name, secrets = auth.state_key if auth else None, self._manager.environment.secrets
        return str(secrets[name]) if name and name in secrets else self._own_key

    def _pause(self, pause: Checkpoint, call: str) -> JsonObject:
        token = request_state.seal(self._get_state_key(), call, pause.question, pause.state, self._issuer)
        return _build_input_required(pause.question, token)

    def _wrap_elicit(self, elicit: Callable[[JsonObject], Awaitable[Json]]) -> Callable[[Question], Awaitable[Answer]]:
        async def elicit_answer(question: Question) -> Answer:
            if not self._accepts_questions:
                return Answer(False)
            task = asyncio.ensure_future(elicit(elicitation.build_request_params(question)))
            self._questions.add(task)
            try:
                await asyncio.wait([task])
            finally:
                self._questions.discard(task)
                if task.cancel():
                    await asyncio.wait([task], timeout=1)  # so its cancellation notice precedes the call's result
            return elicitation.parse_answer(None if task.cancelled() or task.exception() else task.result())

        return elicit_answer


def _build_input_required(question: Question, token: str) -> JsonObject:
    request = {"method": elicitation.METHOD, "params": elicitation.build_request_params(question)}
    return {"resultType": "input_required", "inputRequests": {question.step: request}, "requestState": token}

"""Runs that the canvas starts, on the server's engine, reported as a stream of events."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from flowops._utils.json import JsonObject
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import CallOptions, StepRecord
from flowops.engine.manager import EngineManager
from flowops.model.base import Model, doc
from flowops.steps.runtime import Answer, Question
from flowops.ui.errors import ApiError
from flowops.ui.project import CanvasProject
from flowops.views.resources import build_tool_meta, read_resource

_MAX_OUTPUT_LENGTH = 20_000
_MAX_VIEWS = 32
_INDENTED_ENCODER = json.JSONEncoder(indent=2, ensure_ascii=False)


class RunRequest(Model):
    """The body of a request to start a run."""

    flow: str | None = doc("The id of the flow to run, with `trigger`.", None)
    trigger: str = doc("The trigger's name.", "")
    tool: str = doc("In place of `flow`: the tool that a view calls.", "")
    arguments: dict[str, Any] = doc("The arguments.")
    may_write: bool = doc("Whether the user has confirmed its writes.", False)


class AnswerRequest(Model):
    """The body of a request that answers a question."""

    question: str = doc("The question's id.")
    accepted: bool = doc("Whether the user accepted.")
    content: dict[str, Any] = doc("The form's values.", dict)


class RunManager:
    """Starts, answers and cancels the canvas's runs."""

    def __init__(self, project: CanvasProject) -> None:
        self.views: dict[str, str] = {}  # HTML, by an unguessable id, since an iframe sends no token
        self._project = project
        self._manager: EngineManager | None = None
        self._questions: dict[str, asyncio.Future[Answer]] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def start(self, request: RunRequest) -> AsyncIterator[JsonObject]:
        """Validate `request`, and return the run's events. Closing the iterator cancels the run."""
        bundle = await self._project.run_exclusive(lambda state: self._project.build_runnable(state, request.flow))
        key = _resolve_trigger(bundle, request)
        writes = [step.id for stage in bundle.get_plan(key).stages for step in stage if step.writes]
        if writes and not request.may_write:
            steps = ", ".join(f"`{step}`" for step in writes)
            name = bundle.names.get(key, key.trigger)
            raise ApiError("writes", f"`{name}` writes, in {steps}. Running it makes real changes.")
        return self._stream_events(bundle, key, request.arguments)

    def submit_answer(self, request: AnswerRequest) -> None:
        future = self._questions.pop(request.question, None)
        if future is None or future.done():
            raise ApiError("missing", "This question is no longer open.")
        future.set_result(Answer(request.accepted, request.content))

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def aclose(self) -> None:
        """Wait for started writes, and close the connections."""
        if self._manager:
            await self._manager.aclose()

    async def _stream_events(self, bundle: Bundle, key: TriggerKey, arguments: JsonObject) -> AsyncIterator[JsonObject]:
        events: asyncio.Queue[JsonObject | None] = asyncio.Queue()
        task = asyncio.create_task(self._call_trigger(bundle, key, arguments, events.put_nowait))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
        finally:
            task.cancel()

    def _load_bundle(self, bundle: Bundle) -> EngineManager:
        if self._manager is None:
            self._manager = EngineManager(bundle, self._project.root)
        elif self._manager.bundle is not bundle:
            self._manager.swap(self._manager.prepare(bundle))
        return self._manager

    async def _call_trigger(
        self, bundle: Bundle, key: TriggerKey, arguments: JsonObject, emit: Callable[[JsonObject], None]
    ) -> None:
        # No await until the call, so that it runs on the same bundle whose writes the user confirmed.
        manager, started = self._load_bundle(bundle), time.perf_counter()
        redact = manager.environment.redactor.redact

        def on_step(record: StepRecord) -> None:
            output = _format_output(redact(record.output)) if record.status == "done" else None
            fields = {"path": record.path, "status": record.status, "duration_ms": record.duration * 1000}
            emit({"event": "step", **fields, "output": output, "error": record.error})

        async def ask(question: Question) -> Answer:
            question_id = secrets.token_urlsafe()
            answer = self._questions[question_id] = asyncio.Future[Answer]()
            fields = {"step": question.step, "message": redact(question.message), "schema": question.schema}
            emit({"event": "question", "id": question_id, **fields})
            try:
                return await answer
            finally:
                self._questions.pop(question_id, None)

        outcome = await manager.call(key, arguments, CallOptions(ask=ask, on_step=on_step, trace=True))
        duration_ms, view = (time.perf_counter() - started) * 1000, self._add_view(bundle, key)
        emit({"event": "result", "result": outcome.result, "duration_ms": duration_ms, "view": view})

    def _add_view(self, bundle: Bundle, key: TriggerKey) -> str | None:
        tool = bundle.tools.get(bundle.names.get(key, ""))
        meta = tool and build_tool_meta(bundle, tool)
        if not tool or not meta or not (resource := read_resource(bundle, [tool], meta["ui"]["resourceUri"])):
            return None
        view_id = secrets.token_urlsafe()
        self.views[view_id] = resource["text"]
        if len(self.views) > _MAX_VIEWS:
            del self.views[next(iter(self.views))]
        return f"/views/{view_id}"


def _resolve_trigger(bundle: Bundle, request: RunRequest) -> TriggerKey:
    if request.flow is None:
        if request.tool not in bundle.callable:
            raise ApiError("missing", f"There is no tool `{request.tool}`.")
        return bundle.callable[request.tool].key
    if request.flow not in bundle.flows or request.trigger not in bundle.flows[request.flow].plans:
        raise ApiError("missing", f"There is no {TriggerKey(request.flow, request.trigger)}.")
    return TriggerKey(request.flow, request.trigger)


def _format_output(output: Any) -> str:
    """Serialize `output` only up to `_MAX_OUTPUT_LENGTH` characters."""
    text = ""
    for piece in [output] if isinstance(output, str) else _INDENTED_ENCODER.iterencode(output):
        text += piece
        if len(text) > _MAX_OUTPUT_LENGTH:
            return f"{text[:_MAX_OUTPUT_LENGTH]}\n… and more"
    return text

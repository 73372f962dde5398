"""A runtime that serves requests and `ask` steps from a test's mocks, without waiting."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from flowops._utils.json import Json, JsonObject
from flowops.engine.arguments import ArgumentValidator
from flowops.model.pin import Pin
from flowops.steps.flow_file import Step
from flowops.steps.kind import MockError
from flowops.steps.runtime import Answer, Delivery, Question, StepError, StepRequest, StepRun

RUN_ID = "00000000-0000-4000-8000-000000000000"
DECLINE = {"decline": True}
TIMEOUT = {"timeout": True}
_DELIVERIES: dict[Json, Delivery] = {False: "unsent", True: "unknown", "done": "done", "failed": "answered"}


class UnmockedError(MockError):
    """A request has no mock. The engine propagates it, so `on_error` and `retry` cannot hide it."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path


def check_mock(step: Step, mock: Json, pins: Mapping[str, Pin]) -> None:
    """Raise `MockError` if the real upstream or user could not give this response."""
    if mock == TIMEOUT:
        return
    if (form := step.kind.form(step.spec)) is not None:
        _check_answer(form, mock)
    elif not _is_failure(mock):
        assert step.kind.mock is not None
        step.kind.mock(step.spec, mock, pins)
    elif not _is_valid_failure(**mock):
        raise MockError(
            "a connection failure is `{error: TEXT}`, with `sent: true` if the request was sent, "
            "or `sent: done` or `sent: failed` if its outcome is known"
        )


def to_failure_mock(error: StepError) -> JsonObject:
    if error.code == "TIMEOUT":
        return TIMEOUT
    sent = next(sent for sent, delivery in _DELIVERIES.items() if delivery == error.delivery)
    return {"error": error.message} | {
        key: value for key, value in (("sent", sent), ("details", error.details)) if value
    }


def _is_failure(mock: Json) -> bool:
    return isinstance(mock, dict) and mock.keys() - {"sent", "details"} == {"error"}


def _is_valid_failure(error: Json, sent: Json = False, details: Json = None) -> bool:
    return isinstance(error, str) and sent in list(_DELIVERIES) and isinstance(details, dict | None)


def _to_answer(mock: Json, schema: JsonObject) -> Answer:
    if mock == DECLINE:
        return Answer(False)
    confirms = mock is True or (not schema["properties"] and mock in ({"accept": True}, {"decline": False}))
    return Answer(True, {} if confirms else mock)


def _check_answer(schema: JsonObject, mock: Json) -> None:
    answer = _to_answer(mock, schema)
    try:
        if answer.accepted:
            ArgumentValidator(schema).validate(answer.content)
    except StepError as error:
        expected = "the form's answers" if schema["properties"] else "`{accept: true}`"
        raise MockError(f"give {expected} or `{{decline: true}}`: {error.message}") from error


class MockRuntime:
    """Responds from `mocks` and records each request by step path."""

    def __init__(self, mocks: JsonObject, now: datetime) -> None:
        self.requests: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self.unmocked: list[UnmockedError] = []
        self._mocks = mocks
        self._now = now

    async def send(self, request: StepRequest, step: StepRun) -> Json:
        mock = self._consume_mock(step.path, request.to_json())
        if _is_failure(mock):
            delivery = _DELIVERIES[mock.get("sent", False)]
            is_transient = delivery in ("unsent", "unknown")
            raise StepError(mock["error"], delivery=delivery, transient=is_transient, details=mock.get("details"))
        return step.mock_response(mock)

    async def ask(self, question: Question) -> Answer:
        return _to_answer(self._consume_mock(question.step, {"message": question.message}), question.schema)

    async def sleep(self, seconds: float) -> None:
        pass

    def get_time(self) -> datetime:
        return self._now

    def get_timestamp(self) -> float:
        return self._now.timestamp()

    def generate_jitter(self) -> float:
        return 1.0

    def generate_run_id(self) -> str:
        return RUN_ID

    def _consume_mock(self, path: str, request: JsonObject) -> Json:
        self.requests[path].append(request)
        try:
            mock = self._find_mock(path, request)
        except UnmockedError as error:
            # Recorded here too, since the engine reports only the first of several failures.
            self.unmocked.append(error)
            raise
        if mock == TIMEOUT:
            raise TimeoutError
        return mock

    def _find_mock(self, path: str, request: JsonObject) -> Json:
        if path not in self._mocks:
            raise UnmockedError(path, f"`{path}` sends a request but has no mock")
        mock, count = self._mocks[path], len(self.requests[path])
        if not isinstance(mock, list):
            return mock
        if count > len(mock):
            raise UnmockedError(path, f"`{path}` sent request {count}, but its mock has only {len(mock)}")
        return mock[count - 1]

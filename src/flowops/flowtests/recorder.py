"""Recording the requests and responses of a real run as mocks."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from flowops._utils.json import Json, JsonObject
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import CallOptions, CallOutcome
from flowops.engine.engine import Engine
from flowops.engine.live_runtime import LiveRuntime
from flowops.engine.manager import EngineManager
from flowops.flowtests.mocks import DECLINE, TIMEOUT, to_failure_mock
from flowops.steps.runtime import Answer, Question, StepError, StepRequest, StepRun


@dataclass
class RecordedExchange:
    """A request with its response as a mock."""

    request: JsonObject
    mock: Json


class RunRecorder(LiveRuntime):
    """The live `Runtime`, recording each exchange. It runs one call."""

    def __init__(self, host: EngineManager) -> None:
        self.exchanges: defaultdict[str, list[RecordedExchange]] = defaultdict(list)
        self.writing_steps: set[str] = set()
        self.environment = host.environment
        super().__init__(host.environment, host.connectors)
        self._now = super().get_time().replace(microsecond=0)
        self._run_id = super().generate_run_id()

    async def call(self, key: TriggerKey, arguments: Json, caller: CallOptions) -> CallOutcome:
        """Run the trigger `key`. `caller` must have an `ask` callback."""
        return await Engine(self.environment, self).call(key, arguments, self._wrap_ask(caller))

    async def send(self, request: StepRequest, step: StepRun) -> Json:
        exchange = self._record_request(step.path, request.to_json())
        if step.writes:
            self.writing_steps.add(step.path)
        try:
            exchange.mock = await super().send(request, step)
        except StepError as error:
            exchange.mock = to_failure_mock(error)
            raise
        return exchange.mock

    def _wrap_ask(self, caller: CallOptions) -> CallOptions:
        async def ask(question: Question) -> Answer:
            assert caller.ask is not None
            exchange = self._record_request(question.step, {"message": question.message})
            answer = await caller.ask(question)
            accepted = (answer.content or {}) if question.schema["properties"] else {"accept": True}
            exchange.mock = accepted if answer.accepted else DECLINE
            return answer

        return replace(caller, ask=ask)

    def get_time(self) -> datetime:
        return self._now

    def generate_run_id(self) -> str:
        return self._run_id

    def _record_request(self, path: str, request: JsonObject) -> RecordedExchange:
        """Record `request`. Its mock stays a timeout if the request is cancelled."""
        self.exchanges[path].append(RecordedExchange(request, TIMEOUT))
        return self.exchanges[path][-1]

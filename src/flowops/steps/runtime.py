"""The interfaces that a running step uses. The engine implements them; flow tests replace the `Runtime`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from flowops._utils.json import Json, JsonObject
from flowops.expr.evaluate import EvalContext
from flowops.model.pin import Pin
lazy from flowops.steps.settings_file import Settings

type ErrorCode = Literal["INVALID_ARGUMENTS", "EXECUTION_ERROR", "TIMEOUT", "DECLINED", "LIMIT"]
# "answered": the upstream rejected the request. "done": it accepted it, but the step cannot use the response.
type Delivery = Literal["unsent", "answered", "done", "unknown"]


class StepError(Exception):
    """A step failed. The caller sees `message`, so external data goes in `withheld`."""

    def __init__(
        self,
        message: str,
        *,
        code: ErrorCode = "EXECUTION_ERROR",
        delivery: Delivery = "unsent",
        transient: bool = False,
        retry_after: float | None = None,
        withheld: Json = None,
        details: JsonObject | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code: ErrorCode = code
        self.delivery: Delivery = delivery  # "unsent" also for a 429: the request had no effect
        self.transient = transient  # a retry might succeed
        self.retry_after = retry_after
        self.withheld = withheld
        self.details = details or {}  # added to its entry in `errors.ID`: a status, an exit code


class UnsentNote(str):
    """A connector's note on a CancelledError: the step's request had not been sent yet."""


class StepRequest(Protocol):
    """A request that leaves the process. Each kind defines its own."""

    @property
    def channel(self) -> str:
        """The name of the step kind whose connector sends it."""

    def to_json(self) -> JsonObject:
        """Return the request in the form that a flow test's `calls` matches."""


class Runtime(Protocol):
    """The engine's access to I/O, the time of day and randomness."""

    async def send(self, request: StepRequest, step: StepRun) -> Json:
        """Return the raw response, in the shape of a flow test's mock. Raise StepError if there is none."""

    async def sleep(self, seconds: float) -> None: ...

    def get_time(self) -> datetime:
        """Return the time for `now`."""

    def get_timestamp(self) -> float:
        """Return the seconds since the epoch, for step records and the expiry of questions."""

    def generate_jitter(self) -> float:
        """Return the factor, near 1, by which a retry's backoff varies."""

    def generate_run_id(self) -> str: ...


@dataclass(frozen=True)
class Question:
    """An `ask` step's rendered message and form."""

    step: str
    message: str
    schema: JsonObject  # the form; it has no properties for a plain confirmation
    timeout: float


class Answer(NamedTuple):
    """The user's decision, and the form's values."""

    accepted: bool
    content: JsonObject | None = None


class StepRun(Protocol):
    """One attempt of one step."""

    @property
    def path(self) -> str:
        """The step's id; inside a called flow, `caller.id`."""

    @property
    def context(self) -> EvalContext: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def pins(self) -> Mapping[str, Pin]: ...

    @property
    def writes(self) -> bool: ...

    def read_file(self, path: str) -> str:
        """Return the content of the template file at `path`."""

    async def send(self, request: StepRequest) -> Json: ...

    async def reserve_memory(self, byte_count: int) -> None:
        """Wait until the process can hold `byte_count` more bytes of a response. Call it only within `send`."""

    def mock_response(self, mock: Json) -> Json:
        """Convert a flow test's `mock` to a raw response of the step's kind."""

    async def call_flow(self, flow: str, trigger: str | None, arguments: JsonObject) -> JsonObject: ...

    def elicit(self, message: str, schema: JsonObject) -> JsonObject:
        """Return the user's answers. Until they are known, pause the run; the step then restarts."""

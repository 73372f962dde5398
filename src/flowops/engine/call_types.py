"""The inputs and outputs of a call."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.steps.runtime import Answer, ErrorCode, Question

type JournalKey = tuple[str | int, ...]
type WriteOutcome = Literal["done", "failed", "unknown", "unsent"]


@dataclass(slots=True, eq=False)
class StepRecord:
    """The status, timing and result of one step. Its fields are stored in `requestState`."""

    path: str
    kind: str
    started_at: float  # seconds since the epoch
    shown: bool  # whether a failed run may show the output
    status: Literal["running", "done", "skipped", "failed", "cancelled"] = "running"
    duration: float = 0.0
    output: Json = None
    error: str | None = None
    errors: list[JsonObject] = field(default_factory=list)  # the failures that `on_error: continue` ignored


@dataclass(slots=True, eq=False)
class WriteRecord:
    """One attempt to send a write, and its outcome."""

    step: str
    index: int | None
    outcome: WriteOutcome = "unknown"
    address: str = ""  # the step's path with item and round indexes; the same for each retry

    def to_json(self) -> JsonObject:
        return {"step": self.step, **({} if self.index is None else {"index": self.index}), "outcome": self.outcome}


class JournalEntry(NamedTuple):
    """One result that a run recorded; see `engine/journal.py`. It is not redacted."""

    key: JournalKey
    value: Any


class RunCancelledError(asyncio.CancelledError):
    """The cancellation of a call, with the writes that its run sent."""

    def __init__(self, writes: Sequence[WriteRecord]) -> None:
        self.writes = writes


@dataclass(frozen=True, slots=True)
class CallOptions:
    """The callbacks and flags of one call."""

    ask: Callable[[Question], Awaitable[Answer]] | None = None
    pauses: bool = False  # a question ends the call, and a new call brings the answer
    progress: Callable[[int, int, str], Awaitable[None]] | None = None
    on_step: Callable[[StepRecord], None] | None = None  # gets a copy, with a redacted output if `trace` is set
    trace: bool = False  # the caller is the author, so only secrets are withheld
    on_entry: Callable[[JournalEntry], None] | None = None  # called before the run acts on the entry
    replay: Sequence[JournalEntry] = ()  # of an earlier run of this call, which this one continues


class Checkpoint(NamedTuple):
    """A run's open question and serialized state."""

    question: Question
    state: JsonObject  # not redacted: encrypt it before it leaves the server


class ResumeRequest(NamedTuple):
    """A paused run's state, with the answer to its question."""

    state: JsonObject
    answer: Answer


@dataclass(slots=True, repr=False)  # `asyncio.run` takes the repr of what it returns, which may be megabytes
class CallOutcome:
    """The result of a call, with what observers need to know of its run."""

    result: JsonObject  # a CallToolResult
    code: ErrorCode | None = None
    paused: Checkpoint | None = None
    steps: Sequence[StepRecord] = ()  # not redacted
    writes: Sequence[WriteRecord] = ()  # empty after a success in which no attempt's outcome was unknown
    has_unknown_write: bool = False  # a successful result warns of one

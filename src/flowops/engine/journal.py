"""The record of a run's progress, written as the run goes. A run that starts with entries replays them.

A key lists step ids from the outermost flow inward. A loop adds the index of its item or round, and `retry` the number
of its attempt: `("orders", 2, 1, "pay")` is the step `pay` in the first attempt of item 2 of `orders`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.engine.call_types import JournalEntry, JournalKey, StepRecord, WriteRecord

# The last part of the keys that are not steps, items or attempts. No step id starts with `$`.
WRITE, ANSWER, RUN_ID, NOW = "$write", "$answer", "$id", "$now"


class WriteEntry(NamedTuple):
    """A write, recorded as `unknown` before it is sent, and again with its outcome."""

    write: WriteRecord
    item: Json = None
    result: Json = None
    error: JsonObject | None = None  # the arguments of its StepError


class FailureEntry(NamedTuple):
    """An item that `on_error: continue` passed over, or an attempt that is retried."""

    error: JsonObject


class Journal:
    """The entries below `key`. Unfinished work has a journal of its own, which its result then replaces."""

    __slots__ = ("_on_entry", "entries", "key", "writes")

    def __init__(self, on_entry: Callable[[JournalEntry], None] | None, key: JournalKey = ()) -> None:
        self.key = key
        self.entries: dict[str | int, Any] = {}
        self.writes: dict[JournalKey, WriteRecord] = {}  # sent at any depth; they outlive their entries
        self._on_entry = on_entry

    def open(self, name: str | int) -> Journal:
        """Return the journal of the unfinished step, item, round or attempt `name`."""
        journal: Journal | None = self.entries.get(name)
        if journal is None:
            journal = self.entries[name] = Journal(self._on_entry, (*self.key, name))
        return journal

    def has_result(self, name: str | int) -> bool:
        return name in self.entries and type(self.entries[name]) is not Journal

    def record(self, name: str | int, value: Any) -> None:
        """Record the result of `name`, which drops the entries below it."""
        if self._on_entry:
            self._on_entry(JournalEntry((*self.key, name), value))
        self.entries[name] = value

    def append(self, key: JournalKey, value: Any) -> None:
        """Record `value` at any depth. Call it on the run's outermost journal."""
        if self._on_entry:
            self._on_entry(JournalEntry(key, value))
        self.load(key, value)

    def load(self, key: JournalKey, value: Any) -> None:
        """Add an entry without reporting it to `on_entry`."""
        if type(value) is WriteEntry:
            self.writes[key] = value.write
            if value.write.outcome == "unsent":
                del self.writes[key]
        name = key[len(self.key)]
        if len(key) == len(self.key) + 1:
            self.entries[name] = value
        elif not self.has_result(name):  # a write may outlive a step that timed out
            self.open(name).load(key, value)

    def iter_steps(self) -> Iterator[StepRecord]:
        """Yield the finished steps of every unfinished flow."""
        for value in self.entries.values():
            if type(value) is Journal:
                yield from value.iter_steps()
            elif type(value) is StepRecord:
                yield value

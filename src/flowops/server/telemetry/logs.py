"""JSON log lines on stderr. A thread writes them, so a reader that stalls cannot stall the server."""

import logging
import os
import select
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from queue import SimpleQueue

from pydantic_core import to_json

from flowops._utils.json import Json, JsonObject

_STDERR = 2
_MAX_QUEUED_BYTES = 16 * 2**20


def build_log_extra(event: str, **values: Json) -> JsonObject:
    """Build a logger's `extra` argument, which adds keys to the JSON line."""
    return {"fields": {"event": event, **values}}


class JsonLogHandler(logging.Handler):
    """Formats records as redacted JSON lines, and drops them when too many are queued."""

    def __init__(self) -> None:
        super().__init__()
        self.redact: Callable[[Json], Json] = lambda value: value
        self._queue: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        self._counter_lock = threading.Lock()
        self._writer: threading.Thread | None = None
        self._queued_bytes = 0
        self._dropped_lines = 0

    def emit(self, record: logging.LogRecord) -> None:
        head = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        try:
            body = {"logger": record.name, "message": record.getMessage(), **getattr(record, "fields", {})}
            if record.exc_info and record.exc_info[1]:
                body["exception"] = "".join(traceback.format_exception(record.exc_info[1]))
            line = to_json(head | escape_surrogates(self.redact(body)))
        except Exception:
            # Not `handleError`, which would print the record's arguments unredacted.
            body = {"logger": record.name, "message": f"the record at {record.module}:{record.lineno} cannot be shown"}
            line = to_json(head | body)
        self.write(line + b"\n")

    def write(self, batch: bytes) -> None:
        """Queue complete lines that are already redacted."""
        with self._counter_lock:
            if self._queued_bytes > _MAX_QUEUED_BYTES:
                self._dropped_lines += batch.count(b"\n")
                return
            self._queued_bytes += len(batch)
            if self._writer is None:
                self._writer = threading.Thread(target=self._write_queued, name="flowops-log", daemon=True)
                self._writer.start()
        self._queue.put(batch)

    def flush(self) -> None:
        """Wait up to 2 s for the queue to drain. `logging` also calls this at exit."""
        if self._writer is not None:
            self._queue.put(written := threading.Event())
            written.wait(2)

    def _write_queued(self) -> None:
        while True:
            batch = self._queue.get()
            if isinstance(batch, threading.Event):
                batch.set()
                continue
            with suppress(OSError):
                _write_whole_lines(batch)
            with self._counter_lock:
                self._queued_bytes -= len(batch)
                dropped, self._dropped_lines = self._dropped_lines, 0
            if dropped:
                logging.getLogger(__name__).warning("%d log lines were dropped: stderr was not being read", dropped)


def _write_whole_lines(batch: bytes) -> None:
    """Write at most `PIPE_BUF` bytes at a time, which is atomic, so that workers' lines do not interleave."""
    offset = 0
    while offset < len(batch):
        end = batch.rfind(b"\n", offset, offset + select.PIPE_BUF) + 1 or batch.index(b"\n", offset) + 1
        try:
            offset += os.write(_STDERR, batch[offset:end])
        except BlockingIOError:
            select.select([], [_STDERR], [])


def escape_surrogates(value: Json) -> Json:
    """Escape lone surrogates, as in a file name that is not UTF-8, which `to_json` rejects."""
    if isinstance(value, dict):
        return {key: escape_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escape_surrogates(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


LOG = JsonLogHandler()


def configure_logging() -> None:
    """Route every logger to `LOG`: flowops from INFO up, libraries from WARNING up."""
    logging.getLogger().handlers = [LOG]
    logging.getLogger().setLevel(logging.WARNING)
    logging.getLogger("flowops").setLevel(logging.INFO)
    logging.captureWarnings(True)

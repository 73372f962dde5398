"""A bounded parser of server-sent events. aiohttp has none, and that of httpx2 reads only its own responses."""

from codecs import BOM_UTF8


class EventTooLargeError(Exception):
    """An event exceeds `max_bytes`."""


class SseParser:
    """Parses events incrementally, and keeps the id and delay needed to resume the stream."""

    def __init__(self, max_bytes: int) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self._max_bytes = max_bytes
        self.start_stream()

    def start_stream(self) -> None:
        """Discard the previous stream's incomplete event, which the server sends again."""
        self._line = bytearray()
        self._data = bytearray()
        self._id = self.last_id
        self._is_message = True
        self._after_carriage_return = False

    @property
    def buffered_bytes(self) -> int:
        return len(self._line) + len(self._data)

    def feed(self, chunk: bytes) -> list[bytearray]:
        """Return the data of each message event that `chunk` completes."""
        if self._after_carriage_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        events = []
        for piece in chunk.splitlines(keepends=True):
            self._line += piece
            if self.buffered_bytes > self._max_bytes:
                raise EventTooLargeError
            if not piece.endswith((b"\n", b"\r")):
                break
            line, self._line = self._line.rstrip(b"\r\n"), bytearray()
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if not line:
                events += [self._data] if self._is_message and self._data.strip() else []
                self._data = bytearray()
                self.last_id, self._is_message = self._id, True
            elif field == b"event":
                self._is_message = bytes(value.strip()) in (b"", b"message")
            elif field == b"data":
                self._data += value + b"\n"
            elif field == b"id":
                self._id = value.decode(errors="replace").removeprefix(" ") or None
            elif field == b"retry" and value.strip().isdigit():
                self.retry_seconds = float(value) / 1000
        return events

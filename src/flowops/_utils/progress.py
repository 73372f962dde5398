"""A progress line for long operations. Nothing is written unless stderr is a terminal."""

import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

import click

_DELAY_SECONDS = 0.5  # shorter operations show no progress
_REDRAW_SECONDS = 0.1
_ERASE_REST = "\x1b[K"


class _ProgressLine:
    """Progress state, drawn by a thread so that the line also updates while the operation blocks."""

    def __init__(self, label: str | Callable[[], str]) -> None:
        self.label = label
        self.count: tuple[str, int, int] | None = None  # label, done, total
        self.pauses = 0
        self.lock = threading.Lock()
        self.ended = threading.Event()
        self._started = time.monotonic()
        self._is_drawn = False

    def draw_until_ended(self) -> None:
        self.ended.wait(_DELAY_SECONDS - _REDRAW_SECONDS)
        while not self.ended.wait(_REDRAW_SECONDS):
            with self.lock:
                if not self.pauses and not self.ended.is_set():
                    # A line that wraps could not be drawn over. A terminal of unknown size reports 0 columns.
                    max_width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                    # The cursor stays at column 0, so that a logged warning is written over the line, not after it.
                    click.echo(f"{self._format_text()[:max_width]}{_ERASE_REST}\r", nl=False, err=True)
                    self._is_drawn = True

    def erase(self) -> None:
        with self.lock:
            if self._is_drawn:
                click.echo(_ERASE_REST, nl=False, err=True)
                self._is_drawn = False

    def _format_text(self) -> str:
        if (count := self.count) is None:
            label = self.label if isinstance(self.label, str) else self.label()
            return f"{label}... {time.monotonic() - self._started:.0f} s"
        name, done, total = count
        bar = click.progressbar(length=total, label=name, width=24, show_pos=True, show_eta=False, hidden=True)
        bar.update(done)
        return bar.format_progress_line()


_line: _ProgressLine | None = None


@contextmanager
def show_progress(label: str | Callable[[], str]) -> Iterator[None]:
    """Show a progress line during the block, which may print only inside `pause`. Nested calls do nothing."""
    global _line
    if _line or not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield
        return
    _line = line = _ProgressLine(label)
    threading.Thread(target=line.draw_until_ended, daemon=True).start()
    try:
        yield
    finally:
        _line = None
        line.ended.set()
        line.erase()


@contextmanager
def pause() -> Iterator[None]:
    """Erase the line during the block, so that it can print or prompt."""
    if (line := _line) is None:
        yield
        return
    line.pauses += 1
    line.erase()
    try:
        yield
    finally:
        line.pauses -= 1


def track[T](items: Collection[T], label: str) -> Iterable[T]:
    """Iterate over `items`, advancing a progress bar if a line is shown."""
    return _iter_counted(_line, items, label) if _line else items


def _iter_counted[T](line: _ProgressLine, items: Collection[T], label: str) -> Iterator[T]:
    outer = line.count
    try:
        for done, item in enumerate(items):
            line.count = label, done, len(items)
            yield item
    finally:
        line.count = outer

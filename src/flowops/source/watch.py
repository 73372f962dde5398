"""Watching a project for possible changes. Only a comparison of content confirms a change."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from watchfiles import Change, awatch

from flowops.source.layout import FLOWS, LOCK, PINS, SETTINGS, is_hidden

RESCAN_SECONDS = 5.0
_TICK_MS = 200

logger = logging.getLogger(__name__)

type ListPaths = Callable[[], Iterable[str]]


class _WatchSet(NamedTuple):
    """Resolved paths to watch. Watches are not recursive, so an adjacent `node_modules` costs nothing."""

    root: str
    directories: frozenset[str]
    files_in_root: frozenset[str]

    def is_relevant(self, change: Change, path: str) -> bool:
        # A log file that grows in the root must not trigger a scan for each write.
        return change != Change.modified or os.path.dirname(path) != self.root or path in self.files_in_root


async def watch_project(
    root: Path, *, poll: float | None = None, extra: ListPaths = tuple, rescan_interval: float = RESCAN_SECONDS
) -> AsyncGenerator[None]:
    """Yield once watching has started, then after each change to settings, lock, flows, pins or the `extra` paths.

    Events can be lost (a full queue, a network filesystem), so also yield after `rescan_interval` idle seconds.
    With `poll`, use no events and yield at that interval.
    """
    has_warned = False
    while poll is None:
        try:
            async with aclosing(_watch_until_stale(root, extra, rescan_interval)) as events:
                async for _ in events:
                    yield
        except (OSError, RuntimeError, UnicodeError) as error:
            # A directory was just removed, the system's watch limit is reached, or a name is not UTF-8.
            if not has_warned and not isinstance(error, FileNotFoundError):
                has_warned = True
                logger.warning("cannot watch %s, so it is scanned every second: %s", root, error)
            yield
            await asyncio.sleep(1)
    while True:
        yield
        await asyncio.sleep(poll)


async def _watch_until_stale(root: Path, extra: ListPaths, rescan_interval: float) -> AsyncGenerator[None]:
    watched = await asyncio.to_thread(_build_watch_set, root, extra())
    batches = awatch(
        *watched.directories,
        watch_filter=None,
        recursive=False,
        step=15,
        debounce=300,
        rust_timeout=_TICK_MS,
        yield_on_timeout=True,
    )
    # The first batch, even an empty one, shows that the watches are active, so a later scan misses nothing.
    next_rescan = 0.0
    async with aclosing(batches):
        async for batch in batches:
            # A watch follows its directory's inode, and retargeting a symlink sends no event.
            is_stale = os.path.realpath(root) != watched.root or any(path in watched.directories for _, path in batch)
            if is_stale or time.monotonic() >= next_rescan or any(watched.is_relevant(*event) for event in batch):
                yield
                if is_stale or await asyncio.to_thread(_build_watch_set, root, extra()) != watched:
                    return
                next_rescan = time.monotonic() + rescan_interval


def _build_watch_set(root: Path, extra: Iterable[str]) -> _WatchSet:
    real_root = os.path.realpath(root)
    directories: set[str] = set()
    files = {os.path.join(real_root, path) for path in (SETTINGS, LOCK, *extra) if not path.startswith(f"{FLOWS}/")}
    pending = [os.path.join(real_root, FLOWS), os.path.join(real_root, PINS)]
    files.update(pending)
    while pending:
        directory = os.path.realpath(pending.pop())
        if directory in directories or not Path(directory).is_relative_to(real_root):
            continue
        with suppress(OSError), os.scandir(directory) as entries:
            directories.add(directory)
            for entry in entries:
                if entry.is_symlink():
                    files.add(entry.path)
                if entry.is_dir() and not is_hidden(entry.name):
                    pending.append(entry.path)
    files.update([os.path.realpath(path) for path in files if os.path.islink(path)])
    for directory in set(map(os.path.dirname, files)):
        # Watch its ancestors too, to see the creation of a directory that does not exist yet.
        directories.update(
            os.path.realpath(ancestor)
            for ancestor in (Path(directory), *Path(directory).parents)
            if ancestor.is_relative_to(real_root) and os.path.isdir(ancestor)
        )
    in_root = frozenset(path for path in files if os.path.dirname(path) == real_root)
    return _WatchSet(real_root, frozenset({real_root, *directories}), in_root)

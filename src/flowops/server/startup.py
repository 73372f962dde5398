"""Opening the bundle source and loading the first bundle. Only that source is imported: a file needs no linter."""

import gc
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from flowops._utils import progress
from flowops._utils.shutdown import list_termination_signals
from flowops.engine.environment import Environment
from flowops.errors import FlowopsError
from flowops.server.options import ServeOptions
from flowops.server.policy import find_violations
from flowops.server.reload.base import BundleSource, LoadedBundle
from flowops.server.reload.follower import SourceFollower
from flowops.source.layout import find_root
lazy from flowops.server.reload.directory_source import DirectorySource
lazy from flowops.server.reload.file_source import FileSource
lazy from flowops.server.reload.git_source import GitSource
lazy from flowops.server.temp_directory import create_temp_directory

GIT_POLL_SECONDS = 10.0
_GC_THRESHOLD = 10_000


@contextmanager
def start_up(options: ServeOptions) -> Iterator[tuple[SourceFollower, Path | None]]:
    """Yield the loaded source and the temporary directory, if one is needed. Raise BundleLoadError or FlowopsError."""
    with ExitStack() as stack:
        # Until the event loop handles them. The default action would leave git running, and its files on disk.
        for number in list_termination_signals():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: sys.exit(0)))
        needs_directory = options.git is not None or options.workers > 1
        directory = stack.enter_context(create_temp_directory()) if needs_directory else None
        source = stack.enter_context(closing(open_source(options, directory)))
        loaded = _load_in_thread(source)
        configure_gc()
        if violations := find_violations(options, Environment(loaded.bundle, loaded.root), had_auth=False):
            raise FlowopsError("\n       ".join(violations))
        yield SourceFollower(options, source, loaded), directory


def open_source(options: ServeOptions, temp_directory: Path | None) -> BundleSource:
    """Create the source that `options` name. A git source needs `temp_directory`."""
    poll = options.poll
    if poll is not None and not poll > 0:  # also rejects NaN
        raise FlowopsError("--poll takes a number of seconds above 0")
    if options.git is not None:
        if options.bundle is not None:
            raise FlowopsError("--git and --bundle are two sources; give one")
        assert temp_directory
        ref, prefix = options.ref or "HEAD", options.git_directory or ""
        return GitSource(options.git, ref, prefix, poll or GIT_POLL_SECONDS, temp_directory)
    if options.ref is not None or options.git_directory is not None:
        raise FlowopsError(f"{'--git-folder' if options.ref is None else '--ref'} goes with --git")
    if options.bundle is not None:
        return FileSource(options.bundle.absolute(), options.root or Path.cwd(), poll=poll)
    return DirectorySource(options.root or find_root(), locked=options.locked, watch=options.follows_source, poll=poll)


def configure_gc() -> None:
    """Freeze what startup allocated, which stays alive. Reference counting frees nearly all that a call allocates."""
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    gc.enable()


def _load_in_thread(source: BundleSource) -> LoadedBundle:
    """Load off the main thread, where a signal could arrive between starting git and registering its cleanup."""
    with progress.show_progress("Loading the flows"), ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(source.load).result()
        except SystemExit, KeyboardInterrupt:
            source.stop_event.set()
            raise

"""The server's directory under `$TMPDIR`. Its users hold a shared lock on it, so an unlocked one is abandoned."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowops.errors import FlowopsError

_PREFIX = "flowops-serve-"


@contextmanager
def create_temp_directory() -> Iterator[Path]:
    """Create and lock a directory, after removing those that killed servers have left."""
    try:
        remove_abandoned_directories(Path(tempfile.gettempdir()))
        directory = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    except OSError as error:
        raise FlowopsError(f"cannot create a temporary directory: {error.strerror}. Check $TMPDIR") from error
    with directory as name, lock_directory(path := Path(name).resolve()):
        yield path


@contextmanager
def lock_directory(directory: Path, operation: int = fcntl.LOCK_SH) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


def remove_abandoned_directories(parent: Path) -> None:
    for directory in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
            # An empty directory may be new, and not yet locked by its creator.
            if directory.stat().st_uid == os.getuid() and any(directory.iterdir()):
                shutil.rmtree(directory)

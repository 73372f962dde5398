"""Write several files as one transaction."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from flowops.errors import FlowopsError
from flowops.source.atomic import write_in_project


@contextmanager
def write_transaction(root: Path, files: Mapping[str, bytes]) -> Iterator[None]:
    """Write `files`; restore the previous state if a write or the `with` body raises."""
    created: list[Path] = []
    replaced: dict[str, bytes] = {}
    try:
        for name, content in files.items():
            try:
                _write_file(root, name, content, created, replaced)
            except OSError as error:
                raise FlowopsError(f"cannot write {name}: {error.strerror}. Nothing was written.") from error
        yield
    except BaseException:
        for name, content in replaced.items():
            with suppress(FlowopsError):
                write_in_project(root, name, content, was_read=True)
        for path in reversed(created):
            with suppress(OSError):
                (os.rmdir if path.is_dir() else os.unlink)(path)
        raise


def _write_file(root: Path, name: str, content: bytes, created: list[Path], replaced: dict[str, bytes]) -> None:
    path = root / name
    if path.exists():
        replaced[name] = path.read_bytes()
        write_in_project(root, name, content, was_read=True)
        return
    if not path.parent.exists():
        for directory in (directory for directory in reversed(path.parents) if not directory.exists()):
            directory.mkdir()
            created.append(directory)
    # A new file has no content to lose, so it skips the atomic write and its fsync.
    with path.open("xb") as file:
        created.append(path)
        file.write(content)

"""Atomic file writes: a reader, even after a crash, sees either the old content or the new."""

import os
import secrets
import shutil
from pathlib import Path

from flowops.errors import FlowopsError
from flowops.source.tree import UnreadableError, check_link_target


def write_in_project(root: Path, path: str, content: bytes, *, was_read: bool = False) -> bool:
    """Write atomically to a path that a pull request could redirect: reject symlinks, unless the file `was_read`."""
    real_root = os.path.realpath(root)
    target = Path(os.path.relpath(os.path.realpath(root / path), real_root)).as_posix()
    if target != path:
        if not was_read:
            raise FlowopsError(f"cannot write {path}: a link leads from there to {target}. Remove the link.")
        try:
            check_link_target(path, target)
        except UnreadableError as error:
            raise FlowopsError(f"cannot write {path}: {error}") from error
    return write_atomically(root / path, content)


def write_atomically(path: Path, content: bytes) -> bool:
    """Write to a path that the user gave, following symlinks. Return whether the file changed."""
    target = Path(os.path.realpath(path))
    temp_path = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise FlowopsError(f"cannot write {path}: it is not a regular file")
        if target.exists() and target.read_bytes() == content:
            return False  # no write, so watchers see no event
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temp_path.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temp_path)
            temp_path.replace(target)
        finally:
            temp_path.unlink(missing_ok=True)
    except OSError as error:
        raise FlowopsError(f"cannot write {path}: {error.strerror}") from error
    return True

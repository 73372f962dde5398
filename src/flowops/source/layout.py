"""The paths of a project's files, and discovery of the project root."""

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from flowops.errors import FlowopsError

SETTINGS = "flowops.yaml"
MISNAMED_SETTINGS = "flowops.yml"
FLOWS = "flows"
LOCK = "flowops.lock"
SCHEMAS = "schemas"
PINS = "schemas/servers"
BUNDLE = ".flowops/bundle.json"

YAML_SUFFIXES = (".yaml", ".yml")
TEST_SUFFIXES = (".test.yaml", ".test.yml")
_MERGE_TOOL_COPY = re.compile(r"_(?:BACKUP|BASE|LOCAL|REMOTE)_[0-9]+\.")


def is_test(path: str) -> bool:
    return path.lower().endswith(TEST_SUFFIXES)


def is_flow(path: str) -> bool:
    return path.startswith(f"{FLOWS}/") and path.lower().endswith(YAML_SUFFIXES) and not is_test(path)


def is_hidden(name: str) -> bool:
    """Return whether `name` is a dot file, or an editor's or merge tool's backup that keeps the extension."""
    return name.startswith((".", "#", "~")) or _MERGE_TOOL_COPY.search(name) is not None


def is_selected(file: str, paths: Collection[Path]) -> bool:
    """Return whether `file` is at or under one of `paths`. Empty `paths` select every file."""
    return not paths or any(each in paths for each in (Path(file), *Path(file).parents))


def to_flow_id(path: str) -> str:
    # macOS may store an accent as two code points; the lock must not depend on that.
    return unicodedata.normalize("NFC", path.removeprefix(f"{FLOWS}/").rpartition(".")[0])


def get_pin_path(server: str) -> str:
    return f"{PINS}/{server}.json"


def reject_misnamed_settings(root: Path) -> None:
    """Raise if flowops.yml exists: once flowops.yaml is created beside it, it would be ignored silently."""
    if (root / MISNAMED_SETTINGS).exists() and not (root / SETTINGS).exists():
        raise FlowopsError(f"settings are read from {SETTINGS} only: rename {MISNAMED_SETTINGS} first")


def get_mode(path: Path) -> int:
    """Return `st_mode`, or 0 if the path is missing. Unlike `Path.exists`, raise `PermissionError`."""
    try:
        return path.stat().st_mode
    except PermissionError:
        raise
    except OSError, ValueError:
        return 0


def find_root(explicit_root: Path | None = None) -> Path:
    """Find the project root. Symlinks stay unresolved, so that a retargeted root is followed."""
    start = Path(os.path.abspath(explicit_root or "."))
    for directory in [start] if explicit_root else [start, *start.parents]:
        if S_ISREG(get_mode(directory / SETTINGS)) or S_ISDIR(get_mode(directory / FLOWS)):
            return directory
    where = f"in {start}" if explicit_root else f"in {start} or above it"
    raise FlowopsError(f"no {SETTINGS} or {FLOWS}/ {where}. Run `flowops init` to start a project.")

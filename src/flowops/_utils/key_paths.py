"""Lookups in JSON data of unknown structure."""

from flowops._utils.json import Json
from flowops.diagnostics import KeyPath


def has_key(parent: Json, key: str | int) -> bool:
    """Return whether `parent` is an object with this key, or an array with this index."""
    return key in range(len(parent)) if isinstance(parent, list) else isinstance(parent, dict) and key in parent


def find_at_path(value: Json, path: KeyPath) -> Json:
    """Return the value at `path`, or None if there is none."""
    for key in path:
        value = value[key] if has_key(value, key) else None
    return value

"""Parsing, serializing and traversing JSON. Files and digests get the same bytes on any machine."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from math import isfinite
from typing import Any, Final, NoReturn

from flowops.diagnostics import KeyPath

# No `type` statements: pydantic would put their names in the editor schemas.
Json = Any
JsonObject = dict[str, Any]

JSON_TYPE_OF: Final[Mapping[type, str]] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}

# Noncharacters that enclose text which stands in for another value; see `expr/masks.py`.
MASK_DELIMITERS = "\ufdde", "\ufddf"

MAX_DEPTH = 1000  # Python's parser accepts depths at which schema validation overflows the stack

# Group 1 is an escaped backslash or a surrogate pair, which are kept; any other match is a lone surrogate.
_ESCAPE = r"\\(?i:(\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|ud[89a-f][0-9a-f]{2})"


def _parse_float(literal: str) -> float | str:
    return number if isfinite(number := float(literal)) else literal.join(MASK_DELIMITERS)


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")


# pydantic-core's parser reads 1e999 as infinity, and stops at a depth of 200.
_decode = json.JSONDecoder(parse_float=_parse_float, parse_constant=_reject_constant).decode


def check_depth(value: Json, max_depth: int = MAX_DEPTH) -> Json:
    """Return `value`. Raises ValueError if its arrays and objects nest deeper than `max_depth`."""
    level = [value]
    for _ in range(max_depth + 1):
        if not (containers := [item for item in level if type(item) is dict or type(item) is list]):
            return value
        level = []
        for container in containers:
            level += container.values() if type(container) is dict else container
    raise ValueError(f"it nests more than {max_depth:,} deep")


def parse_json(text: str) -> Json:
    """Parse JSON into a value that can be serialized again. Raises ValueError.

    A lone surrogate, as JavaScript leaves when it cuts an emoji, becomes U+FFFD. A number past 1e308 stays a string.
    Both are enclosed in `MASK_DELIMITERS`, so that no request sends them in place of the original.
    """
    if "\\ud" in text or "\\uD" in text:
        text = re.sub(_ESCAPE, lambda escape: escape[0] if escape[1] else "\ufffd".join(MASK_DELIMITERS), text)
    try:
        return check_depth(_decode(text))
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def to_file_bytes(value: Json) -> bytes:
    """Serialize with sorted keys and indentation, so that diffs are small and merges clean."""
    return (json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def format_key_path(path: Iterable[str | int]) -> str:
    """Format a key path, as in `items[0].name`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def compute_digest(value: Json) -> str:
    """Hash a value with SHA-256. Key order is significant, as it is for a flow's steps."""
    return sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


def to_canonical(value: Json) -> str:
    """Serialize for comparison. Unlike `==`, this distinguishes 1, 1.0 and true."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def format_time(time: datetime, timespec: str = "auto") -> str:
    """Format as ISO 8601, with `Z` for UTC."""
    return time.isoformat(timespec=timespec).replace("+00:00", "Z")


def iter_strings(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield each string in `value`, with its key path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iter_strings(item, (*path, key))


def get_at_path(value: Json, path: Iterable[str | int]) -> Json:
    for key in path:
        value = value[key]
    return value

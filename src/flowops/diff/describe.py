"""Bounded descriptions of how a value changed, with hard-coded credentials masked."""

import json
import re
from collections.abc import Collection, Iterator

from flowops._utils.credentials import MASK, SEPARATOR, is_credential_value, mask_string
from flowops._utils.json import Json, format_key_path, to_canonical
from flowops.diagnostics import KeyPath
from flowops.diff.normalize import DataObject, NormalizedTemplate

MAX_QUOTED_LENGTH = 200
CONTEXT_LENGTH = 40
MAX_EDITS_PER_MESSAGE = 5
_OBJECT_TYPES = (dict, DataObject)
_EXPRESSION = re.compile(r"\{\{.*?\}\}")


def _to_display(value: Json, path: KeyPath) -> Json:
    """Return a normalized value with its templates as written and its credentials masked."""
    if isinstance(value, NormalizedTemplate):
        value = value.source
    if isinstance(value, dict):
        return {key: _to_display(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        items = [_to_display(item, (*path, index)) for index, item in enumerate(value)]
        is_command_line = items and all(type(item) is str and SEPARATOR not in item for item in items)
        return mask_string(SEPARATOR.join(items)).split(SEPARATOR) if is_command_line else items
    name = next((key for key in reversed(path) if isinstance(key, str) and key != "default"), "")
    if type(value) in (str, int) and is_credential_value(name, str(value), "headers" in path or "query" in path):
        return " ".join(_EXPRESSION.findall(str(value))) or MASK
    return mask_string(value) if isinstance(value, str) else value


def quote(text: str) -> str:
    """Format `text` as a Markdown code span of bounded length."""
    truncated = text if len(text) <= MAX_QUOTED_LENGTH else f"{text[:MAX_QUOTED_LENGTH]}..."
    return "`" + truncated.replace("`", "'") + "`"


def _count_common_prefix(old: str, new: str) -> int:
    return next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def format_change(old: Json, new: Json, path: KeyPath = ()) -> str:
    """Format "from OLD to NEW", keeping only the context around the difference in long values."""
    old, new = _to_display(old, path), _to_display(new, path)
    before, after = (value if isinstance(value, str) else to_canonical(value) for value in (old, new))
    if before == after:
        before, after = to_canonical(old), to_canonical(new)
    start = end = 0
    if before != after:
        start = max(_count_common_prefix(before, after) - CONTEXT_LENGTH, 0)
        end = max(_count_common_prefix(before[start:][::-1], after[start:][::-1]) - CONTEXT_LENGTH, 0)

    def format_side(value: Json, text: str) -> str:
        if value is None or not text:
            return "nothing"
        return quote(("..." if start else "") + text[start : len(text) - end] + ("..." if end else ""))

    return f"from {format_side(old, before)} to {format_side(new, after)}"


def is_reordered(old: Collection[str], new: Collection[str]) -> bool:
    """Return whether the keys that both have are in another order."""
    return [key for key in old if key in new] != [key for key in new if key in old]


def is_equal(old: Json, new: Json) -> bool:
    """Compare two normalized values. Key order counts only in a `DataObject`."""
    return to_canonical(old) == to_canonical(new) and not any(iter_edits(old, new))


def iter_edits(old: Json, new: Json, path: KeyPath = ()) -> Iterator[str]:
    """Describe each difference between two normalized values, at the deepest key path that both have."""
    if json.dumps(old) == json.dumps(new):
        return
    if type(old) in _OBJECT_TYPES and type(new) in _OBJECT_TYPES:
        if type(new) is DataObject and is_reordered(old, new):
            yield f"the key order of {quote(format_key_path(path))} changed {format_change(list(old), list(new))}"
        for key in old | new:
            if old.get(key) is None and new.get(key) is None and (key in old) != (key in new):
                action = "added" if key in new else "removed"
                yield f"{quote(format_key_path((*path, key)))} was {action}, with the value null"
            yield from iter_edits(old.get(key), new.get(key), (*path, key))
    elif _is_compared_by_index(old, new):
        for index, (old_item, new_item) in enumerate(zip(old, new, strict=True)):
            yield from iter_edits(old_item, new_item, (*path, index))
    elif to_canonical(old) != to_canonical(new):
        yield f"{quote(format_key_path(path))} changed {format_change(old, new, path)}"


def _is_compared_by_index(old: Json, new: Json) -> bool:
    """Return whether both are arrays of objects, or differ only in key order. Other arrays read better whole."""
    is_parallel = type(old) is type(new) is list and len(old) == len(new)
    return is_parallel and (all(type(x) in _OBJECT_TYPES for x in old + new) or to_canonical(old) == to_canonical(new))


def summarize_edits(old: Json, new: Json, path: KeyPath = ()) -> str:
    """Join the first edits between two normalized values; empty if they are equal."""
    edits = list(iter_edits(old, new, path))
    omitted_count = len(edits) - MAX_EDITS_PER_MESSAGE
    return "; ".join(edits[:MAX_EDITS_PER_MESSAGE]) + (f"; and {omitted_count} more" if omitted_count > 0 else "")

"""Writing JSON values as readable YAML that `load_yaml` loads unchanged."""

import json
import re
from functools import lru_cache

from flowops._utils.json import Json
from flowops.errors import FlowopsError
from flowops.source.yaml.scalars import resolve_plain

_COLLECTIONS = (dict, list)
_MAX_INLINE_WIDTH = 72
_MAX_INLINE_KEYS = 4
_MAX_KEY_LENGTH = 1000  # YAML stops looking for a key's colon after 1,024 characters

_NEEDS_ESCAPE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[{_NEEDS_ESCAPE}]")
_NOT_ONE_LINE = re.compile(f"[\t\n{_NEEDS_ESCAPE}]")
_NOT_PLAIN = re.compile(rf"^[\s\-?:,\[\]{{}}#&*!|>'\"%@`]|^\.\.\.|[\s:]$|: | #|\{{[{{%]|[\t\n{_NEEDS_ESCAPE}]")
_NOT_PLAIN_INLINE = re.compile(r"[,\[\]{}:?]")
# Strings in YAML 1.2, but other types to YAML 1.1 parsers, which editors and other tools still use.
_YAML_1_1_NON_STRING = re.compile(
    r"yes|no|on|off|<<|=|[-+]?\.(inf|nan)|[-+]?(0[xbo][0-9a-f_]+|[0-9][0-9_:]*(\.[0-9_]*)?)|\d{4}-\d\d?-\d\d?([t ].*)?",
    re.IGNORECASE,
)


def to_yaml(value: Json) -> str:
    """Serialize a whole file. Raise FlowopsError for a value that would not round-trip, such as NaN."""
    if isinstance(value, _COLLECTIONS) and value:
        return "\n".join(format_block(value)) + "\n"
    return format_inline(value) + "\n"


def format_block(collection: Json, indent: str = "") -> list[str]:
    """Format an object or array in block style."""
    if isinstance(collection, list):
        return [*format_entry(f"{indent}-", item, indent, is_item=True) for item in collection]
    lines: list[str] = []
    for key, value in collection.items():
        formatted = format_inline(key, in_flow=False)
        prefix = f"{indent}{formatted}:" if len(formatted) < _MAX_KEY_LENGTH else f"{indent}? {formatted}\n{indent}:"
        lines += format_entry(prefix, value, indent, is_item=False)
    return lines


def format_entry(prefix: str, value: Json, indent: str, *, is_item: bool) -> list[str]:
    """Format `value` after `prefix`, the `key:` or `-` at `indent`."""
    child_indent = indent + "  "
    if isinstance(value, str) and "\n" in value and (literal := format_literal(value, child_indent)):
        return [f"{prefix} {literal[0]}", *literal[1:]]
    if not isinstance(value, _COLLECTIONS) or not value:
        return [f"{prefix} {format_inline(value, in_flow=False)}"]
    if short := _format_short_leaf(value, is_item):
        return [f"{prefix} {short}"]
    lines = format_block(value, child_indent)
    return [f"{prefix} {lines[0][len(child_indent) :]}", *lines[1:]] if is_item else [prefix, *lines]


def _format_short_leaf(collection: Json, is_item: bool) -> str | None:
    is_map = isinstance(collection, dict)
    if is_map and (len(collection) > _MAX_INLINE_KEYS or (is_item and len(collection) == 1)):
        return None
    for value in collection.values() if is_map else collection:
        for leaf in value if is_map and isinstance(value, list) else [value]:
            is_long = isinstance(leaf, str) and (len(leaf) > _MAX_INLINE_WIDTH or "\n" in leaf)
            if is_long or isinstance(leaf, _COLLECTIONS):
                return None
    formatted = format_inline(collection)
    return formatted if len(formatted) <= _MAX_INLINE_WIDTH else None


def format_literal(text: str, indent: str) -> list[str] | None:
    """Return a block scalar's header and lines, or None if leading or trailing whitespace makes it unsafe."""
    body = text.removesuffix("\n")
    lines = body.split("\n")
    if not body[:1].strip() or not lines[-1].strip() or _UNPRINTABLE.search(body):
        return None
    return ["|-" if body == text else "|", *(line and indent + line for line in lines)]


def format_inline(value: Json, *, in_flow: bool = True) -> str:
    """Format a value on one line. `in_flow` means that it is inside brackets, where a comma would end it."""
    if isinstance(value, str):
        return _format_string(value, in_flow)
    if isinstance(value, list):
        return f"[{', '.join(map(format_inline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(format_inline_entry(key, entry) for key, entry in value.items()) + "}"
    formatted = json.dumps(value)
    if isinstance(resolve_plain(formatted), str):
        raise FlowopsError(f"the number {formatted} cannot be written: JSON readers would round or refuse it")
    return formatted


def format_inline_entry(key: str, value: Json) -> str:
    formatted = format_inline(key)
    return f"{'? ' * (len(formatted) >= _MAX_KEY_LENGTH)}{formatted}: {format_inline(value)}"


@lru_cache(maxsize=4096)  # keys and short values recur
def _format_string(text: str, in_flow: bool) -> str:
    has_syntax = _NOT_PLAIN.search(text) or (in_flow and _NOT_PLAIN_INLINE.search(text))
    if not has_syntax and not _YAML_1_1_NON_STRING.fullmatch(text) and isinstance(resolve_plain(text), str):
        return text
    saves_escapes = ('"' in text or "\\" in text) and "'" not in text
    return (saves_escapes and quote_single(text)) or quote_double(text)


def quote_single(text: str) -> str | None:
    return None if _NOT_ONE_LINE.search(text) else "'" + text.replace("'", "''") + "'"


def quote_double(text: str) -> str:
    return _UNPRINTABLE.sub(_escape, json.dumps(text, ensure_ascii=False))


def _escape(character: re.Match[str]) -> str:
    escaped = f"\\u{ord(character[0]):04x}"
    if "\ud800" <= character[0] <= "\udfff":
        raise FlowopsError(f"a string with a lone surrogate ({escaped}) cannot be written as YAML")
    return escaped

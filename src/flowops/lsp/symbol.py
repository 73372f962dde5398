"""Symbols. Completion lists those valid at the cursor; hover and definition use the one under it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from flowops.diagnostics import KeyPath
from flowops.expr.lookups import infer_key_type
from flowops.expr.types import ANY, Type, describe_type, get_fields, get_members, is_absent, needs_guard, strip_absent
from flowops.lsp.cursor import Cursor


class Definition(NamedTuple):
    """A project file and a key path in it."""

    file: str
    path: KeyPath = ()


class Symbol(NamedTuple):
    """A key, value, variable or filter that can be inserted at the cursor."""

    name: str
    kind: Literal["key", "value", "boolean", "field", "filter"]
    detail: str = ""
    description: str | None = None
    definition: Definition | None = None


def summarize_type(type_: Type) -> str:
    return describe_type(strip_absent(type_)) + (", optional" if needs_guard(type_) else "")


def iter_schema_symbols(type_: Type, path: KeyPath, cursor: Cursor) -> Iterable[Symbol]:
    """Yield the keys or constants that `type_` allows at `path`."""
    for key in path:
        type_ = infer_key_type(type_, key) or ANY
    if cursor.on_key or cursor.starts_line:
        existing_keys = cursor.get_value(*cursor.path) if cursor.on_key else ()
        for name, field in get_fields(type_).items():
            if name not in existing_keys and not is_absent(field):
                yield Symbol(name, "key", summarize_type(field), _get_description(field))
    if not cursor.on_key:
        for member in get_members(type_):
            if member.kind == "boolean":
                yield from (Symbol(word, "boolean", description=type_.description) for word in ("true", "false"))
            elif isinstance(member.value, str):
                yield Symbol(member.value, "value", description=type_.description)


def _get_description(type_: Type) -> str | None:
    return type_.description or next((member.description for member in get_members(type_) if member.description), None)

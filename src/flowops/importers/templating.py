"""Build templates from literal strings and expressions, escaping the strings."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from flowops.expr.syntax import escape, quote_string

_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class ExprSource(NamedTuple):
    """The source of an expression, without its braces."""

    source: str

    def __str__(self) -> str:
        return f"{{{{ {self.source} }}}}"


def format_lookup(target: str, key: str) -> str:
    return f"{target}.{key}" if _PLAIN_KEY.fullmatch(key) else f"{target}[{quote_string(key)}]"


def build_template(parts: Iterable[str | ExprSource]) -> str:
    """Join literal strings, which are escaped, and expressions into one template."""
    chunks: list[str] = []
    for is_text, group in groupby((part for part in parts if part != ""), lambda part: isinstance(part, str)):
        if is_text:
            chunks.append(escape("".join(map(str, group))))
            continue
        if chunks and chunks[-1].endswith("{"):  # it would merge with the opening `{{`
            chunks[-1] = chunks[-1][:-1] + str(ExprSource("'{'"))
        chunks += map(str, group)
    return "".join(chunks)


def escape_json(value: object) -> object:
    """Escape every string in a JSON value, so that none is evaluated as a template."""
    if isinstance(value, dict):
        return {key: escape_json(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [escape_json(entry) for entry in value]
    return escape(value) if isinstance(value, str) else value

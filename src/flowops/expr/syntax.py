"""Parses templates, with caching."""

import json
from dataclasses import dataclass
from functools import lru_cache

from flowops.expr.errors import ExprSyntaxError
from flowops.expr.fast_parser import TAG_START, parse_simple
from flowops.expr.tree import Body, Expr, NameReference, get_path
lazy from flowops.expr.lowering import parse_with_jinja  # Jinja is slow to import

__all__ = ["ExprSyntaxError", "NameReference", "Template", "escape", "parse_template"]

_MIXED = "this must be one expression, with or without `{{ }}` around the whole of it"


@dataclass(slots=True, eq=False)
class Template:
    """A parsed template."""

    source: str
    body: Body
    references: tuple[NameReference, ...] = ()
    literal: bool = False  # contains no tags or expressions
    expression: Expr | None = None  # set if the template is one `{{ }}`, ignoring whitespace

    @property
    def single(self) -> bool:
        return self.expression is not None

    @property
    def is_parameter(self) -> bool:
        """Whether this is exactly `{{ input.NAME }}`, whose key is dropped if the parameter is omitted."""
        path = get_path(self.expression) if self.expression else ()
        return len(path) == 2 and path[0] == "input"


def parse_template(source: str, *, expression: bool = False) -> Template:
    """Parse a template, or with `expression` one expression with optional braces. Raises ExprSyntaxError."""
    if expression:
        return _parse_expression(source)
    if "{" in source:
        return _parse_cached(source)
    return Template(source, [source], (), True)


def escape(text: str) -> str:
    """Return a template that renders exactly `text`."""
    return TAG_START.sub("{{ '{' }}", text)


def quote_string(text: str, quote: str = "'") -> str:
    """Format `text` as a string literal, in single quotes unless `quote` is `"` or they would need an escape."""
    encoded = json.dumps(text, ensure_ascii=False)
    return encoded if quote == '"' or "'" in text or "\\" in encoded else f"'{text}'"


@lru_cache(maxsize=32768)
def _parse_cached(source: str) -> Template:
    if not TAG_START.search(source):
        return Template(source, [source], (), True)
    body, references = parse_simple(source) or parse_with_jinja(source, bare=False)
    printed = [part for part in body if not (isinstance(part, str) and part.isspace())]
    only = printed[0] if len(printed) == 1 and isinstance(printed[0], Expr) else None
    return Template(source, body, tuple(references), False, only)


@lru_cache(maxsize=8192)
def _parse_expression(source: str) -> Template:
    if source.lstrip().startswith("{{"):
        template = _parse_cached(source)
        if not template.single:
            raise ExprSyntaxError(_MIXED, 0, len(source))
        return template
    try:
        body, references = parse_with_jinja(source, bare=True)
    except ExprSyntaxError:
        if TAG_START.search(source):
            raise ExprSyntaxError(_MIXED, 0, len(source)) from None
        raise
    assert isinstance(body[0], Expr)
    return Template(source, body, tuple(references), False, body[0])

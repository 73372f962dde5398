"""Finds the idempotency keys in the templates of a request."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowops._utils.json import Json, iter_strings
from flowops.diagnostics import KeyPath
from flowops.expr.tree import CallExpr, Const, Expr, ObjectExpr
from flowops.steps.template_references import has_runtime_values, try_parse

USE_RUN_KEY = "send `{{ run.idempotency_key }}` from the step: it differs for each step, item and iteration"
# These are compiled on first use: a substring test rules out most strings.
_NAME = r"(?i:[\w-]{0,40}(?:idempoten(?:cy|ce|t)[-_]?(?:key|token|id)|deduplication[-_]?id"
_NAME += r"|(?:paypal|repeatability)-request-id|client_?request_?token))"
# In a query string, an option or a header argument of curl, and in JSON text.
_IN_TEXT = rf'(?:^|[?&])({_NAME})(?:=|: *)([^&\n]*)|"({_NAME})"\s*:\s*"?((?>\{{\{{.*?\}}\}}|[^"])*?)"?\s*[,}}]'


class KeyField(NamedTuple):
    """A template that holds, or may hold, an idempotency key."""

    key_path: KeyPath
    template: str
    is_certain: bool  # false if the field may be ordinary data, or may be shared on purpose


def find_key_fields(value: Json, key_path: KeyPath) -> Iterator[KeyField]:
    """Yield each idempotency key in `value`, which is the field of a request at `key_path`."""
    for path, source in iter_strings(value, key_path):
        text = f"{path[-1:]}{source}".lower()
        if "idempoten" not in text and "deduplication" not in text and "request" not in text:
            continue
        for name, template, depth in _iter_candidates(str(path[-1]) if path else "", source):
            is_deduplication = "deduplication" in name.lower()  # a constant one merges alerts on purpose
            is_key = template and re.fullmatch(_NAME, name) and try_parse(template)
            if is_key and (not is_deduplication or has_runtime_values(template)):
                is_top_level = len(path) - len(key_path) + depth <= 1 and path[:1] != ("env",)
                yield KeyField(path, template, is_top_level and not is_deduplication)


def _iter_candidates(name: str, source: str) -> Iterator[tuple[str, str, int]]:
    """Yield the name, template and nesting depth of the string, and of each field that it encodes."""
    yield name, source, 0
    if (template := try_parse(source)) and template.expression:
        yield from _iter_object_fields(template.expression, source, 1)
    for match in re.finditer(_IN_TEXT, source):
        prefix = source[: match.start()]
        if prefix.rfind("{{") <= prefix.rfind("}}"):  # not inside an expression
            depth = 1 + len(re.findall(r'":\s*[{\[]\s*(?![{%])', prefix))
            yield (match[1], match[2], 0) if match[1] else (match[3], match[4], depth)


def _iter_object_fields(node: Expr, source: str, depth: int) -> Iterator[tuple[str, str, int]]:
    for argument in node.args if isinstance(node, CallExpr) else ():
        yield from _iter_object_fields(argument, source, depth)
    for key, value in node.pairs if isinstance(node, ObjectExpr) else ():
        if isinstance(key, Const):
            yield str(key.value), f"{{{{ {source[value.start : value.end]} }}}}", depth
        yield from _iter_object_fields(value, source, depth + 1)

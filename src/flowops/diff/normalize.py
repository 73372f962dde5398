"""Canonical JSON for models and templates, independent of formatting, comments and explicit defaults."""

from dataclasses import fields
from functools import cache

from pydantic import BaseModel

from flowops._utils.json import Json, JsonObject, to_canonical
from flowops.expr.syntax import ExprSyntaxError, parse_template
from flowops.expr.tree import Expr
from flowops.schema.variants import normalize_schema

_EXPRESSION_KEYS = ("when", "for_each", "until")
# Under these keys, a string that is a single `{{ }}` evaluates to its value, ignoring surrounding whitespace.
_VALUE_KEYS = ("value", "args", "json_", "rows", "posts", "stats", "data")
_SET_KEYS = ("needs", "hosts", "accept_exit", "enum", "required")


class NormalizedTemplate(dict[str, Json]):
    """A template's syntax tree as JSON, with its `source` for messages."""

    def __init__(self, source: str, body: Json) -> None:
        super().__init__({"{{": body})
        self.source = source


class DataObject(dict[str, Json]):
    """An object in a flow's data. Expressions and servers can observe its key order, unlike that of a flow's keys."""


def normalize_data(value: Json) -> Json:
    """Normalize a value that has no templates."""
    if isinstance(value, dict):
        return DataObject({key: normalize_data(item) for key, item in value.items()})
    return [normalize_data(item) for item in value] if isinstance(value, list) else value


def normalize_model(model: BaseModel) -> JsonObject:
    """Normalize the fields that differ from their defaults, except `only`, which is already applied."""
    normalized = {}
    for name, default in _get_field_defaults(type(model)).items():
        value = getattr(model, name)
        if name != "only" and (value != default or type(value) is not type(default)):
            normalized[name.removesuffix("_")] = _normalize_field(name, value)
    return normalized


@cache
def _get_field_defaults(model: type[BaseModel]) -> JsonObject:
    return {name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()}


def _normalize_field(name: str, value: Json) -> Json:
    if name in _EXPRESSION_KEYS and isinstance(value, str):
        return _normalize_template(value, expression=True)
    if name == "schema_":
        return normalize_schema(value)
    if name in ("headers", "env"):  # unordered
        return {key.lower() if name == "headers" else key: normalize_value(text) for key, text in value.items()}
    normalized = normalize_value(value, typed=name in _VALUE_KEYS)
    return sorted(normalized, key=to_canonical) if name in _SET_KEYS else normalized


def normalize_value(value: Json, *, typed: bool = False) -> Json:
    """Normalize a value, parsing each string in it as a template."""
    if isinstance(value, BaseModel):
        return normalize_model(value)
    if isinstance(value, dict):
        return DataObject({key: normalize_value(item, typed=typed) for key, item in value.items()})
    if isinstance(value, list):
        return [normalize_value(item, typed=typed) for item in value]
    return _normalize_template(value, typed=typed) if isinstance(value, str) else value


def _normalize_template(source: str, *, expression: bool = False, typed: bool = False) -> Json:
    try:
        template = parse_template(source, expression=expression)
    except ExprSyntaxError:  # a string that is never rendered, such as a pattern in a form
        return source
    body = [template.expression] if template.expression and (typed or expression) else template.body
    literals = [part for part in body if isinstance(part, str)]
    return "".join(literals) if len(literals) == len(body) else NormalizedTemplate(source, _strip_positions(body))


def _strip_positions(node: Json) -> Json:
    if isinstance(node, Expr):
        field_names = [field.name for field in fields(node) if field.name not in ("start", "end")]
        return {type(node).__name__: [_strip_positions(getattr(node, name)) for name in field_names]}
    if isinstance(node, dict):
        return {key: _strip_positions(item) for key, item in node.items()}
    if not isinstance(node, list | tuple):
        return node
    parts: list[Json] = []
    for part in map(_strip_positions, node):
        if isinstance(node, list) and parts and isinstance(part, str) and isinstance(parts[-1], str):
            parts[-1] += part  # a comment splits the text around it
        else:
            parts.append(part)
    return parts

"""Translates pydantic's validation errors into messages about the YAML file."""

import re
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from flowops._utils.json import JSON_TYPE_OF, Json
from flowops._utils.suggestions import find_closest, format_choices
from flowops.analysis.findings import Problem
from flowops.diagnostics import KeyPath
from flowops.expr.types import KIND_NAMES

_EXPECTED = {
    "string_type": "a string",
    "int_type": "an integer",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "an array",
    "dict_type": "an object",
    "model_type": "an object",
}
_SIMPLE_NAME = re.compile(r"\w[\w ./-]{0,60}")  # other strings may not parse as one element inside brackets
_BOUNDS = {"greater_than": "above", "greater_than_equal": "at least", "less_than_equal": "at most"}
# Equivalent keys of other workflow formats.
_KEY_SYNONYMS = {
    "if": "when",
    "condition": "when",
    "depends_on": "needs",
    "loop": "for_each",
    "params": "parameters",
    "inputs": "parameters",
    "arguments": "args",
    "enabled": "active",
    "min": "minimum",
    "max": "maximum",
}


def describe_key(path: KeyPath) -> str:
    if not path:
        return "this file"
    return f"`{path[-1]}`" if isinstance(path[-1], str) else f"each entry of {describe_key(path[:-1])}"


def describe_unknown_key(model: type[BaseModel], path: KeyPath, siblings: Json) -> Problem:
    key, valid = str(path[-1]), list_keys(model, path[:-1])
    unused = [name for name in valid if name not in siblings]
    suggestion = _KEY_SYNONYMS[key] if _KEY_SYNONYMS.get(key) in unused else find_closest(key, unused)
    note = f"the keys here are: {format_choices(valid)}"
    return Problem("schema", f"unknown key `{key}`", path, on_key=True, suggestion=suggestion, note=note)


def describe_invalid_value(model: type[BaseModel], error: ErrorDetails, path: KeyPath) -> Problem:
    """Describe a validation error; `path` is the longest prefix of its location that exists in the file."""
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    suggestion = note = None
    if kind == "missing":
        return Problem("schema", f"`{error['loc'][-1]}` is missing", path, on_key=True)
    if kind == "value_error":
        message = str(context["error"])
    elif kind == "type_name":
        message, suggestion, note = error["msg"], context["meant"], f"choose from: {context['choices']}"
    elif kind in _EXPECTED:
        found = "empty" if value is None else KIND_NAMES[JSON_TYPE_OF.get(type(value), "any")]
        message = f"{describe_key(path)} must be {_EXPECTED[kind]}, but it is {found}"
        if kind == "bool_type" and str(value).lower() in ("yes", "no", "on", "off"):
            suggestion = "true" if value.lower() in ("yes", "on") else "false"
        elif kind == "list_type" and isinstance(value, str) and _SIMPLE_NAME.fullmatch(value):
            note = f"write it as [{value}]"
        elif kind == "list_type" and isinstance(value, str | dict):
            note = "start each entry with `- `, on a line of its own"
        elif kind == "dict_type" and isinstance(value, list):
            note = "write each entry as `NAME:`, with no `- ` before it"
        elif kind == "string_type" and isinstance(value, dict):
            note = "a string that contains `: ` must be quoted"
        elif kind == "string_type" and isinstance(value, list):
            note = "a string that starts with `[` must be quoted"
        elif kind == "model_type" and (keys := list_keys(model, path)):
            note = f"its keys are: {format_choices(keys)}"
        elif error["loc"][-1:] == ("required",):
            note = "a parameter is required unless it has `default` or `optional: true`"
    elif kind == "literal_error":
        choices = context["expected"].replace("'", "").replace(" or ", ", ").split(", ")
        message, note = f"{describe_key(path)} cannot be `{value}`", f"choose from: {format_choices(choices)}"
        suggestion = find_closest(str(value), choices)
    elif kind in _BOUNDS:
        message = f"{describe_key(path)} must be {_BOUNDS[kind]} {next(iter(context.values()))}"
    elif kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        message = f"{describe_key(path)} must not be empty"
    else:
        message = f"{describe_key(path)}: {error['msg']}"
    return Problem("schema", message, path, on_key="[key]" in error["loc"], suggestion=suggestion, note=note)


def list_keys(annotation: Any, path: KeyPath) -> list[str]:
    """List the keys that the model at `path` accepts."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        options = arguments[:1] if origin is Annotated else arguments
        return [key for option in options for key in list_keys(option, path)]
    if origin in (list, dict):
        return list_keys(arguments[-1], path[1:]) if path else []
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return []
    annotation.model_rebuild()
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return list_keys(fields.get(str(path[0])), path[1:]) if path else list(fields)

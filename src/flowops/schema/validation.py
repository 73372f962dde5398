"""Validates values against users' and upstreams' JSON Schemas, without fetching remote references."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Annotated, NoReturn

from pydantic import AfterValidator
lazy import jsonschema_rs

from flowops._utils.json import Json, JsonObject, format_key_path
from flowops._utils.suggestions import format_choices
from flowops.schema.budget import ValidationBudget, ValidationLimitError
from flowops.schema.patterns import MAX_BACKTRACKS, BoundedPattern, BoundedPatternKeyword, compile_bounded

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_LOCAL_ONLY = "`$ref` may point only inside the schema"
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_BOUNDED_PATTERN = "x-flowops-pattern"
_MAX_EXPLAINED_NODES = 5000
_DATA_KEYWORDS = ("const", "default", "enum", "example", "examples")


def _reject_remote_ref(uri: str) -> NoReturn:
    raise ValueError(_LOCAL_ONLY)


class SchemaValidator:
    """A compiled schema. A value that is too expensive to validate is invalid."""

    def __init__(self, schema: Json, formats: bool, *, terse: bool = False) -> None:
        self._schema, self._formats, self._terse = schema, formats, terse
        self._key_patterns: set[BoundedPattern] = set()
        self._has_bounded_patterns = False
        rewritten = self._rewrite(schema)
        backtracking = jsonschema_rs.FancyRegexOptions(MAX_BACKTRACKS)
        self.native = jsonschema_rs.validator_for(
            rewritten,
            validate_formats=formats,
            retriever=_reject_remote_ref,
            mask="the value",
            pattern_options=backtracking if self._key_patterns else jsonschema_rs.RegexOptions(),
            keywords={_BOUNDED_PATTERN: BoundedPatternKeyword} if self._has_bounded_patterns else None,
        )

    def _rewrite(self, schema: Json) -> Json:
        """Replace expensive patterns, and expand OpenAPI 3.0's `nullable`, which lint honours too."""
        if not isinstance(schema, dict):
            return list(map(self._rewrite, schema)) if isinstance(schema, list) else schema
        rewritten = dict(schema)
        for key, part in schema.items():
            if key in _NAMED_SCHEMAS and isinstance(part, dict):
                rewritten[key] = {name: self._rewrite(each) for name, each in part.items()}
                if key == "patternProperties":
                    self._key_patterns.update(filter(None, map(compile_bounded, part)))
            elif key == "pattern" and isinstance(part, str) and compile_bounded(part):
                rewritten[_BOUNDED_PATTERN] = rewritten.pop(key)
                self._has_bounded_patterns = True
            elif key not in _DATA_KEYWORDS:
                rewritten[key] = self._rewrite(part)
        for key in ("anyOf", "oneOf") if self._terse else ():
            if key in schema:
                condition = {"if": {key: rewritten.pop(key)}, "else": False}
                rewritten["allOf"] = [*rewritten.get("allOf", ()), condition]
        if schema.get("nullable") is True:
            for key, null in (("type", "null"), ("enum", None)):
                listed = [schema[key]] if isinstance(schema.get(key), str) else schema.get(key)
                if isinstance(listed, list) and null not in listed:
                    rewritten[key] = [*listed, null]
        return rewritten

    @cached_property
    def terse(self) -> SchemaValidator:
        """The same schema, with unions that do not collect every error of every branch."""
        return SchemaValidator(self._schema, self._formats, terse=True)

    def is_valid(self, value: Json) -> bool:
        if not self._has_bounded_patterns and not self._key_patterns:
            return self.native.is_valid(value)
        with ValidationBudget() as budget:
            try:
                # The library matches `patternProperties` itself, so the cost is measured first, on every key.
                for node in _iter_nodes(value) if self._key_patterns else ():
                    for key in node if type(node) is dict else ():
                        for pattern in self._key_patterns:
                            pattern.find_mismatch(key)
            except ValidationLimitError as error:
                budget.error = error
            return not budget.error and self.native.is_valid(value) and not budget.error


def _iter_nodes(value: Json) -> Iterator[Json]:
    pending = [iter([value])]
    while pending:
        for node in pending.pop():
            yield node
            if type(node) is dict or type(node) is list:
                pending.append(iter(node.values() if type(node) is dict else node))


def compile_schema(schema: Json, *, formats: bool = False) -> SchemaValidator:
    """Compile `schema`. Raises ValueError, with a one-line reason, if it is invalid."""
    try:
        return SchemaValidator(schema, formats)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"this is not a valid JSON Schema: {_explain_invalid(error)}") from error


def _explain_invalid(error: Exception) -> str:
    reason: str = getattr(error, "message", str(error)).partition("\n")[0]
    path = getattr(error, "instance_path", ())
    if "retrieving it failed" in reason:
        return _LOCAL_ONLY
    if path and path[-1] == "type" and "anyOf" in reason:
        reason = f"choose from: {format_choices(TYPES)}"
    return f"`{format_key_path(path)}` is invalid ({reason})" if path else reason


def find_violations(validator: SchemaValidator, value: Json, max_count: int = 5) -> list[tuple[str, str]]:
    """Return `(path, message)` for each error. Messages never quote the value, which may be untrusted."""
    with ValidationBudget() as budget:
        if validator.is_valid(value):
            return []
        errors = [] if budget.error else _find_errors(validator, value, max_count)
        return [("", str(budget.error))] if budget.error else errors


def _find_errors(validator: SchemaValidator, value: Json, max_count: int) -> list[tuple[str, str]]:
    try:
        if any(islice(enumerate(_iter_nodes(value)), _MAX_EXPLAINED_NODES, None)):
            validator.terse.native.validate(value)  # stops at the first error; `iter_errors` builds all in advance
        errors = list(islice(validator.native.iter_errors(value), max_count))
    except jsonschema_rs.ValidationError as error:
        is_union = error.schema_path[-1:] == ["else"]
        message = "the value matches no allowed variant" if is_union else error.message
        return [(format_key_path(error.instance_path), message)]
    except ValueError, jsonschema_rs.ReferencingError:  # an error copies at most 255 levels; a `$ref` into a union
        return [("", "the value is invalid, and is too deep or too large to locate the error")]
    return [(format_key_path(error.instance_path), error.message) for error in errors]


def implies_types(schema: Json) -> bool:
    """Return whether `properties` or `items` occurs without `type`, which lint infers but validators do not."""
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(implies_types, schema))
    if "type" not in schema and ("properties" in schema or "items" in schema):
        return True
    return any(
        implies_types(list(part.values()) if key in _NAMED_SCHEMAS and isinstance(part, dict) else part)
        for key, part in schema.items()
        if key not in _DATA_KEYWORDS
    )


def _check_schema(schema: JsonObject) -> JsonObject:
    compile_schema(schema)
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(_check_schema)]

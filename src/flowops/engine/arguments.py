"""Coerces and validates a call's arguments against a trigger's parameters."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import batched

from flowops._utils.json import JSON_TYPE_OF, Json, JsonObject
from flowops._utils.suggestions import find_closest, format_choices
from flowops.model.parameter import allows_null, get_branches, has_explicit_null
from flowops.schema.budget import ValidationBudget, ValidationLimitError, current_budget
from flowops.schema.validation import compile_schema, find_violations
from flowops.steps.runtime import StepError

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NESTING = frozenset(("items", "properties", "anyOf", "oneOf"))
_BOOLEANS = {"true": True, "false": False}

type Coercer = Callable[[Json], Json]


class ArgumentValidator:
    """Validates arguments against one object schema."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._is_valid = compile_schema(schema, formats=True).is_valid
        # A top-level null means "omitted" unless the parameter declares null, since models send it for that.
        self._coerce = _build_coercer(schema, has_explicit_null)
        self._is_flat = all(_NESTING.isdisjoint(each) for each in schema.get("properties", {}).values())

    def validate(self, arguments: Json) -> JsonObject:
        """Return the arguments with defaults applied. Raises INVALID_ARGUMENTS, naming each invalid one."""
        try:
            if self._is_flat:  # coercing these needs no budget
                flat: JsonObject = self._coerce(arguments)
                if self._is_valid(flat):
                    return flat
            with ValidationBudget() as budget:
                coerced: JsonObject = self._coerce(arguments)
                if self._is_valid(coerced) and not budget.error:
                    return coerced
                reasons = str(budget.error or "; ".join(self._iter_errors(coerced)))
        except ValidationLimitError as error:
            reasons = str(error)
        except OverflowError as error:
            reasons = (
                f"`{error}`: a number is too large, or not a real number"
                if error.args
                else "the arguments must be an object"
            )
        except ValueError, RecursionError:
            reasons = "the arguments are not valid JSON text, or are nested too deeply"
        raise StepError(reasons, code="INVALID_ARGUMENTS")

    def _iter_errors(self, arguments: Json) -> Iterator[str]:
        if not isinstance(arguments, dict):
            yield "the arguments must be an object"
            return
        known = self._schema["properties"]
        for name in [name for name in arguments if name not in known][:5]:
            suggestion = find_closest(name[:100], known)
            hint = f"did you mean `{suggestion}`?" if suggestion else f"it takes {format_choices(known)}"
            yield f"there is no parameter `{name[:100]}` ({hint})"
        for name in self._schema.get("required", ()):
            if name not in arguments:
                yield f"`{name}` is required"
        for name in known:
            if name in arguments:
                for path, message in find_violations(compile_schema(known[name], formats=True), arguments[name], 3):
                    yield f"`{name}{'.' if path[:1] not in '[' else ''}{path}`: {message[:300]}"


def _build_coercer(schema: JsonObject, is_nullable: Callable[[JsonObject], bool] = allows_null) -> Coercer:
    """Build a function that applies defaults, drops disallowed nulls and converts "5" or "true", at any depth."""
    declared = schema.get("type") or _infer_types(schema)
    allows_string = declared is None or "string" in declared
    coerce_union = _build_union_coercer(get_branches(schema)) if "anyOf" in schema or "oneOf" in schema else None
    coerce_item = _build_coercer(schema["items"]) if "items" in schema else None
    properties = [
        (name, _build_coercer(each), name in schema.get("required", ()) or is_nullable(each), each)
        for name, each in schema.get("properties", {}).items()
    ]

    def coerce(value: Json) -> Json:
        if coerce_union:
            value = coerce_union(value)
        if type(value) is str:
            return value if allows_string else _from_string(value, declared)
        if type(value) is dict:
            coerced = value.copy()
            for name, coerce_property, keeps_null, each in properties:
                if (given := value.get(name)) is not None:
                    try:
                        coerced[name] = coerce_property(given)
                    except OverflowError:
                        raise OverflowError(name) from None  # the outermost name is the parameter's
                elif keeps_null and name in value:
                    continue
                elif "default" in each:
                    coerced[name] = coerce_property(each["default"])
                else:
                    coerced.pop(name, None)
            return coerced
        if type(value) is float:
            return _from_float(value, declared)
        if not coerce_item or type(value) is not list:
            return value
        items: list[Json] = []
        for batch in batched(value, 256, strict=False):
            current_budget.get().check_deadline()
            items += map(coerce_item, batch)
        return items

    return coerce


def _infer_types(schema: JsonObject) -> list[str] | None:
    """Return the types that `enum` or `const` implies."""
    values = schema.get("enum", [schema["const"]] if "const" in schema else [])
    return [JSON_TYPE_OF[type(value)] for value in values] or None


def _build_union_coercer(options: list[JsonObject]) -> Coercer:
    """Build a coercer that prefers the first branch that accepts the value as is, then after coercion."""
    branches = [(_build_coercer(option), compile_schema(option, formats=True).is_valid) for option in options]

    def coerce(value: Json) -> Json:
        coerced = [(coerce_option(value), is_valid) for coerce_option, is_valid in branches]
        candidates = [(not is_valid(value), each) for each, is_valid in coerced if is_valid(each)]
        return min(candidates, key=lambda entry: entry[0])[1] if candidates else value

    return coerce


def _from_float(value: float, declared: Json) -> Json:
    if not math.isfinite(value):
        raise OverflowError
    return int(value) if declared == "integer" and value.is_integer() and abs(value) < 2**63 else value


def _from_string(text: str, declared: Json) -> Json:
    if "boolean" in declared and text in _BOOLEANS:
        return _BOOLEANS[text]
    if ("integer" in declared or "number" in declared) and (number := _NUMBER.fullmatch(text)):
        if not number[1] and not number[2]:
            return int(text)
        if math.isfinite(float(text)):
            return _from_float(float(text), declared)
    return text

"""The base model and shared field types: shorthands, durations and sizes."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from flowops._utils.json import Json, JsonObject


class Model(BaseModel):
    """The strict base of all models: no unknown keys and no coercion."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, serialize_by_alias=True)

    def dump(self) -> JsonObject:
        """Serialize the fields that were set, in a form that validates again."""
        return self.model_dump(mode="json", exclude_unset=True)


def doc(description: str, default: Any = ..., **constraints: Any) -> Any:
    """Define a field with the description that editors show. A callable `default` is a factory."""
    if callable(default):
        return Field(default_factory=default, description=description, **constraints)
    return Field(default, description=description, **constraints)


def make_shorthand(key: str, input_type: Any) -> BeforeValidator:
    """Accept a scalar for `{key: scalar}`. Unlike a union, this gives one error for an invalid value."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel) else {key: value}, json_schema_input_type=input_type
    )


def require_one(model: BaseModel, keys: Iterable[str], *, or_none: bool = False) -> None:
    """Raise ValueError unless exactly one of `keys` is set, or with `or_none` at most one."""
    choices = list(keys)
    present = [key for key in choices if getattr(model, key) is not None]
    if len(present) > 1:
        raise ValueError(f"`{present[0]}` and `{present[1]}` cannot be used together")
    if not present and not or_none:
        raise ValueError(f"this needs one of: {', '.join(choices)}")


def match_regex(pattern: str, expected: str) -> tuple[AfterValidator, WithJsonSchema]:
    """Build annotations that require a string to match `pattern`; `expected` describes it in errors."""
    matches = re.compile(pattern).fullmatch

    def check(text: str) -> str:
        if not matches(text):
            raise ValueError(f"`{text}` is not {expected}")
        return text

    return AfterValidator(check), WithJsonSchema({"type": "string", "pattern": f"^(?:{pattern})$"})


def _define_quantity(units: dict[str, float], example: str, cast: Callable[[float], Json]) -> tuple[Any, Any]:
    pattern = rf"([0-9]{{1,12}}(?:\.[0-9]+)?) ?({'|'.join(units)})"

    def parse(value: Json) -> Json:
        if isinstance(value, str) and (match := re.fullmatch(pattern, value)):
            return cast(float(match[1]) * units[match[2]])
        if type(value) not in (int, float) or not 0 <= value < 1e15:
            raise ValueError(f"`{value}` is not {example}")
        return cast(value)

    schema = {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": f"^{pattern}$"}]}
    return BeforeValidator(parse), WithJsonSchema(schema)


_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_BYTES = {"B": 1.0, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}

Seconds = Annotated[float, *_define_quantity(_SECONDS, "a duration such as 500ms, 10s, 5m or 1h", float)]
Bytes = Annotated[int, *_define_quantity(_BYTES, "a size such as 512KiB or 4MiB", int)]
_IDENTIFIER_HINT = "an identifier: use letters, digits and `_` (`a-b` would be a subtraction)"
Identifier = Annotated[str, *match_regex(r"[A-Za-z_][A-Za-z0-9_]*", _IDENTIFIER_HINT)]
Name = Annotated[str, *match_regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", "a name of letters, digits, `_`, `.` and `-`")]
Scope = Annotated[str, *match_regex(r"[!#-\[\]-~]+", "a scope: it may not contain spaces, quotes or backslashes")]
# `when: false` is an expression like any other, so editors must accept a boolean here.
Expression = Annotated[str, WithJsonSchema({"type": ["string", "boolean"]})]

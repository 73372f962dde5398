"""Runtime values: absence, conversion to strings, and the budget that limits one evaluation."""

import json
from collections.abc import Iterable, Mapping
from math import isfinite

from pydantic_core import PydanticSerializationError, to_json

from flowops._utils.json import JSON_TYPE_OF, Json
from flowops.expr.errors import ExprError, ExprLimitError
from flowops.expr.types import KIND_NAMES

MAX_BYTES = 16 * 1024 * 1024
# Work is counted, not timed, so that the limit is the same on every machine. A unit is about a nanosecond.
MAX_WORK = 400_000_000

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


class Absent:
    """A skipped step, an omitted parameter or a missing key. `quoted` is the expression that produced it."""

    __slots__ = ("quoted",)

    def __init__(self, quoted: str) -> None:
        self.quoted = quoted

    def __bool__(self) -> bool:
        return False

    def to_error(self) -> ExprError:
        return ExprError(f"{self.quoted} is absent")


class InvalidArgumentError(ExprError):
    """A filter, test or operator cannot use its arguments. The caller adds the expression to the message."""


class EvaluationBudget:
    """Limits the size of each value to `max_bytes`, and the whole evaluation to `work`."""

    __slots__ = ("max_bytes", "work")

    def __init__(self, max_bytes: int, work: int = MAX_WORK) -> None:
        self.max_bytes = max_bytes
        self.work = work

    def charge(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise ExprLimitError("the template exceeds the limit on the work of one evaluation")

    def check_size(self, size: int) -> None:
        """Raise if `size` exceeds `max_bytes`. Call this before building the value."""
        if size > self.max_bytes:
            raise ExprLimitError(f"the value would exceed the limit result_bytes ({self.max_bytes} bytes)")

    def measure(self, value: Json) -> int:
        """Estimate the serialized size of `value`. Shared objects count each time they occur."""
        if type(value) is str:
            return len(value) + 2
        if type(value) is not list and type(value) is not dict:
            return 2
        try:
            size = len(to_json(value))
        except PydanticSerializationError:  # a lone surrogate, or very deep nesting
            size = len(to_text(value))
            self.charge(size * 30)
        self.charge(200 + size * 4)
        return size

    def collect(self, values: Iterable[Json]) -> list[Json]:
        collected, size = [], 0
        for value in values:
            size += len(value) + 2 if type(value) is str else self.measure(require_value(value))
            if size > self.max_bytes:
                self.check_size(size)
            collected.append(value)
        return collected

    def to_text(self, value: Json) -> str:
        if type(value) is str:
            return value
        if type(value) is list or type(value) is dict:
            self.charge(2000 + self.measure(value) * 18)
        return to_text(value)

    def join(self, texts: list[str], separator: str = "") -> str:
        size = sum(map(len, texts)) + len(separator) * (len(texts) - 1)
        self.work -= size * 2
        if size > self.max_bytes or self.work < 0:
            self.check_size(size)
            self.charge(0)
        return separator.join(texts)


def to_text(value: Json) -> str:
    """Return a string unchanged, and any other value as JSON."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if type(value) is float and isfinite(value):
        return repr(value)
    if value is None or type(value) is bool:
        return "null" if value is None else "true" if value else "false"
    try:
        return _encode(require_value(value))
    except TypeError, ValueError:
        raise ExprError(f"{describe_value(value)} cannot be written as JSON") from None


def require_value(value: Json) -> Json:
    if type(value) is Absent:
        raise value.to_error()
    return value


def describe_value(value: Json) -> str:
    return KIND_NAMES[JSON_TYPE_OF.get(type(value), "absent" if type(value) is Absent else "object")]


def get_child(value: Json, key: Json, absent: Absent) -> Json:
    """Return `value[key]`, or `absent`. All lookups go through this, so none reaches a Python attribute."""
    if type(value) is list or type(value) is str:
        return value[key] if type(key) is int and -len(value) <= key < len(value) else absent
    if type(value) is dict or isinstance(value, Mapping):
        return value.get(str(key), absent) if type(key) is str or type(key) is int else absent
    return value if type(value) is Absent else absent


def check_number(value: Json) -> Json:
    """Return a computed number, or raise if JSON cannot represent it."""
    if (type(value) is int and -(2**63) <= value < 2**64) or (type(value) is float and isfinite(value)):
        return value
    raise InvalidArgumentError("the result is too large, or not a real number")

"""Arithmetic, comparison, `in`, `~`, slices and `range`."""

import operator
from collections.abc import Callable
from functools import partial

from flowops._utils.json import Json
from flowops.expr.functions import define, get_family
from flowops.expr.masks import track_masks
from flowops.expr.types import (
    ANY,
    BOOLEAN,
    INTEGER,
    NUMBER,
    STRING,
    ListType,
    Type,
    get_item_type,
    get_kinds,
    make_array,
    make_literal,
    make_union,
)
from flowops.expr.values import EvaluationBudget, InvalidArgumentError, check_number, describe_value


def infer_same_shape(t: Type, *_: Type) -> Type:
    """Infer a string for a string, and an array of the same items for an array."""
    return make_union(
        *({"string": STRING, "array": make_array(get_item_type(t))}.get(kind, ANY) for kind in sorted(get_kinds(t)))
    )


def _infer_numeric(left: Type, right: Type) -> Type:
    return INTEGER if get_kinds(left) | get_kinds(right) == {"integer"} else NUMBER


def _infer_sum(left: Type, right: Type) -> Type:
    both = get_kinds(left) | get_kinds(right)
    if both - {"any"} == {"array"}:
        return make_array(get_item_type(make_union(left, right)))
    if both - {"any"} == {"string"}:
        return STRING
    return _infer_numeric(left, right) if both != {"any"} and both <= {"any", "integer", "number"} else ANY


def _infer_product(left: Type, right: Type) -> Type:
    return _infer_numeric(left, right) if get_kinds(left) <= {"integer", "number"} else infer_same_shape(left)


@define("operator", "+", "number|text|list number|text|list", _infer_sum, same_type=True)
def add(budget: EvaluationBudget, left: Json, right: Json) -> Json:
    if isinstance(left, (str, list)):
        budget.check_size(budget.measure(left) + budget.measure(right) - 4)
        return left + right
    return check_number(left + right)


@define("operator", "*", "number|text|list number", _infer_product)
def compute_product(budget: EvaluationBudget, left: Json, right: Json) -> Json:
    if not isinstance(left, (str, list)):
        return check_number(left * right)
    if type(right) is not int:
        raise InvalidArgumentError(f"{describe_value(left)} can only be repeated an integer number of times")
    if not left or right <= 0:
        return left[:0]
    size = (len(left) if isinstance(left, str) else budget.measure(left)) * right
    budget.check_size(size)
    budget.charge(size * (2 if isinstance(left, str) else 15))
    return left * right


def _define_arithmetic(symbol: str, apply: Callable[[Json, Json], Json], *, keeps_integer: bool) -> None:
    @define("operator", symbol, "number number", _infer_numeric if keeps_integer else NUMBER)
    def compute(left: Json, right: Json) -> Json:
        try:
            return check_number(apply(left, right))
        except ZeroDivisionError:
            raise InvalidArgumentError("division by zero") from None


_define_arithmetic("-", operator.sub, keeps_integer=True)
_define_arithmetic("/", operator.truediv, keeps_integer=False)
_define_arithmetic("//", operator.floordiv, keeps_integer=True)
_define_arithmetic("%", operator.mod, keeps_integer=True)
# A large power is computed in floating point, where it overflows immediately.
_define_arithmetic("**", lambda base, power: (float(base) if abs(power) > 64 else base) ** power, keeps_integer=False)


def _is_comparable(left: Type, right: Type) -> bool:
    lengths = {len(t.items) for t in (left, right) if isinstance(t, ListType) and t.items is not None}
    first, second = (set(map(get_family, get_kinds(t))) for t in (left, right))
    return len(lengths) < 2 and ("any" in first | second or bool(first & second))


_define_equality = partial(define, roles="any any", per_character=0, per_item=0)


@_define_equality("operator", "==", returns=lambda a, b: BOOLEAN if _is_comparable(a, b) else make_literal(False))
@_define_equality("test", "eq, equalto, ==", returns=BOOLEAN)
def is_equal(budget: EvaluationBudget, value: Json, other: Json) -> bool:
    if type(value) is type(other) and isinstance(value, (str, list, dict)) and len(value) == len(other):
        budget.charge(len(value) // 4 if isinstance(value, str) else budget.measure(value) * 4)
    return value == other and _has_same_booleans(budget, value, other)


def _has_same_booleans(budget: EvaluationBudget, value: Json, other: Json) -> bool:
    """Return whether two values that Python finds equal also agree on booleans, since `1 == True`."""
    if type(value) is not list and type(value) is not dict:
        return (type(value) is bool) == (type(other) is bool)
    if value is other:
        return True
    budget.charge(len(value) * 100)
    keys = value if type(value) is dict else range(len(value))
    return all(type(value[key]) is str or _has_same_booleans(budget, value[key], other[key]) for key in keys)


@_define_equality("operator", "!=", returns=lambda a, b: BOOLEAN if _is_comparable(a, b) else make_literal(True))
@_define_equality("test", "ne, !=", returns=BOOLEAN)
def is_unequal(budget: EvaluationBudget, value: Json, other: Json) -> bool:
    return not is_equal(budget, value, other)


def _define_ordering(symbol: str, words: str, apply: Callable[[Json, Json], bool]) -> None:
    @define("operator", symbol, "number|text number|text", BOOLEAN, same_type=True)
    @define("test", f"{words}, {symbol}", "number|text number|text", BOOLEAN, same_type=True)
    def compare(value: Json, other: Json) -> bool:
        return apply(value, other)


_define_ordering("<", "lt, lessthan", operator.lt)
_define_ordering("<=", "le", operator.le)
_define_ordering(">", "gt, greaterthan", operator.gt)
_define_ordering(">=", "ge", operator.ge)


@define("operator", "in", "any text|list|map", BOOLEAN, per_character=5, per_item=0)
@define("test", "in", "any text|list|map", BOOLEAN, per_character=5, per_item=0)
def is_in(budget: EvaluationBudget, value: Json, container: Json) -> bool:
    if isinstance(container, dict):
        return type(value) in (str, int) and str(value) in container
    if isinstance(container, list):
        size = budget.measure(value)
        budget.charge(len(container) * (20 + (size * 4 if isinstance(value, (list, dict)) else size // 8)))
        if isinstance(value, (list, dict)) or value in (0, 1):
            return any(_has_same_booleans(budget, value, item) for item in container if item == value)
    elif not isinstance(value, str):
        raise InvalidArgumentError(f"only a string can be found in a string, not {describe_value(value)}")
    return value in container


@define("operator", "not in", "any text|list|map", BOOLEAN, per_character=5, per_item=0)
def is_not_in(budget: EvaluationBudget, value: Json, container: Json) -> bool:
    return not is_in(budget, value, container)


@define("operator", "~", "list", STRING, per_item=200)
def join_strings(budget: EvaluationBudget, parts: list[Json]) -> str:
    return budget.join([budget.to_text(part) for part in parts])


@define("operator", "[:]", "text|list int|null int|null int|null", infer_same_shape, per_character=0, per_item=0)
def slice_value(budget: EvaluationBudget, value: Json, start: int | None, stop: int | None, step: int | None) -> Json:
    if step == 0:
        raise InvalidArgumentError("the step of a slice cannot be zero")
    if step and isinstance(value, str) and not value.isascii():  # a step can skip the markers of a mask
        budget.charge(len(value) * 3)
        return track_masks(operator.getitem)(value, slice(start, stop, step))
    part = value[start:stop:step]
    budget.charge(len(part) * (3 if isinstance(part, str) else 15))
    return part


@define("function", "range", "int int int", make_array(INTEGER))
def build_range(budget: EvaluationBudget, start: int, stop: int | None = None, step: int = 1) -> list[int]:
    if step == 0:
        raise InvalidArgumentError("the step of a range cannot be zero")
    numbers = range(start) if stop is None else range(start, stop, step)
    budget.charge(max(0, (numbers.stop - numbers.start) // numbers.step) * 200)
    return list(numbers)

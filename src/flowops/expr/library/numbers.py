"""Filters on numbers."""

import decimal
import re

from flowops._utils.json import Json
from flowops.expr.functions import define
from flowops.expr.types import INTEGER, NUMBER, UNKNOWN
from flowops.expr.values import EvaluationBudget, InvalidArgumentError, check_number

_DECIMAL = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,4})?", re.A)


def _parse_number(value: Json) -> Json:
    """Parse `value` as a number, or return None."""
    if isinstance(value, str):
        text = value.strip()
        if not _DECIMAL.fullmatch(text):
            return None
        return int(text) if text.lstrip("+-").isdigit() else check_number(float(text))
    return value if type(value) in (int, float) else None


def _apply_default(found: Json, default: Json) -> Json:
    if found is None and default is UNKNOWN:
        raise InvalidArgumentError("the value is not a number")
    return default if found is None else found


@define("filter", "int", "number|text|null int", INTEGER)
def to_int(value: Json, default: Json = UNKNOWN) -> Json:
    return check_number(int(_apply_default(_parse_number(value), default)))


@define("filter", "float", "number|text|null number", NUMBER)
def to_float(value: Json, default: Json = UNKNOWN) -> Json:
    return check_number(float(_apply_default(_parse_number(value), default)))


@define("filter", "abs", "number", lambda t: INTEGER if t.kind == "integer" else NUMBER)
def to_absolute(value: Json) -> Json:
    return check_number(abs(value))


@define("filter", "round", "number int text", lambda _, digits, __: INTEGER if digits.value == 0 else NUMBER, sample=1)
def to_rounded(budget: EvaluationBudget, value: Json, precision: int = 0, method: str = "common") -> Json:
    """Round the decimal representation, halves away from zero, so that 2.675 gives 2.68."""
    budget.charge(2500)
    modes = {"common": decimal.ROUND_HALF_UP, "ceil": decimal.ROUND_CEILING, "floor": decimal.ROUND_FLOOR}
    if method not in modes:
        raise InvalidArgumentError("the method must be common, ceil or floor")
    if abs(precision) > 20:
        raise InvalidArgumentError("the precision must be between -20 and 20")
    unit = decimal.Decimal(1).scaleb(-precision)
    rounded = decimal.Decimal(repr(value)).quantize(unit, modes[method], decimal.Context(prec=400))
    return check_number(float(rounded) if precision > 0 and type(value) is float else int(rounded))

"""Filters on strings."""

import re

from flowops._utils.json import Json
from flowops.expr.functions import define
from flowops.expr.types import INTEGER, STRING, make_array
from flowops.expr.values import EvaluationBudget, InvalidArgumentError, require_value

_WORD = re.compile(r"[^-\s({\[<]+")
_PLACEHOLDER = re.compile(r"%(?:%|[-+ 0#]*(\d{0,9})(?:\.(\d{1,9}))?([sdifeEgGxXo]))?")


@define("filter", "string", "printed", STRING, per_character=0)
def to_string(value: str) -> str:
    return value


@define("filter", "upper", "printed", STRING, per_character=6)
def to_upper(value: str) -> str:
    return value.upper()


@define("filter", "lower", "printed", STRING, per_character=6)
def to_lower(value: str) -> str:
    return value.lower()


@define("filter", "capitalize", "printed", STRING, per_character=10)
def to_capitalized(value: str) -> str:
    return value.capitalize()


@define("filter", "title", "printed", STRING, per_character=200)
def to_title(value: str) -> str:
    return _WORD.sub(lambda word: word[0].capitalize(), value)


@define("filter", "trim", "printed text", STRING)
def trim(budget: EvaluationBudget, value: str, chars: str | None = None) -> str:
    budget.charge(len(value) * len(chars or "") // 2)
    return value.strip(chars)


@define("filter", "replace", "printed printed printed int", STRING, per_character=5)
def replace(budget: EvaluationBudget, value: str, old: str, new: str, count: int | None = None) -> str:
    times = value.count(old) if count is None or count < 0 else min(count, value.count(old))
    budget.check_size(len(value) + times * (len(new) - len(old)))
    budget.charge(times * (20 + len(new) * 2))
    return value.replace(old, new, times)


@define("filter", "split", "text text int", make_array(STRING), per_character=5, sample="")
def split(budget: EvaluationBudget, value: str, separator: str | None = None, maxsplit: int = -1) -> list[str]:
    if separator == "":
        raise InvalidArgumentError("the separator cannot be empty; `| list` gives the characters")
    max_parts = budget.work // 150 + 1
    parts = value.split(separator, max_parts if maxsplit < 0 else min(maxsplit, max_parts))
    budget.charge(len(parts) * 150)
    return parts


@define("filter", "lines", "text", make_array(STRING), per_character=5)
def split_lines(budget: EvaluationBudget, value: str) -> list[str]:
    return split(budget, value.replace("\r\n", "\n").removesuffix("\n"), "\n") if value else []


@define("filter", "wordcount", "printed", INTEGER, per_character=5)
def count_words(budget: EvaluationBudget, value: str) -> int:
    return len(split(budget, value))


@define("filter", "truncate", "printed int any text", STRING, per_character=1, sample="")
def truncate(value: str, length: int = 255, killwords: Json = False, end: str = "...") -> str:
    if length < len(end):
        raise InvalidArgumentError("`length` is less than the length of `end`")
    if len(value) <= length:
        return value
    kept = value[: length - len(end)]
    return (kept if killwords else kept.rsplit(" ", 1)[0]) + end


@define("filter", "indent", "printed int|text any any", STRING)
def indent(budget: EvaluationBudget, value: str, width: int | str = 4, first: Json = False, blank: Json = False) -> str:
    rows = split(budget, value, "\n")
    size = len(value) + len(rows) * (len(width) if isinstance(width, str) else max(width, 0))
    budget.check_size(size)
    budget.charge(size * 2 + len(rows) * 150)
    margin = width if isinstance(width, str) else " " * width
    return "\n".join(margin + row if (first if n == 0 else row or blank) else row for n, row in enumerate(rows))


@define("filter", "format", "text rest", STRING, per_character=10)
def format_(budget: EvaluationBudget, value: str, arguments: list[Json]) -> str:
    """Format printf-style, one placeholder at a time so that each width is checked against the budget."""
    pending = arguments[::-1]
    size = len(value)

    def fill(placeholder: re.Match[str]) -> str:
        nonlocal size
        budget.charge(1500)
        if placeholder[0] == "%%":
            return "%"
        if not placeholder[3] or not pending:
            raise InvalidArgumentError(
                "a `%` has no argument, or is not a placeholder such as %s, %d or %.2f; `%%` writes one"
            )
        argument = require_value(pending.pop())
        if placeholder[3] == "s":
            argument = budget.to_text(argument)
        elif type(argument) is not int and (type(argument) is not float or placeholder[3] in "xXo"):
            raise InvalidArgumentError("a numeric placeholder is given a value of another type")
        added = int(placeholder[1] or 0) + int(placeholder[2] or 0) + budget.measure(argument)
        size += added
        budget.check_size(size)
        budget.charge(added * 3)
        return str(placeholder[0] % argument)

    text = _PLACEHOLDER.sub(fill, value)
    if pending:
        raise InvalidArgumentError("there are more arguments than placeholders")
    return text

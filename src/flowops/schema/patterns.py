"""Bounds the cost of a schema's regular expressions.

Most patterns match in linear time and are left to the validator. The others are matched here, by the same library:
the worst case of each match must fit `MAX_STEPS`, and the deadline is checked between matches.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

lazy import jsonschema_rs

from flowops._utils.json import Json, JsonObject
from flowops.schema.budget import ValidationLimitError, current_budget

MAX_STEPS = 2**25  # bytes scanned by one match
MAX_BACKTRACKS = 2**20  # the library's default
_MAX_CHEAP_REPEATS = 12  # with more, the DFA may outgrow its cache, and then each byte costs a step per repetition
_STEPS_PER_REPEAT = 2

_ESCAPE_OR_CLASS = re.compile(r"\\[pPux]\{[^}]*\}|\\[^1-9k]|\[(?:\\.|[^]\\])*\]")
_COUNT = re.compile(r"\{(?:\d*,)?(\d+),?\}")
_FINITE = re.compile(r"\^(?!.*(?:[*+]|,\}))(?:[^|()]|\([^()]*\))*", re.S)  # anchored, with a maximum length
_TEMPERED = re.compile(r"\^\((?:\?:)?\(\?<?[=!][^*+{\\]*\)[*+]\$")  # `^((?!word).)*$`: no step scans ahead
_REPEATED_GROUP = re.compile(r"\)[*+{]")


@lru_cache(maxsize=4096)
def compile_bounded(pattern: str) -> BoundedPattern | None:
    """Return the bounded form of `pattern`, or None if it is always cheap or is invalid."""
    syntax = _ESCAPE_OR_CLASS.sub(".", pattern)
    if _compile(pattern, None):
        repeats = _count_repeats(syntax)
        is_cheap = repeats <= _MAX_CHEAP_REPEATS or _FINITE.fullmatch(syntax)
        return None if is_cheap else BoundedPattern(pattern, MAX_STEPS // (repeats * _STEPS_PER_REPEAT), "linear")
    if not _compile(pattern, MAX_BACKTRACKS):
        return None
    if _TEMPERED.fullmatch(syntax):
        return BoundedPattern(pattern, MAX_BACKTRACKS // 2, "tempered")
    # A lookaround in a loop scans the string once per character without ever backtracking.
    loops = any(re.search(r"\(\?<?[=!>]|\\", group) for group in _find_repeated_groups(syntax))
    return BoundedPattern(pattern, int(MAX_STEPS**0.5) if loops else MAX_STEPS // 8, "backtracking")


def _find_repeated_groups(syntax: str) -> list[str]:
    groups, starts = [], []
    for index, character in enumerate(syntax):
        if character == "(":
            starts.append(index)
        elif character == ")" and starts:
            group = syntax[starts.pop() : index]
            groups += [group] if _REPEATED_GROUP.match(syntax, index) else []
    return groups


def _count_repeats(syntax: str) -> int:
    """Estimate the number of automaton states that counted repetitions such as `{1,64}` add."""
    totals = [0]  # one per open group
    inner = 0
    for token in re.finditer(rf"{_COUNT.pattern}|.", syntax, re.S):
        if token[1]:
            totals[-1] += int(token[1]) * max(inner, 1) - inner
        inner = totals.pop() if token[0] == ")" and len(totals) > 1 else 0
        totals[-1] += inner
        totals += [0] if token[0] == "(" else []
    return sum(totals)


@lru_cache(maxsize=1024)
def _compile(pattern: str, backtrack_limit: int | None) -> jsonschema_rs.Validator | None:
    """Compile for the backtracking engine, or for the linear one if `backtrack_limit` is None."""
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit) if backtrack_limit else jsonschema_rs.RegexOptions()
    try:
        return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options, mask="the value")
    except ValueError:
        return None


class BoundedPattern(NamedTuple):
    """A pattern that is expensive on some strings, with the limits that keep one match within `MAX_STEPS`."""

    pattern: str
    max_bytes: int
    kind: Literal["linear", "tempered", "backtracking"]

    def find_mismatch(self, text: str) -> str | None:
        """Return why `text` does not match, or None. Raises `ValidationLimitError` if that is too costly to tell."""
        current_budget.get().check_deadline()
        size = len(text.encode())
        # Each backtrack may scan the whole string again. Powers of two keep the compiled variants few.
        scaled = min(MAX_STEPS >> size.bit_length(), MAX_BACKTRACKS)
        backtrack_limit = {"linear": None, "tempered": MAX_BACKTRACKS, "backtracking": scaled}[self.kind]
        if size <= self.max_bytes and (validator := _compile(self.pattern, backtrack_limit)):
            error = next(validator.iter_errors(text), None)
            if error is None or isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
                return error.message if error else None
        raise ValidationLimitError(f'a string of {size:,} bytes is too expensive to match against "{self.pattern}"')


class BoundedPatternKeyword:
    """The custom keyword that replaces `pattern` where `compile_bounded` applies."""

    def __init__(self, parent_schema: JsonObject, value: Json, schema_path: list[str | int]) -> None:
        self._pattern = compile_bounded(value)
        self._max_length = parent_schema.get("maxLength", MAX_STEPS)

    def validate(self, instance: Json) -> None:
        budget = current_budget.get()
        if budget.error or not self._pattern or type(instance) is not str or len(instance) > self._max_length:
            return  # a string above `maxLength` fails that keyword
        try:
            if mismatch := self._pattern.find_mismatch(instance):
                raise ValueError(mismatch)
        except ValidationLimitError as error:
            budget.error = error

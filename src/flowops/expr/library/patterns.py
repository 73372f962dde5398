"""Regular expression filters. RE2 matches in linear time for every pattern."""

import re
from collections.abc import Iterator
from functools import lru_cache
from time import thread_time_ns
from typing import Any

lazy import re2

from flowops._utils.json import Json
from flowops.expr.functions import define
from flowops.expr.types import ANY, BOOLEAN, NULL, STRING, Type, make_array, make_union
from flowops.expr.values import EvaluationBudget, InvalidArgumentError

MAX_PATTERN = 2000
_GROUP = re.compile(r"\\(?:(\d)|g<(\w{1,99})>|\\)", re.A)


@lru_cache(maxsize=128)
def compile_regex(pattern: str) -> Any:
    if len(pattern) > MAX_PATTERN:
        raise InvalidArgumentError(f"the pattern is longer than {MAX_PATTERN} characters")
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]  # the rest quotes the pattern
        raise InvalidArgumentError(f"the pattern is not a valid RE2 expression ({reason})") from None


def _iter_matches(budget: EvaluationBudget, text: str, pattern: str) -> Iterator[Any]:
    """Yield matches. RE2's work cannot be counted, so the worst case must fit and the CPU time is charged."""
    clock = thread_time_ns()
    regex = compile_regex(pattern)
    states = regex.programsize if re.search(r"\{\d", pattern) else min(regex.programsize, len(pattern))
    EvaluationBudget(budget.max_bytes, budget.work).charge(len(text) * states * 6)
    for match in regex.finditer(text):
        clock, before = thread_time_ns(), clock
        budget.charge(clock - before)
        yield match
    budget.charge(thread_time_ns() - clock)


def _get_groups(budget: EvaluationBudget, match: Any) -> Json:
    """Return the whole match, its only group, or an array of its groups."""
    groups = budget.collect(match.group(n + 1) or "" for n in range(match.re.groups))
    return groups if len(groups) > 1 else groups[0] if groups else match.group()


def _infer_groups(pattern: Type) -> Type:
    plain = isinstance(pattern.value, str) and pattern.value.count("(") <= 1
    return STRING if plain else ANY


@define("test", "matching", "text regex", BOOLEAN)
def has_match(budget: EvaluationBudget, value: str, pattern: str) -> bool:
    return next(_iter_matches(budget, value, pattern), None) is not None


@define("filter", "regex_search", "text regex", lambda _, pattern: make_union(_infer_groups(pattern), NULL))
def search_regex(budget: EvaluationBudget, value: str, pattern: str) -> Json:
    match = next(_iter_matches(budget, value, pattern), None)
    return _get_groups(budget, match) if match else None


@define("filter", "regex_findall", "text regex", lambda _, pattern: make_array(_infer_groups(pattern)))
def find_all_matches(budget: EvaluationBudget, value: str, pattern: str) -> list[Json]:
    return budget.collect(_get_groups(budget, match) for match in _iter_matches(budget, value, pattern))


@define("filter", "regex_replace", "text regex text", STRING)
def replace_matches(budget: EvaluationBudget, value: str, pattern: str, replacement: str) -> str:
    def expand_group(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        try:
            text = (match.group(int(name) if name.isdigit() else name) or "") if name else "\\"
        except IndexError:
            raise InvalidArgumentError("the replacement names a group that the pattern does not have") from None
        budget.charge(2000 + len(text) * 12)
        return text

    pieces, position = [], 0
    for match in _iter_matches(budget, value, pattern):
        budget.charge(len(replacement) * 12)
        pieces += [value[position : match.start()], _GROUP.sub(expand_group, replacement)]
        position = match.end()
    return budget.join([*pieces, value[position:]])

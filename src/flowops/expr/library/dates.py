"""Date filters. A date is an ISO 8601 string or a Unix timestamp; without a time zone it is in UTC."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from flowops._utils.json import Json, format_time
from flowops.expr.functions import define
from flowops.expr.types import INTEGER, STRING
from flowops.expr.values import EvaluationBudget, InvalidArgumentError

DATE_WORK = 4000
_DIRECTIVE = re.compile(r"%(-?.?)", re.S)
_PORTABLE = frozenset("aAbBdfGHIjmMpSuUVwWyYzZ%")


def _parse_date(budget: EvaluationBudget, value: Json) -> datetime:
    budget.charge(DATE_WORK)
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else datetime.fromtimestamp(value, UTC)
    except ValueError, OverflowError, OSError:
        raise InvalidArgumentError("the value is neither an ISO 8601 date nor seconds since 1970") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@define("filter", "date", "text|number text text", STRING, per_character=600, sample="2020-01-01")
def format_date(budget: EvaluationBudget, value: Json, format: str = "%Y-%m-%d", timezone: str | None = None) -> str:
    moment = _parse_date(budget, value)
    if timezone is not None:
        budget.charge(DATE_WORK * 3)
        try:
            moment = moment.astimezone(ZoneInfo(timezone))
        except KeyError, ValueError, OSError:
            raise InvalidArgumentError("the time zone is unknown; use a name such as Europe/Paris") from None

    def expand_directive(directive: re.Match[str]) -> str:
        letter = directive[1].removeprefix("-")
        if letter not in _PORTABLE:
            raise InvalidArgumentError("the format has an unknown `%` directive")
        text = moment.strftime("%" + letter)
        return (text.lstrip("0") or "0") if directive[1] != letter else text

    return format_time(moment) if format == "iso" else _DIRECTIVE.sub(expand_directive, format)


@define("filter", "date_add", "text|number number number number number number", STRING)
def add_duration(
    budget: EvaluationBudget,
    value: Json,
    days: float = 0,
    hours: float = 0,
    minutes: float = 0,
    seconds: float = 0,
    weeks: float = 0,
) -> str:
    return format_time(_parse_date(budget, value) + timedelta(days, seconds, minutes=minutes, hours=hours, weeks=weeks))


@define("filter", "timestamp", "text|number", INTEGER)
def to_timestamp(budget: EvaluationBudget, value: Json) -> int:
    return int(_parse_date(budget, value).timestamp() // 1)

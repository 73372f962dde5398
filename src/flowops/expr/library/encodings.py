"""Filters that encode and decode values."""

import base64
import html
import json
from urllib.parse import quote

from flowops._utils.json import Json, parse_json
from flowops.expr.functions import define
from flowops.expr.masks import preserve_masks
from flowops.expr.types import ANY, STRING
from flowops.expr.values import EvaluationBudget, InvalidArgumentError


@define("filter", "tojson, to_json", "any int", STRING, per_character=8)
def to_json(budget: EvaluationBudget, value: Json, indent: int | None = None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else budget.to_text(value)
    if not 0 <= indent <= 16:
        raise InvalidArgumentError("the indent must be between 0 and 16")
    chunks = []
    for chunk in json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value):
        budget.charge(500 + len(chunk) * 8)
        chunks.append(chunk)
    return budget.join(chunks)


@define("filter", "from_json", "text", ANY, per_character=8)
def from_json(budget: EvaluationBudget, value: str) -> Json:
    budget.charge((value.count("[") + value.count("{")) * 800 + value.count(",") * 120)
    try:
        return parse_json(value.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise InvalidArgumentError(f"the string is not JSON (line {error.lineno}, column {error.colno})") from None
    except ValueError as error:
        raise InvalidArgumentError(f"the string is not JSON ({error})") from None


@define("filter", "b64encode", "printed", STRING, per_character=8)
@preserve_masks
def encode_base64(value: str) -> str:
    return base64.b64encode(value.encode()).decode()


@define("filter", "b64decode", "text", STRING, per_character=20)
@preserve_masks
def decode_base64(value: str) -> str:
    """Decode, accepting line breaks, the URL-safe alphabet and missing padding, all common in APIs."""
    packed = "".join(value.splitlines()).strip().rstrip("=")
    try:
        return base64.b64decode(packed + "=" * (-len(packed) % 4), altchars=b"-_", validate=True).decode()
    except ValueError:
        raise InvalidArgumentError("the string is not base64 of UTF-8 text") from None


@define("filter", "urlencode", "any", STRING, per_character=0, per_item=2000)
def encode_url(budget: EvaluationBudget, value: Json) -> str:
    def quote_part(part: Json) -> str:
        data = budget.to_text(part).encode()
        budget.charge(len(data) * 60)
        return preserve_masks(lambda text: quote(text, safe=""))(data.decode())

    if isinstance(value, dict):
        return budget.join([f"{quote_part(key)}={quote_part(item)}" for key, item in value.items()], "&")
    return quote_part(value)


@define("filter", "escape, e", "printed", STRING, per_character=40)
def escape(value: str) -> str:
    return html.escape(value)


@define("filter", "path", "printed", STRING, per_character=0)
def mark_path(value: str) -> str:
    """Return `value` unchanged; the URL builder detects this filter and keeps the slashes."""
    return value

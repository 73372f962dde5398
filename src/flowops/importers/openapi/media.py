"""Selects among the media types of a request body or a response."""

import re
from collections.abc import Callable

from flowops._utils.json import JsonObject

_JSON = re.compile(r"\*/\*|application/\*$|\w+/([\w.*-]+\+)?json\s*(;|$)", re.IGNORECASE)
_TEXT = re.compile(
    r"text/|application/.*(xml|yaml|yml|json|javascript|graphql|sql|jwt|csv|urlencoded|diff|patch|html)", re.I
)


def is_json(media_type: str) -> bool:
    return bool(_JSON.match(media_type))


def is_text(media_type: str) -> bool:
    return is_json(media_type) or (bool(_TEXT.match(media_type)) and "openxmlformats" not in media_type)


def select_media_type(content: JsonObject, *predicates: Callable[[str], bool]) -> tuple[str | None, JsonObject]:
    """Return `application/json`, else the first media type that satisfies a predicate, else the first."""
    ranked = (name for test in ("application/json".__eq__, *predicates, bool) for name in content if test(name))
    chosen = next(ranked, None)
    return chosen, content.get(chosen or "") or {}

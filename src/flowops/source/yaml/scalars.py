"""Resolving plain YAML scalars: the core schema of YAML 1.2, restricted to JSON values."""

import math
import re

from flowops._utils.json import Json

_KEYWORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
# A leading zero makes a string: a postcode is not an octal number.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,19})|0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}")
_FLOAT = re.compile(
    r"[-+]?(?:(?:(?:0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?:0|[1-9][0-9]*)[eE][-+]?[0-9]+)"
)
_NUMBER_STARTS = frozenset("0123456789+-.")


def resolve_plain(text: str) -> Json:
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _INTEGER.fullmatch(text):
        # Past 64 bits most JSON readers would round it, so it stays as written.
        return number if -(2**63) <= (number := int(text, 0)) < 2**64 else text
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text

"""The parts of a secret that are secrets too: credentials by their position or key, and values that look random."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

from flowops._utils.json import iter_strings, parse_json
from flowops.steps.kinds.http.urls import parse_url

_MIN_PASSWORD_LENGTH = 4
_MIN_TARGET_LENGTH = 16  # a shorter path, such as /api/v2, is common in responses and holds no token
_PASSWORD_KEY = r"(?i)(pass(word|wd|phrase)|(?<!by)pass|pwd|secret|token|(api|access|private|secret).?key)$"
_AMBIGUOUS_KEY = r"(?i)(key|sig(nature)?|auth|credentials?)$"  # may also select an option, as in `auth=login`
_IDENTIFIER_KEY = r"(?i:(\b|_)id|name|host|server|cluster|email)$|I[dD]$"
_KEY_VALUE = (
    r"(?<![\w.-])([\w.-]+)(?: *= *|: +)"
    r"""(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|((?:(?![ &,]+[\w.-]+ *=| +#)[^;])+))"""
)
# Each matches at the start of a line, and captures a password.
_PASSWORD_PATTERNS = (
    r"(?:[\w+.:-]+://)?+[^/:@\s]*:([^\s?]*|(?![0-9]+[/?])[^\s@]*)@",  # a URL or DSN
    r"(?:jdbc:oracle:\w+:)?\w+/([^\s/]+)@",  # Oracle
    r"[^\s:]+:[0-9*]+:[^\s:]+:[^\s:]+:(.+)",  # .pgpass
    r"(?:machine .* )?password +([^\s=]\S*)",  # .netrc
    r"(?i)(?:bearer|basic|token) +(\S+)$",
)


def split_secret(secret: str) -> Iterator[str]:
    """Yield `secret` and each part of it that could leak alone."""
    text = secret.strip()  # as a header or a URL sends it
    yield from (secret, text)
    if (url := parse_url(text)) and len(url.target) >= _MIN_TARGET_LENGTH:
        yield url.target  # all that a webhook's server sees
    if user_password := re.fullmatch(r"[\w.@+-]+:(?!//|[0-9]{1,5}(?:/|$))(\S{4,})", text):
        yield user_password[1]
    yield from _find_credentials(text)


def _find_credentials(text: str) -> Iterator[str]:
    for key, value in _iter_fields(text):
        if value == text:
            continue
        if _is_credential(key, value):
            yield from (*split_secret(value), unquote(value), unquote_plus(value))
        else:
            yield from _find_credentials(value)


def _iter_fields(text: str) -> Iterator[tuple[str, str]]:
    """Yield the `(key, value)` pairs of `text`. A value's position may imply its key, or the key may be empty."""
    if text.startswith(("{", "[")):
        with suppress(ValueError):
            yield from ((str(path[-1]), value) for path, value in iter_strings(parse_json(text)))
            return
    for body in re.findall(r"(?s)-----BEGIN [^-]*-----(.*?)-----END", text):
        yield from (("private_key", line) for line in re.split(r"\s|\\[rn]", body) if re.fullmatch(r"[\w+/]+=*", line))
    if "\n" in text:
        yield from (("", line.strip()) for line in text.splitlines())
        return
    yield from (("password", match[1]) for pattern in _PASSWORD_PATTERNS if (match := re.match(pattern, text)))
    if user := re.match(r"[\w+.:-]+://([^/:@\s]+)\S*@", text):
        yield "", user[1]
    if url := parse_url(text):
        yield "", url.target
    pairs = [(match[1], match[match.lastindex or 0].strip()) for match in re.finditer(_KEY_VALUE, text)]
    yield from pairs or (("", word) for word in text.split())


def _is_credential(key: str, value: str) -> bool:
    if len(value) < _MIN_PASSWORD_LENGTH or value.lower() in ("true", "false", "null", "none"):
        return False
    if re.search(_PASSWORD_KEY, key):
        return True
    if re.search(_AMBIGUOUS_KEY, key):
        return not re.fullmatch(r"(?i)([a-z]{1,15}([ _-]|$))+", value)
    return not re.search(_IDENTIFIER_KEY, key) and _is_random(value)


def _is_random(value: str) -> bool:
    """Return whether `value` is a token or path in which case and digits alternate more often than in words."""
    runs = re.findall("[A-Za-z0-9]{12,}", value) if re.fullmatch(r"/\S*|[^\s=:]+=*", value) else []
    return any(len(re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", run)) * 3.5 > len(run) for run in runs)

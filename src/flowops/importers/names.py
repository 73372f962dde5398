"""Derive unique file names, identifiers and tool names from untrusted text."""

import re
import unicodedata
from collections.abc import Container
from itertools import count

from flowops._utils.casing import to_snake_case
from flowops.analysis.naming import MAX_LENGTH

# Windows reserves these device names, so a repository that contains one cannot be checked out there.
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]")
_WORD = re.compile(r"[^\W_]+")
_STOP_WORDS = {"a", "an", "the", "for", "of", "by", "in", "on", "with"}
_MAX_NON_LATIN_LENGTH = 48  # fits a file name at four bytes each


def to_identifier(text: str, fallback: str, limit: int = MAX_LENGTH) -> str:
    """Convert `text` to snake_case, dropping middle words to fit `limit`, since the ends are most distinctive."""
    words = (to_snake_case(text) or fallback).split("_")
    if words[0][0].isdigit():
        words.insert(0, fallback)
    del words[limit:-limit]  # bounds the loop below
    if len("_".join(words)) > limit:
        words = [words[0], *(word for word in words[1:] if word not in _STOP_WORDS)]
    while len(words) > 2 and len("_".join(words)) > limit:
        del words[len(words) // 2]
    return "_".join(words)[:limit].rstrip("_")


def has_non_latin_words(text: str) -> bool:
    """Return whether `text` has words in a script that snake_case drops."""
    return not text.isascii() and not all(map(to_snake_case, _WORD.findall(unicodedata.normalize("NFC", text))))


def to_file_stem(text: str, fallback: str) -> str:
    """Convert `text` to one path segment, keeping non-Latin letters."""
    words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    if has_non_latin_words(text):
        return "_".join(words)[:_MAX_NON_LATIN_LENGTH]
    stem = to_snake_case(text)[:MAX_LENGTH].rstrip("_") or fallback
    return f"{stem}_{fallback}" if _DEVICE.fullmatch(stem) else stem


def make_unique(name: str, used: Container[str], limit: int = MAX_LENGTH) -> str:
    """Return `name`, or it with the first available suffix `_2`, `_3`, truncated to fit `limit`."""
    if name not in used:
        return name
    suffixed = (f"{name[: limit - 1 - len(str(number))]}_{number}" for number in count(2))
    return next(candidate for candidate in suffixed if candidate not in used)


class NameAllocator:
    """Allocates unique names."""

    def __init__(self, limit: int = MAX_LENGTH) -> None:
        self._limit = limit
        self._used: set[str] = set()

    def allocate(self, preferred: str) -> str:
        name = make_unique(preferred, self._used, self._limit)
        self._used.add(name)
        return name

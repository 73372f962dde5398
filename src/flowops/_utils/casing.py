"""Converting a title or an identifier to snake case."""

import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse

_TRANSLITERATIONS = str.maketrans(
    {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D"}
    | {"'": "", "\N{RIGHT SINGLE QUOTATION MARK}": "", "\N{LATIN SMALL LETTER DOTLESS I}": "i"}
)
# "APIs" is one word; "APIData" is two.
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])")


@lru_cache(maxsize=65536)
def to_snake_case(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.translate(_TRANSLITERATIONS))
    unaccented = "".join(filterfalse(unicodedata.combining, letters))
    return "_".join(re.findall("[a-z0-9]+", _WORD_BREAK.sub(" ", unaccented).lower()))

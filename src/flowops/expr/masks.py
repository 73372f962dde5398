"""The in-band form of a mask: the text that stands in for an echoed credential during a run.

A mask is its visible text, interleaved with the encrypted original. That is written in Unicode noncharacters, which are
reserved for a program's internal use. So a mask survives loops, called flows and checkpoints, and what a filter leaves
of it can still be recognized.
"""

import re
from collections.abc import Callable
from hashlib import shake_128
from itertools import chain, zip_longest

from flowops._utils.json import MASK_DELIMITERS, Json

START, END = MASK_DELIMITERS
MASK = re.compile(f"{START}[^{START}{END}]*{END}")
_EMPTY_MASK = START + END  # no connection restores it
_TAG_BYTES = 6
_HEX_DIGITS, _MARKER_DIGITS = "0123456789abcdef", "".join(map(chr, range(0xFDE0, 0xFDF0)))
_MARKER_CHARACTERS = START + END + _MARKER_DIGITS
_VISIBLE_LETTER = re.compile(f"(?<=[{_MARKER_CHARACTERS}])[A-Za-z](?=[{_MARKER_CHARACTERS}])")
_PROBE = r"[\\/&;AaMmPp]{0,32}"  # also after filters have escaped it
_MARKER = re.compile(rf"{START}{_PROBE}|{END}|[\ufde0-\ufdef](?:{_PROBE}{START})?")
_VISIBLE_TEXT = re.compile(r"reda[cted*]*")  # base64 can change its first and last characters
# A filter that would have changed the original (`lower`, `to_json`, `escape`) changes the matching probe instead.
_PROBES = {"[A-Z]": "A", r'["\\\x00-\x1f]': "\\/", "[&<>'\"]": "&"}


def create_mask(key: str, original: str, visible: str) -> str:
    """Return the mask of `original`. It depends only on the arguments, so any replica can restore it."""
    tag = shake_128(ascii((key, original, visible)).encode()).digest(_TAG_BYTES)
    payload = tag + _apply_keystream(key, tag, original.encode(errors="surrogatepass"))
    digits = payload.hex().translate(str.maketrans(_HEX_DIGITS, _MARKER_DIGITS))
    probes = "".join(probe for pattern, probe in _PROBES.items() if re.search(pattern, original))
    return START + probes + "".join(chain.from_iterable(zip_longest(digits, visible, fillvalue=""))) + END


def decrypt_mask(key: str, mask: str) -> str | None:
    """Return the original of `mask`, or None if it was created with another `key` or has been changed."""
    digits = re.sub(f"[^{_MARKER_DIGITS}]", "", mask).translate(str.maketrans(_MARKER_DIGITS, _HEX_DIGITS))
    try:
        payload = bytes.fromhex(digits)
        original = _apply_keystream(key, payload[:_TAG_BYTES], payload[_TAG_BYTES:]).decode(errors="surrogatepass")
    except ValueError:
        return None
    return original if create_mask(key, original, strip_masks(mask)) == mask else None


def _apply_keystream(key: str, tag: bytes, data: bytes) -> bytes:
    return bytes(map(int.__xor__, data, shake_128(tag + ascii(key).encode()).digest(len(data)), strict=True))


def has_mask(text: str) -> bool:
    """Return whether `text` contains a mask, or part of one."""
    return not text.isascii() and any(map(text.__contains__, _MARKER_CHARACTERS))  # far faster than `_MARKER`


def strip_masks(text: str) -> str:
    """Replace each mask with its visible text."""
    return text if text.isascii() else _MARKER.sub("", text)


def preserve_masks(convert: Callable[[str], str]) -> Callable[[str], str]:
    """Wrap an encoding that would hide a mask. It converts the visible text, and marks the result as unsendable."""

    def convert_masked(value: str) -> str:
        if not has_mask(value):
            return convert(value)
        converted = convert(strip_masks(value))
        marked, count = _VISIBLE_TEXT.subn(lambda match: _mark_unsendable(match[0]), converted)
        return marked if count else _mark_unsendable(converted)

    return convert_masked


def track_masks(run: Callable[..., Json], index: int = 0) -> Callable[..., Json]:
    """Wrap a function that can separate the visible text of a mask in its argument `index` from the markers.

    It is run again with other visible text. Each string of its result that then differs is marked as unsendable.
    """

    def run_tracked(*args: Json) -> Json:
        result, value = run(*args), args[index]
        if type(value) is not str or not has_mask(value):
            return result
        return _mark_differences(result, run(*args[:index], _VISIBLE_LETTER.sub("z", value), *args[index + 1 :]))

    return run_tracked


def _mark_differences(result: Json, other: Json) -> Json:
    if result == other:
        return result
    if isinstance(result, list):
        others = other if isinstance(other, list) and len(other) == len(result) else [None] * len(result)
        return list(map(_mark_differences, result, others, strict=True))
    return _mark_unsendable(result) if isinstance(result, str) and not has_mask(result) else result


def _mark_unsendable(text: str) -> str:
    return _EMPTY_MASK.join(["", *text, ""])

"""The forms in which a secret can appear in text: escaped, base64-encoded or truncated."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from html.entities import codepoint2name
from string import ascii_letters, digits
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"
_MIN_BASE64_BYTES = 6  # the encoding of a shorter secret occurs by chance
_MIN_TRUNCATED_LENGTH = 12
_WORD_CHARACTER = "[A-Za-z0-9_+/~-]"
_TOKEN_CHARACTER = rf"(?:{_WORD_CHARACTER}|\.(?={_WORD_CHARACTER}))"  # not an ellipsis or a full stop
_LINE_BREAK = r"(?:[\r\n] *|\\[rn] *)"
_CHUNK_LENGTH = 2**15
# Most needles are long runs of base64 digits, and most text has no such run, which one search can tell.
_BASE64_RUN = b"A" * 16
_WRAPPED_LINE = b"A" * 56 + b"\n"
_CHARACTER_CLASSES = bytes.maketrans(f"{ascii_letters}{digits}+/\r\\".encode(), b"A" * 64 + b"\n\n")
_OTHER_ESCAPES = {" ": ["+"], "'": ["&apos;", "&#039;"]}


class Secret:
    """One secret string, with the means to find it."""

    def __init__(self, text: str) -> None:
        self.text = text
        # No encoder escapes a letter or digit, so every escaped form contains this run.
        self.core: str = max(re.findall("[A-Za-z0-9]+", text), key=len, default="")
        data = text.encode(errors="surrogateescape")
        escaped = (quote(data, ""), quote(data), quote_plus(data), json.dumps(text)[1:-1])
        self.base64_forms = dict(pair for form in dict.fromkeys([text, *escaped]) for pair in _list_base64_forms(form))
        token = text.rstrip("=")
        is_token = re.fullmatch("[A-Za-z0-9_+/.~-]{16,}", token)
        self._ends = [token[:_MIN_TRUNCATED_LENGTH], token[-_MIN_TRUNCATED_LENGTH:]] if is_token else []
        self.needles = {self.core, *self.base64_forms, *self._ends}  # text with none of these has no form of it
        self.short_needles = [needle for needle in self.needles if _BASE64_RUN not in _classify_characters(needle)]
        self.needle_length = max(map(len, self.needles))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Match the secret, escaped up to twice. Atomic groups keep a near miss from backtracking."""
        *words, last = re.findall("[^A-Za-z0-9]+[A-Za-z0-9]*|[A-Za-z0-9]+", self.text)
        start = "".join(f"(?>{_build_pattern(word, 2)}(?![A-Za-z0-9]))" for word in words)
        return re.compile(start + _build_pattern(last, 2))

    def find_spans(self, text: str, unwrapped: str) -> Iterator[tuple[int, int, str]]:
        """Yield the start, end and replacement of each form in `text`. `unwrapped` has its base64 lines joined."""
        if self.core in text:
            yield from ((*match.span(), REDACTED) for match in self.pattern.finditer(text))
        for encoded in filter(unwrapped.__contains__, self.base64_forms):
            pattern = ("" if unwrapped is text else f"{_LINE_BREAK}*").join(map(re.escape, encoded))
            yield from ((*match.span(), self.base64_forms[encoded]) for match in re.finditer(pattern, text))
        if any(map(text.__contains__, self._ends)):
            head, tail = map(re.escape, self._ends)
            token_start = rf"(?={_WORD_CHARACTER})(?<!{_WORD_CHARACTER})(?<!{_WORD_CHARACTER}\.)"
            rest = f"{_TOKEN_CHARACTER}{{0,{len(self.text)}}}"
            for pattern in (head + rest, token_start + rest + tail):
                for match in re.finditer(pattern, text):
                    # Lower-case words, as in `acme-production`, are a name that the token includes.
                    if match[0] in self.text and not re.fullmatch("([a-z]{1,12}[_./-])+[a-z]{0,12}", match[0]):
                        yield *match.span(), REDACTED


def find_secrets(secrets: Sequence[Secret], text: str | None) -> list[Secret]:
    """Return the `secrets` of which `text` may contain some form, or all of them if `text` is None."""
    if text is None or not secrets:
        return list(secrets)
    found: dict[str, Secret] = {}
    overlap = 2 * max(secret.needle_length for secret in secrets) if len(text) > _CHUNK_LENGTH else 0
    for start in range(0, len(text), _CHUNK_LENGTH):
        chunk = text[start : start + _CHUNK_LENGTH + overlap]
        has_run = _BASE64_RUN in _classify_characters(chunk)
        if has_run and (unwrapped := _unwrap_base64(chunk)) is not chunk:
            chunk += unwrapped
        for secret in secrets:
            if any(map(chunk.__contains__, secret.needles if has_run else secret.short_needles)):
                found[secret.text] = secret
    return list(found.values())


def replace_secrets(secrets: Iterable[Secret], text: str, replace: Callable[[str, str], str]) -> str:
    """Replace each form of `secrets` with `replace(original, visible)`. Forms that overlap are replaced as one."""
    unwrapped = _unwrap_base64(text)
    spans = [span for secret in secrets for span in secret.find_spans(text, unwrapped)]
    if not spans:
        return text
    merged: list[tuple[int, int, str]] = []
    for start, end, visible in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, visible))
        elif end > merged[-1][1]:
            merged[-1] = merged[-1][0], end, REDACTED
    pieces, position = [], 0
    for start, end, visible in merged:
        pieces += [text[position:start], replace(text[start:end], visible)]
        position = end
    return "".join([*pieces, text[position:]])


def _classify_characters(text: str) -> bytes:
    """Map each base64 digit to `A`, and each character that can start a line break to a newline."""
    return text.encode("ascii", "replace").translate(_CHARACTER_CLASSES)


def _unwrap_base64(text: str) -> str:
    is_wrapped = len(text) >= len(_WRAPPED_LINE) and _WRAPPED_LINE in _classify_characters(text)
    return re.sub(_LINE_BREAK, "", text) if is_wrapped else text


def _list_base64_forms(text: str) -> Iterable[tuple[str, str]]:
    """Yield the encoding of `text` at each alignment, with a replacement that keeps the enclosing base64 valid."""
    data = text.encode(errors="surrogateescape")
    filler = REDACTED.encode().ljust(len(data), b"*")
    for offset in range(3 if len(data) >= _MIN_BASE64_BYTES else 0):
        span = slice(-(-offset * 4 // 3), (offset + len(data)) * 4 // 3)  # the digits that depend on `data` alone
        yield b64encode(bytes(offset) + data)[span].decode(), b64encode(bytes(offset) + filler)[span].decode()


def _list_escapes(character: str) -> Iterable[str]:
    """List its URL, JSON, Markdown and HTML escapes. A duplicate would make a near miss take exponential time."""
    code = ord(character)
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
    in_json = [json.dumps(character)[1:-1], *([f"\\u{code:04x}"] if code <= 0xFFFF else [])]
    in_html = [f"&#{code};", f"&#x{code:x};", *([f"&{codepoint2name[code]};"] if code in codepoint2name else [])]
    escapes = dict.fromkeys([in_url, *in_json, f"\\{character}", *in_html, *_OTHER_ESCAPES.get(character, ())])
    return (escape for escape in escapes if escape != character)


def _build_pattern(text: str, depth: int) -> str:
    """Build a pattern for `text`, plain or escaped up to `depth` times."""

    def build_alternatives(symbol: re.Match[str]) -> str:
        escapes = (_build_pattern(escape * len(symbol[0]), depth - 1) for escape in _list_escapes(symbol[0][0]))
        return f"(?:(?i:{'|'.join(escapes)})|{re.escape(symbol[0])})"

    # Consecutive backslashes are escaped alike, or every way to partition them would be tried.
    return re.sub(r"\\+|[^A-Za-z0-9]", build_alternatives, text) if depth else re.escape(text)

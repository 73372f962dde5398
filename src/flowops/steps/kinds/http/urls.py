"""Building a URL from a template, so that a value is always encoded and selects only an allowed host."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urljoin, urlsplit

from flowops._utils.json import Json
from flowops.expr.evaluate import RenderedPart, to_text
from flowops.steps.runtime import StepError

# Stricter than RFC 3986, so that no two parsers can disagree on the host.
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
_URL = re.compile(rf"(?P<scheme>https?)://(?P<user>[^/?#@\\\s]*@)?{_HOST}(?P<rest>[/?#].*)?", re.I | re.S)
_HOSTS_ENTRY = re.compile(rf"\*|(?:(?P<scheme>https?)://)?(?P<below>\*\.)?{_HOST}(?(scheme)(?:/.*)?)", re.I)
_PREFIX_WITHOUT_PATH = re.compile(r"[^/?#]*(?:(?<=:)/|(?<![^:\s])//[^/?#]*)?")
URL_SYNTAX = "%/:?#[]@!$&'()*+,;="
_DEFAULT_PORTS = {"http": 80, "https": 443}

is_hosts_entry = _HOSTS_ENTRY.fullmatch


def includes_host(prefix: str) -> bool:
    return _PREFIX_WITHOUT_PATH.fullmatch(prefix) is None


class ParsedUrl(NamedTuple):
    """A parsed http or https URL."""

    scheme: str
    host: str
    port: int
    target: str  # the path and query, encoded
    user: str = ""  # `name:password`, as written before the host

    @property
    def origin(self) -> tuple[str, str, int]:
        return self.scheme, self.host, self.port

    @property
    def authority(self) -> str:
        return self.host if self.port == _DEFAULT_PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def credentials(self) -> tuple[str, str]:
        name, _, password = self.user.partition(":")
        return unquote(name), unquote(password)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.target}"

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    def with_query(self, values: Mapping[str, Json], replacing: Container[str] = ()) -> ParsedUrl:
        """Append `values` to the query, except pairs that it already has, as a next-page link does."""
        path, _, query = self.target.partition("?")
        kept = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in replacing]
        present = {pair for pair in self.query if pair[0] not in replacing} if kept else ()
        added = [f"{quote(key, '')}={quote(text, '')}" for key, text in to_pairs(values) if (key, text) not in present]
        return self._replace(target=f"{path}?{'&'.join(kept + added)}") if added else self

    def resolve(self, reference: str) -> ParsedUrl | None:
        try:
            return parse_url(urljoin(str(self), reference))
        except ValueError:
            return None

    def is_within(self, hosts: Iterable[str]) -> bool:
        return any(self._matches(entry) for entry in hosts)

    def _matches(self, entry: str) -> bool:
        allowed = _HOSTS_ENTRY.fullmatch(entry.lower())
        if allowed is None or entry == "*":
            return entry == "*"
        host, scheme = _encode_host(allowed["host"]), allowed["scheme"]
        port = int(allowed["port"] or _DEFAULT_PORTS.get(scheme, self.port))
        named = self.host.endswith(f".{host}") if allowed["below"] else self.host == host
        return named and port == self.port and scheme in (None, self.scheme)


def to_pairs(values: Mapping[str, Json]) -> list[tuple[str, str]]:
    """Flatten `values` to key-value pairs. An empty array or object keeps its key, or a filter would be lost."""
    return [pair for key, value in values.items() for pair in _iter_pairs(key, value, key)]


def _iter_pairs(key: str, value: Json, repeated: str) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict | list):
        yield key, to_text(value)
    elif not value:
        yield key, ""
    elif isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        yield from ((repeated, to_text(item)) for item in value)
    else:
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _iter_pairs(f"{key}[{name}]", item, f"{key}[{name}][]")


def _encode_host(host: str) -> str | None:
    try:
        return host.lower() if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return None


def parse_url(text: str) -> ParsedUrl | None:
    """Parse an http or https URL, keeping existing escapes and dropping the fragment. Return None if invalid."""
    found = _URL.fullmatch(text.strip())
    if found is None or (host := _encode_host(found["host"])) is None:
        return None
    scheme = found["scheme"].lower()
    port = int(found["port"] or _DEFAULT_PORTS[scheme])
    target = quote((found["rest"] or "").partition("#")[0], safe=URL_SYNTAX, errors="surrogateescape")
    return ParsedUrl(scheme, host, port, target, (found["user"] or "")[:-1]) if port < 2**16 else None


def require_url(text: str, label: str) -> ParsedUrl:
    url = parse_url(text)
    if url is None:
        raise StepError(f"{label} is not an http or https URL", withheld=text)
    return url


def join_url(base: ParsedUrl, path: Sequence[RenderedPart]) -> ParsedUrl:
    """Append `path` to `base`, keeping the query of `base`."""
    first = next((part for part in path if part.text), None)
    joined = first is not None and first.origin != "value" and first.text.startswith(("/", "?"))
    start = str(base._replace(target=base.path.rstrip("/"))) + ("" if joined else "/")
    url = require_url(_join_parts([RenderedPart(start, "trusted"), *path])[0], "the URL")._replace(user=base.user)
    if query := base.target.partition("?")[2]:
        return url._replace(target=f"{url.target}{'&' if '?' in url.target else '?'}{query}")
    return url


def build_url(parts: Sequence[RenderedPart], hosts: Sequence[str], api: ParsedUrl | None) -> ParsedUrl:
    """Build the URL of a step, and check its host against `hosts`. With `api`, it may be relative."""
    text, is_dynamic = _join_parts(parts)
    if api is not None:
        url = api._replace(target=api.path.rstrip("/") + "/").resolve(text.strip())
        text = text if url is None or url.user else str(url)
    url = require_url(text, "the URL")
    if is_dynamic and url.user:
        raise StepError("a URL that comes from a value may not contain a user name", withheld=text)
    if api is not None and url.origin == api.origin:
        return url._replace(user=api.user)
    if (is_dynamic or api is not None) and not url.is_within(hosts):
        allowed = "is not in the step's `hosts`" if api is None else "is neither the step's `api` nor in its `hosts`"
        raise StepError(f"the URL's host {allowed}", withheld=text)
    return url


def _join_parts(parts: Sequence[RenderedPart]) -> tuple[str, bool]:
    """Join `parts`, encoding each value for its position; also return whether a value affected the host."""
    text, is_dynamic, path_spans = "", False, []
    for index, (piece, origin) in enumerate(parts):
        if origin in ("literal", "trusted"):
            text += piece
        elif not text.strip():
            text, is_dynamic = (
                _validate_link(piece, continued=any(part.text[:1] == "/" for part in parts[index + 1 :])),
                True,
            )
        elif "?" in text or "#" in text:
            text += _encode_part(piece, origin)
        elif includes_host(text) or (origin == "path" and piece[:1] == "/" and _URL.fullmatch(text)):
            start, text = len(text), text + (quote(piece) if origin == "path" else _encode_part(piece, origin))
            path_spans.append((start, len(text)))
        else:
            text, is_dynamic = text + quote(piece, safe=":[]"), True
            path_spans.append((len(text), len(text)))  # in a relative URL, this is the first segment
    path = re.split("[?#]", text, maxsplit=1)[0].rstrip() + "/" if path_spans else ""
    for start, end in path_spans:
        for segment in path[path.rfind("/", 0, start) + 1 : path.find("/", min(end, len(path) - 1))].split("/"):
            if unquote(segment) in ("", ".", ".."):
                raise StepError("a value makes a segment of the URL empty, `.` or `..`")
    return text, is_dynamic


def _encode_part(piece: str, origin: str) -> str:
    return piece if origin == "encoded" else quote(piece, safe="")


def _validate_link(value: str, *, continued: bool) -> str:
    """Validate a value that starts the URL. It is a link, so it is not encoded."""
    link = value.strip().partition("#")[0]
    try:
        segments = urlsplit(link).path.split("/")
    except ValueError:
        segments = []
    if not link or not segments or any(unquote(segment) in (".", "..") for segment in segments):
        raise StepError("a value that starts the URL is empty, is not a URL, or has a `.` or `..` in its path")
    if continued and "?" in link:
        raise StepError("a value that starts the URL has a query, so the path that follows would become part of it")
    return link

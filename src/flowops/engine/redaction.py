"""Redaction of every secret in data that leaves the process: results, errors, logs, traces and prompts."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from threading import Lock

from pydantic_core import PydanticSerializationError, to_json

from flowops._utils.json import Json
from flowops.engine.secret_forms import REDACTED, Secret, find_secrets, replace_secrets
from flowops.engine.secret_parts import split_secret
from flowops.expr.masks import MASK, has_mask, strip_masks

_MAX_TOKENS = 64


class Redactor:
    """Redact the known secrets. It outlives reloads, since an upstream may echo a secret that was since removed."""

    def __init__(self) -> None:
        self.secrets: list[Secret] = []
        self._declared: dict[str, list[Secret]] = {}  # each with its parts
        self._tokens: dict[str, list[Secret]] = {}
        self._lock = Lock()  # a reload adds secrets from its own thread

    def add_secrets(self, values: Iterable[str]) -> None:
        with self._lock:
            for value in set(values) - self._declared.keys():
                self._declared[value] = [Secret(part) for part in dict.fromkeys(split_secret(value)) if part]
            self._collect_secrets()

    def add_token(self, token: str) -> None:
        """Add a credential that was fetched or derived at run time, and drop the oldest beyond `_MAX_TOKENS`."""
        if token in self._tokens:
            return
        with self._lock:
            self._tokens[token] = [Secret(token)]
            if len(self._tokens) > _MAX_TOKENS:
                del self._tokens[next(iter(self._tokens))]
            self._collect_secrets()

    def get_parts(self, value: str) -> Sequence[Secret]:
        """Return the secret or token `value` and its parts."""
        return self._declared.get(value) or self._tokens.get(value, ())

    def _collect_secrets(self) -> None:
        groups = (*self._declared.values(), *self._tokens.values())
        self.secrets = list({secret.text: secret for group in groups for secret in group}.values())

    def is_masked(self, text: str) -> bool:
        """Return whether `text` contains a mask, or part of one. With no known secret, a lone marker is data."""
        return has_mask(text) and bool(self.secrets or MASK.search(text))

    def redact(self, value: Json) -> Json:
        """Return `value` with each secret replaced by `[redacted]`, and each mask by its visible text."""
        # One search of the serialized value is far cheaper than a walk, and nearly always finds nothing.
        text = value if isinstance(value, str) else serialize(value)
        secrets = find_secrets(self.secrets, text)
        if not secrets and not self.is_masked(text or ""):
            return value

        @lru_cache  # keys repeat
        def redact_text(text: str) -> str:
            pieces = strip_masks(text).split(REDACTED)  # a short secret must not match inside it
            return REDACTED.join([replace_secrets(secrets, piece, lambda _, visible: visible) for piece in pieces])

        return map_scalars(value, redact_text, dict.fromkeys((secret.text for secret in secrets), REDACTED))

    def has_secret(self, content: bytes) -> bool:
        """Return whether `content` contains a secret, other than one so short that it can occur by chance."""
        return any(
            re.search(secret.pattern.pattern.encode(errors="surrogateescape"), content)
            for secret in self.secrets
            if secret.base64_forms and secret.core.encode() in content
        )


def serialize(value: Json) -> str | None:
    """Return `value` as JSON to search in, or None if it has a lone surrogate or nests too deeply."""
    try:
        return to_json(value).decode()
    except PydanticSerializationError:
        return None


def map_scalars(value: Json, convert: Callable[[str], Json], numbers: dict[str, str]) -> Json:
    """Copy `value`, converting its strings and keys, and replacing the integers over 999 that `numbers` lists."""
    copies: list[Json] = [[value]]  # no recursion: a value may nest as deep as the JSON parser allows
    for container in copies:
        for key, item in enumerate(container) if isinstance(container, list) else container.items():
            if isinstance(item, str):
                container[key] = convert(item)
            elif isinstance(item, list):
                container[key] = item.copy()
                copies.append(container[key])
            elif isinstance(item, dict):
                container[key] = {str(convert(name)): entry for name, entry in item.items()}
                copies.append(container[key])
            elif type(item) is int and item > 999:
                container[key] = numbers.get(str(item), item)
    return copies[0][0]

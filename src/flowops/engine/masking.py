"""Masking of the credentials that a connection echoes, so that no filter can disguise them on the way to a result."""

import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import quote, unquote

from flowops._utils.json import Json, JsonObject
from flowops.engine.redaction import Redactor, map_scalars, serialize
from flowops.engine.secret_forms import REDACTED, find_secrets, replace_secrets
from flowops.expr.masks import END, MASK, START, create_mask, decrypt_mask, has_mask
from flowops.steps.kinds.http.urls import URL_SYNTAX
from flowops.steps.runtime import StepError

_NUMBER_PREFIX = '"number '  # the quote adds the probe for `to_json`, which would write the number as a string
_INEXACT_VALUE = re.compile(f"{START}(\ufffd|[0-9eE.+-]+){END}")  # see `parse_json`
_ENCODED_MARKER_PREFIX = quote(START)[:6]
_ENCODED_MASK = re.compile(f"{quote(START)}(?:(?!{quote(START)}).)*?{quote(END)}")


class Masker:
    """Restore the masks in one request to `connection`, and mask the `credentials` that it carries in its response."""

    def __init__(self, redactor: Redactor, connection: str, credentials: Iterable[str]) -> None:
        self._redactor = redactor
        self._connection = connection
        self._originals: dict[str, Json] = {}
        self._carried = [part for value in credentials for part in redactor.get_parts(value)]
        # A declared secret, which every replica knows, unlike a fetched token.
        self._key = f"{connection} {self._carried[0].text if self._carried else ''}"

    def add_token(self, token: str) -> None:
        """Add a credential that was fetched or derived for this request."""
        self._redactor.add_token(token)
        self._carried += self._redactor.get_parts(token)

    def mask(self, response: JsonObject) -> JsonObject:
        """Mask the values of `response`. Its own keys are flowops's, and stay as they are."""
        if not self._carried:
            return response
        if not (secrets := find_secrets(self._carried, serialize(response))):
            return response
        mask_original = cache(lambda original, visible: create_mask(self._key, original, visible))

        def mask_text(text: str) -> str:
            return replace_secrets(secrets, text, mask_original)

        numbers = {secret.text: mask_original(_NUMBER_PREFIX + secret.text, REDACTED) for secret in secrets}
        return {key: map_scalars(value, mask_text, numbers) for key, value in response.items()}

    def restore(self, value: Json) -> Json:
        """Return `value` with the original of each mask. Raise `StepError` if one cannot be restored."""
        searched = serialize(value)
        return map_scalars(value, self._restore_text, {}) if searched is None or has_mask(searched) else value

    def restore_target(self, target: str) -> str:
        """Restore the masks in the percent-encoded path and query of a URL."""

        def restore_encoded(match: re.Match[str]) -> str:
            is_link = "[" in match[0]  # a link is taken as written; any other value is fully encoded
            return quote(str(self._restore_text(unquote(match[0]))), URL_SYNTAX if is_link else "")

        if _ENCODED_MARKER_PREFIX in target:
            target = _ENCODED_MASK.sub(restore_encoded, target)
            self.reject_masks([unquote(target)])
        return target

    def reject_masks(self, texts: Iterable[str]) -> None:
        """Raise `StepError` if any of `texts` contains a mask, or part of one."""
        if text := next(filter(self._redactor.is_masked, texts), None):
            raise _create_mask_error(text)

    def _restore_text(self, text: str) -> Json:
        if not has_mask(text):
            return text
        restored = MASK.sub(lambda match: str(self._get_original(match[0])), text)
        self.reject_masks([restored])
        return self._get_original(text) if MASK.fullmatch(text) else restored  # a number keeps its type

    def _get_original(self, mask: str) -> Json:
        """Return the original of `mask`, or raise `StepError` if this connection did not produce it."""
        if mask in self._originals:
            return self._originals[mask]
        keys = [self._key, f"{self._connection} ", *(f"{self._connection} {s.text}" for s in self._redactor.secrets)]
        original = next(filter(None, (decrypt_mask(key, mask) for key in keys)), None)
        if original is None:
            raise _create_mask_error(mask)
        text = original.removeprefix(_NUMBER_PREFIX)
        # The response may echo it again.
        if secrets := [secret for secret in self._redactor.secrets if any(secret.find_spans(text, text))]:
            self._carried += secrets
        else:
            self.add_token(text)  # another process fetched it
        return self._originals.setdefault(mask, text if text == original else int(text))


def _create_mask_error(text: str) -> StepError:
    if _INEXACT_VALUE.search(text):
        reason = "a lone surrogate or a number past 1e308 from a response, which cannot be sent unchanged"
    else:
        reason = (
            "a masked credential, which can only be sent back unchanged to the connection that returned it, "
            "and never in `argv` or `cwd`"
        )
    return StepError(f"the request was not sent: it contains {reason}")


def mark_redactions(response: JsonObject) -> Json:
    """Turn `[redacted]` in the reply to a redacted prompt into a mask that no connection restores."""
    mask = create_mask("prompt", "", REDACTED)
    return map_scalars(response, lambda text: text.replace(REDACTED, mask), {})

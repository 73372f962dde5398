"""OAuth tokens, by the client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import re
import time
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode

from flowops.connectors.http.client import HttpClient
from flowops.connectors.reservation import Reservation
from flowops.engine.redaction import Redactor
from flowops.steps.kinds.http.request import (
    HttpRequest,
    OAuthClientConfig,
    encode_basic_credentials,
    format_error_code,
    to_status_error,
)
from flowops.steps.runtime import StepError

RENEWAL_MARGIN_SECONDS = 60.0
DEFAULT_LIFETIME_SECONDS = 300.0
_MAX_RESPONSE_BYTES = 2**20


@dataclass
class _CachedToken:
    token: str = ""
    renew_at: float = 0.0
    failure: StepError | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class OAuthTokenCache:
    """Caches tokens. Concurrent calls share one fetch and its failure; if it is cancelled, the next call fetches."""

    def __init__(self, transport: HttpClient) -> None:
        self._transport = transport
        self._cached: defaultdict[OAuthClientConfig, _CachedToken] = defaultdict(_CachedToken)

    async def get(self, grant: OAuthClientConfig, peer: str, redactor: Redactor) -> str:
        cached = self._cached[grant]
        if time.monotonic() >= cached.renew_at:
            earlier_failure = cached.failure
            async with cached.lock:
                if cached.failure is not None and cached.failure is not earlier_failure:
                    raise copy(cached.failure)
                if time.monotonic() >= cached.renew_at:
                    try:
                        cached.token, cached.renew_at = await self._fetch(grant, peer, redactor)
                    except StepError as error:
                        error.delivery, error.details = "unsent", {}  # the step's own request was not sent
                        cached.failure = copy(error)
                        raise
        return cached.token

    def invalidate(self, grant: OAuthClientConfig, token: str) -> None:
        if self._cached[grant].token == token:
            self._cached[grant].renew_at = 0.0

    async def _fetch(self, grant: OAuthClientConfig, peer: str, redactor: Redactor) -> tuple[str, float]:
        """Request a token; return it with the monotonic time at which to renew it."""
        form = {"grant_type": "client_credentials", "scope": " ".join(grant.scopes), "audience": grant.audience}
        headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        if grant.sends_secret_in_form:
            form |= {"client_id": grant.client_id, "client_secret": grant.client_secret}
        else:
            user, password = quote_plus(grant.client_id), quote_plus(grant.client_secret)  # RFC 6749, section 2.3.1
            redactor.add_token(credentials := encode_basic_credentials(user, password))
            headers["authorization"] = f"Basic {credentials}"
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        request = HttpRequest(f"the token endpoint of {peer}", "POST", grant.token_url, headers, body, {})
        requested_at = time.monotonic()
        try:
            response = await self._transport.exchange(request, _MAX_RESPONSE_BYTES, Reservation())
        except StepError as error:
            error.withheld = None  # a malformed response may still contain a token
            raise
        payload = response["body"] if isinstance(response["body"], dict) else {}
        if response["status"] >= 300:
            raise to_status_error(request.peer, response, format_error_code(payload.get("error")))
        token = payload.get("access_token")
        if not isinstance(token, str) or not re.fullmatch("[ -~]+", token):
            raise StepError(f"{request.peer} returned no `access_token`{format_error_code(payload.get('error'))}")
        seconds = str(payload.get("expires_in"))  # some providers send a string
        lifetime = float(seconds) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", seconds) else DEFAULT_LIFETIME_SECONDS
        return token, requested_at + max(lifetime - RENEWAL_MARGIN_SECONDS, lifetime / 2)

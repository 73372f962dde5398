"""Verification of JWTs against the published keys of an OpenID Connect provider."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from hashlib import sha256

import httpx2
import jwt
from mcp.server.auth.provider import AccessToken

from flowops._utils.json import Json, JsonObject
from flowops.model.auth import Oidc, validate_secure_url
from flowops.server.auth.claims import validate_claims

logger = logging.getLogger(__name__)

# Excludes `none`, and HMAC, which would let a public key be used as a shared secret.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_KEY_TTL_SECONDS = 300
_MIN_FETCH_INTERVAL_SECONDS = 1  # so that forged key ids cannot flood the provider
_FETCH_TIMEOUT_SECONDS = 5
_CLOCK_SKEW_SECONDS = 60  # for `nbf` and `iat`; `exp` is exact
_MAX_CACHED_TOKENS = 4096


class ProviderUnavailableError(Exception):
    """The token cannot be verified because the provider's keys cannot be fetched."""


class OidcVerifier:
    """Verifies JWTs, and caches the provider's keys and the verified tokens."""

    def __init__(self, settings: Oidc) -> None:
        self.settings = settings
        self._keys: list[JsonObject] = []
        self._verified: dict[bytes, AccessToken] = {}
        self._fetch: asyncio.Task[bool] | None = None
        self._attempted_at = self._fetched_at = -math.inf

    async def verify_token(self, token: str) -> AccessToken | None:
        """Return the token's grants, or None. The SDK checks `expires_at` on every request, also if cached."""
        if self._keys and time.monotonic() > self._fetched_at + _KEY_TTL_SECONDS:
            fetch, is_down = self._refresh(), self._attempted_at > self._fetched_at
            if not is_down:  # during an outage, use the cached keys without waiting
                await asyncio.shield(fetch)
        fingerprint = sha256(token.encode()).digest()
        if cached := self._verified.get(fingerprint):
            return cached
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            return None
        if header.get("alg") not in _ALGORITHMS:
            return None
        access = self._verify_with_keys(token, header)
        # An issuer with one key may omit `kid`. Then any failure may be due to a key rotation.
        if access is None and not (header.get("kid") and self._find_keys(header)):
            if not await asyncio.shield(self._refresh()) and not self._find_keys(header):
                raise ProviderUnavailableError
            access = self._verify_with_keys(token, header)
        if access:
            if len(self._verified) >= _MAX_CACHED_TOKENS:
                self._verified.clear()
            self._verified[fingerprint] = access
        return access

    def _verify_with_keys(self, token: str, header: JsonObject) -> AccessToken | None:
        for key in self._find_keys(header):
            with suppress(jwt.PyJWTError, ValueError, TypeError):
                return self._decode(token, header, jwt.PyJWK(key, header["alg"]))
        return None

    def _find_keys(self, header: JsonObject) -> list[JsonObject]:
        return [
            key
            for key in self._keys
            if header.get("kid") in (None, key.get("kid")) and key.get("alg") in (None, header["alg"])
        ]

    def _decode(self, token: str, header: JsonObject, key: jwt.PyJWK) -> AccessToken:
        claims = jwt.decode(
            token,
            key,
            algorithms=_ALGORITHMS,
            issuer=self.settings.issuer,
            audience=self.settings.audience,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iss", "aud"]},
        )
        validate_claims(header, claims, self.settings)
        granted = claims.get("scope") or claims.get("scp") or []
        client = str(claims.get("client_id") or claims.get("azp") or "oidc")
        return AccessToken(
            token="",
            client_id=client,
            subject=claims.get("sub"),
            scopes=granted.split() if isinstance(granted, str) else granted,
            expires_at=int(claims["exp"]),
        )

    def _refresh(self) -> asyncio.Task[bool]:
        """Start a key fetch, or return the one in progress."""
        if self._fetch is None or self._fetch.done():
            self._fetch = asyncio.create_task(self._fetch_keys())
        return self._fetch

    async def _fetch_keys(self) -> bool:
        await asyncio.sleep(max(0, self._attempted_at + _MIN_FETCH_INTERVAL_SECONDS - time.monotonic()))
        issuer = self.settings.issuer
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS), httpx2.AsyncClient() as client:
                metadata = await _fetch_json(client, f"{issuer.rstrip('/')}/.well-known/openid-configuration")
                if metadata["issuer"] != issuer:
                    raise ValueError(f"its metadata has the issuer `{metadata['issuer']}`")
                jwks = await _fetch_json(client, validate_secure_url(metadata["jwks_uri"]))
                keys = [key for key in jwks["keys"] if key.get("use", "sig") == "sig"]
        except Exception as error:  # a network failure, a missing $SSL_CERT_FILE, or a document of any other shape
            logger.warning("cannot fetch the keys of the issuer %s: %r", issuer, error)
            return False
        finally:
            self._attempted_at = time.monotonic()
        if keys != self._keys:
            self._verified.clear()
        self._keys, self._fetched_at = keys, self._attempted_at
        return True


async def _fetch_json(client: httpx2.AsyncClient, url: str) -> Json:
    return (await client.get(url)).raise_for_status().json()

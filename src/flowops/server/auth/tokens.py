"""Verification of bearer tokens: static tokens first, then OIDC."""

from collections.abc import Mapping
from hashlib import sha256
from hmac import compare_digest

from mcp.server.auth.provider import AccessToken

from flowops.model.auth import Auth
from flowops.server.auth.oidc import OidcVerifier


class BearerTokenVerifier:
    """Implements the SDK's `TokenVerifier`. Results omit the token, so it cannot be forwarded by mistake."""

    def __init__(self, auth: Auth, secrets: Mapping[str, str], oidc: OidcVerifier | None) -> None:
        self._oidc = oidc
        self._static = [
            (_hash_token(secrets[entry.secret]), AccessToken(token="", client_id=entry.secret, scopes=entry.scopes))
            for entry in auth.tokens
            if entry.secret in secrets  # a secret file that is emptied or removed revokes its token
        ]

    async def verify_token(self, token: str) -> AccessToken | None:
        if not token.strip():
            return None
        # Constant time: digests have equal length, and every one is compared.
        actual = _hash_token(token)
        if matches := [access for expected, access in self._static if compare_digest(expected, actual)]:
            return matches[0]
        return await self._oidc.verify_token(token) if self._oidc else None


def _hash_token(token: str) -> bytes:
    return sha256(token.strip().encode(errors="surrogateescape")).digest()

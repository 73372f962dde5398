"""Checks on a JWT with a valid signature: that it is an access token, and that it satisfies `oidc.require`."""

import re

from flowops._utils.json import Json, JsonObject
from flowops.model.auth import Oidc

# RFC 9068, and the values that Okta, Keycloak and Cognito give their access tokens.
_ACCESS_TOKEN_TYPES = {"at+jwt", "okta-internal-at+jwt", "bearer", "access", "access_token"}
# Some issuers use these claims for other purposes, so only the values that name another token type are rejected.
_VENDOR_TYPE_CLAIMS = ("token_type", "tokenType", "tokenName", "token_usage", "type")
_OTHER_TOKEN_TYPE = re.compile(r"(id|identity|refresh|offline|logout)([-_ ]?token)?", re.IGNORECASE)


class InvalidClaimsError(Exception):
    """The issuer signed the token, but it does not grant access. The message goes to the caller."""


def validate_claims(header: JsonObject, claims: JsonObject, settings: Oidc) -> None:
    """Raise InvalidClaimsError unless the JWT is an access token with the required claims."""
    declared = (header.get("typ"), claims.get("typ"), claims.get("token_use"))
    types = [each for each in declared if each and _normalize_type(each) not in ("jwt", "jose")]
    other_types = [each for each in types if _normalize_type(each) not in _ACCESS_TOKEN_TYPES]
    other_types += filter(_OTHER_TOKEN_TYPE.fullmatch, (str(claims.get(name)) for name in _VENDOR_TYPE_CLAIMS))
    if other_types:
        raise InvalidClaimsError(f"An access token is required, but this token's type is `{other_types[0]}`")
    if claim := _find_foreign_claim(claims, has_access_type=bool(types)):
        raise InvalidClaimsError(f"An access token is required, but `{claim}` marks this token as another type")
    for name, allowed in settings.require.items():
        # `True == 1` in Python, so the types are compared too.
        if not any(type(a) is type(b) and a == b for a in _to_list(claims.get(name)) for b in _to_list(allowed)):
            raise InvalidClaimsError(f"The token's `{name}` claim does not satisfy auth.oidc.require")


def _normalize_type(token_type: Json) -> str:
    return str(token_type).lower().removeprefix("application/")


def _find_foreign_claim(claims: JsonObject, *, has_access_type: bool) -> str | None:
    """Return a claim that only a logout token, a security event token or an ID token has."""
    foreign = ["events", "at_hash", "c_hash", "s_hash"]
    # Keycloak and Azure AD B2C copy `nonce` into access tokens, which name their scopes or their type.
    if not has_access_type and claims.keys().isdisjoint(("scope", "scp")):
        foreign.append("nonce")
    return next((name for name in foreign if name in claims), None)


def _to_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]

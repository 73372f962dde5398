"""Validation of an HTTP request's Host, Origin and bearer token."""

from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.routes import build_resource_metadata_url
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from flowops._utils.json import JsonObject
from flowops.engine.environment import Environment
from flowops.model.auth import LOOPBACK_HOSTS, Auth
from flowops.server.auth.claims import InvalidClaimsError
from flowops.server.auth.oidc import OidcVerifier, ProviderUnavailableError
from flowops.server.auth.tokens import BearerTokenVerifier
from flowops.server.principal import ANONYMOUS, Principal

_MAX_CACHED_ADDRESSES = 256


def format_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


class RequestAuthenticator:
    """Authenticates requests under the settings and secrets of one environment."""

    def __init__(
        self, environment: Environment, scopes: frozenset[str], bound_host: str, previous: RequestAuthenticator | None
    ) -> None:
        """`scopes` are the scopes of all tools, and `bound_host` is the host that the server listens on."""
        self.environment = environment
        self._auth = auth = environment.settings.auth or Auth()
        self._scopes = sorted(scopes.union(auth.required_scopes))
        self._oidc: OidcVerifier | None = previous._oidc if previous else None  # keeps the fetched keys across reloads
        if self._oidc is None or self._oidc.settings != auth.oidc:
            self._oidc = OidcVerifier(auth.oidc) if auth.oidc else None
        self._backend = (
            BearerAuthBackend(BearerTokenVerifier(auth, environment.secrets, self._oidc))
            if auth.requires_token
            else None
        )
        self._resource = auth.oidc.public_url if auth.oidc else None
        self._hosts = [*LOOPBACK_HOSTS, format_url_host(bound_host), *auth.allowed_hosts]
        if self._resource:
            self._hosts.append(urlsplit(self._resource).netloc)
        self.cors_origins = {origin.lower().encode() for origin in auth.allowed_origins}
        self._valid_addresses: set[object] = set()

    def is_cached_address(self, scope: Scope, headers: dict[bytes, bytes]) -> bool:
        """Return whether `validate_address` has accepted this address. A duplicate header may hide another Host."""
        return _get_address_key(scope, headers) in self._valid_addresses and len(headers) == len(scope["headers"])

    async def validate_address(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        """Return an error response if Host or Origin is not allowed. This prevents DNS rebinding."""
        # The socket's own IP address cannot be rebound, and health probes use it.
        hosts = [*self._hosts, format_url_host(scope["server"][0])]
        origins = [f"{scheme}://{host}" for host in LOOPBACK_HOSTS for scheme in ("http", "https")]
        settings = TransportSecuritySettings(
            allowed_hosts=_add_port_wildcards(hosts),
            allowed_origins=_add_port_wildcards(origins) + self._auth.allowed_origins,
        )
        if rejection := await TransportSecurityMiddleware(settings).validate_request(Request(scope)):
            header = "Origin" if rejection.status_code == 403 else "Host"
            return Response(f"This {header} is not in auth.allowed_{header.lower()}s.\n", rejection.status_code)
        if len(self._valid_addresses) < _MAX_CACHED_ADDRESSES:
            self._valid_addresses.add(_get_address_key(scope, headers))
        return None

    async def authenticate(self, scope: Scope) -> Principal | Response:
        """Return the caller, or the 401, 403 or 503 response."""
        if self._backend is None:
            return ANONYMOUS
        connection, reason = HTTPConnection(scope), "A valid bearer token is required"
        try:
            result = await self._backend.authenticate(connection)
        except InvalidClaimsError as invalid:
            result, reason = None, str(invalid)
        except ProviderUnavailableError:
            return _build_error(
                503, "temporarily_unavailable", "The issuer's keys cannot be fetched", {"retry-after": "5"}
            )
        if result is None:
            # RFC 6750 omits the error code if the request had no token.
            error = "invalid_token" if "authorization" in connection.headers else None
            challenge = self.build_challenge(scope, error, self._scopes if self._oidc else [])
            return _build_error(401, "invalid_token", reason, challenge)
        access = result[1].access_token
        scopes, required = frozenset(access.scopes), self._auth.required_scopes
        if not scopes.issuperset(required):
            challenge = self.build_challenge(scope, "insufficient_scope", required)
            return _build_error(403, "insufficient_scope", f"Required scopes: {' '.join(required)}", challenge)
        # Only a static token never expires. The prefix prevents a JWT subject from impersonating one.
        kind = "token" if access.expires_at is None else "user" if access.subject else "client"
        return Principal(f"{kind}:{access.subject or access.client_id}", scopes, access.expires_at)

    def build_challenge(self, scope: Scope, error: str | None, scopes: list[str]) -> dict[str, str]:
        """Build the WWW-Authenticate header."""
        fields = {
            "realm": "flowops",
            "error": error,
            "scope": " ".join(dict.fromkeys([*scopes, *self._auth.required_scopes])),
            "resource_metadata": self._oidc and build_resource_metadata_url(AnyHttpUrl(self._get_resource_url(scope))),
        }
        return {"www-authenticate": "Bearer " + ", ".join(f'{key}="{value}"' for key, value in fields.items() if value)}

    def build_metadata(self, scope: Scope) -> JsonObject | None:
        """Build the RFC 9728 protected resource metadata, or return None without OIDC."""
        if self._auth.oidc is None:
            return None
        return {
            "resource": self._get_resource_url(scope),
            "resource_name": self.environment.settings.name,
            "authorization_servers": [self._auth.oidc.issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": self._scopes} if self._scopes else {}),
        }

    def _get_resource_url(self, scope: Scope) -> str:
        url = HTTPConnection(scope).url
        is_loopback = format_url_host(url.hostname or "") in LOOPBACK_HOSTS
        return self._resource or f"{'http' if is_loopback else 'https'}://{url.netloc}/mcp"


def _get_address_key(scope: Scope, headers: dict[bytes, bytes]) -> object:
    return headers.get(b"host"), headers.get(b"origin"), scope["server"]


def _add_port_wildcards(entries: list[str]) -> list[str]:
    return [form for entry in entries for form in (entry, f"{entry}:*")]


def _build_error(status: int, error: str, description: str, headers: dict[str, str]) -> Response:
    return JSONResponse({"error": error, "error_description": description}, status, headers)

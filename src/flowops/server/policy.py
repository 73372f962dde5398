"""The conditions under which a bundle may be served, at startup and at each reload."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from flowops.bundle.format import Bundle
from flowops.engine.environment import Environment
from flowops.server.options import ServeOptions
from flowops.server.request_state import KEY_BYTES


def has_auth(bundle: Bundle) -> bool:
    return bundle.settings.auth is not None and bundle.settings.auth.requires_token


def discard_short_state_key(environment: Environment) -> None:
    """Treat an `auth.state_key` shorter than `KEY_BYTES` as a missing secret."""
    auth, secrets = environment.settings.auth, environment.secrets
    if auth and (name := auth.state_key) and name in secrets and len(secrets[name].encode()) < KEY_BYTES:
        del secrets.found[name]
        secrets.missing[name] = (
            f"the secret `{name}` (`auth.state_key`) needs at least {KEY_BYTES} characters. "
            f"Generate one with `openssl rand -hex {KEY_BYTES}`"
        )
        environment.missing.append(secrets.missing[name])


def find_violations(options: ServeOptions, environment: Environment, *, had_auth: bool) -> list[str]:
    """Return the reasons why `environment` must not be served with `options`."""
    discard_short_state_key(environment)
    settings = environment.settings
    if options.address and settings.auth and settings.auth.oidc and (error := settings.auth.oidc.shared_issuer_error):
        return [error]
    if environment.missing or options.address is None or has_auth(environment.bundle):
        return environment.missing
    if had_auth:
        return ["this change would remove `auth` from a running server. If that is intended, restart it"]
    auth, bound_host = environment.settings.auth, options.address[0]
    exposures = [] if _is_loopback(bound_host) else [f"{bound_host} can be reached from other machines"]
    exposures += [
        f"`auth.allowed_hosts` admits requests for {host}, which is not a loopback host"
        for host in (auth.allowed_hosts if auth else ())
        if not _is_loopback(host)
    ]
    if options.no_auth or not exposures:
        return []
    return [
        f"{exposures[0]}, and flowops.yaml has no `auth.tokens` or `auth.oidc`. "
        "Add one, or pass --no-auth if a proxy in front of the server authenticates callers"
    ]


def _is_loopback(host: str) -> bool:
    """Accept a bare IP address, or `HOST[:PORT]` as in a URL."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False

"""The `auth` settings."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, model_validator
lazy from pydantic import AnyHttpUrl

from flowops._utils.json import Json
from flowops.model.base import Model, Scope, doc, match_regex

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_HOST = r"(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?"
# Issuers that sign a token with any audience for any of their users, each with the claims that, like `sub`, no other
# tenant can reproduce.
_SHARED_ISSUERS = {
    "https://accounts.google.com": "email hd",
    "https://token.actions.githubusercontent.com": "repository_owner_id repository_owner repository_id repository "
    "workflow_ref enterprise_id enterprise",
    "https://gitlab.com": "namespace_id namespace_path project_id project_path",
    "https://agent.buildkite.com": "organization_slug organization_id pipeline_id",
    "https://app.terraform.io": "terraform_organization_id terraform_organization_name terraform_project_id "
    "terraform_workspace_id terraform_full_workspace",
}


def validate_secure_url(url: str) -> str:
    """Require https or a loopback host: an attacker who can replace the keys in transit can forge tokens."""
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in [host.strip("[]") for host in LOOPBACK_HOSTS]:
        raise ValueError(f"`{url}` must use https, unless its host is loopback")
    return url


def _validate_claim_values(value: Json) -> Json:
    """Reject a bad value with one error, where the union would give one for each member."""
    values = value if isinstance(value, list) else [value]
    if not values or not all(isinstance(item, str | int) for item in values):
        raise ValueError("expected a string, an integer, a boolean, or a non-empty array of them")
    return value


ClaimValues = Annotated[str | int | bool | list[str | int | bool], BeforeValidator(_validate_claim_values)]
Url = Annotated[str, *match_regex(rf"https?://{_HOST}(?:/[A-Za-z0-9_.~%/:@+=-]*)?", "an http or https URL")]
HostName = Annotated[str, *match_regex(_HOST, "a host such as tools.example.com or tools.example.com:8443")]
Origin = Annotated[str, *match_regex(rf"[a-z][a-z0-9+.-]*://{_HOST}", "an origin such as https://app.example.com")]


class StaticToken(Model):
    """A bearer token that is one of the project's secrets."""

    secret: str = doc("The name of the secret that holds the token.")
    scopes: list[Scope] = doc("The scopes that the token grants.", list)


class Oidc(Model):
    """JWTs from an OpenID Connect provider."""

    issuer: Annotated[Url, AfterValidator(validate_secure_url)] = doc(
        "The provider's issuer URL, from which its keys are discovered."
    )
    audience: str = doc("The value that a token's `aud` claim must contain.", min_length=1)
    resource: Url | None = doc("The URL at which clients reach this server, if that is not the audience.", None)
    require: dict[str, ClaimValues] = doc("Claims that tokens must have, each with its allowed value or values.", dict)

    @property
    def shared_issuer_error(self) -> str | None:
        """The error if anyone can obtain an accepted token. Not a validator, so older bundles stay readable."""
        claims = _SHARED_ISSUERS.get(self.issuer.rstrip("/"), "").split()
        if not claims or not self.require.keys().isdisjoint(["sub", *claims]):
            return None
        return (
            f"{self.issuer} issues tokens for any audience to anyone, "
            f"so `auth.oidc.require` must name a claim that identifies your callers: {', '.join(claims)} or sub"
        )

    @property
    def public_url(self) -> str | None:
        url = self.resource or self.audience
        return url if url.startswith(("https://", "http://")) else None

    @model_validator(mode="after")
    def _validate_urls(self) -> Self:
        for url in filter(None, (self.issuer, self.public_url)):
            try:
                AnyHttpUrl(url), urlsplit(url).port
            except ValueError:
                raise ValueError(f"`{url}` is not a URL with a valid host and port") from None
        return self


class Auth(Model):
    """Authentication of callers over HTTP."""

    tokens: list[StaticToken] = doc("Static bearer tokens.", list)
    oidc: Oidc | None = doc("JWTs from an OpenID Connect provider.", None)
    required_scopes: list[Scope] = doc("Scopes that a token must have for any request.", list)
    state_key: str | None = doc("The name of the secret that encrypts paused runs. Replicas must share it.", None)
    allowed_hosts: list[HostName] = doc("Accepted Host header values, in addition to loopback hosts.", list)
    allowed_origins: list[Origin] = doc("Web origins that may call the server, in addition to loopback origins.", list)

    @model_validator(mode="after")
    def _validate_required_scopes(self) -> Self:
        if self.required_scopes and not self.requires_token:
            raise ValueError("`required_scopes` has no effect without `tokens` or `oidc`")
        return self

    @property
    def requires_token(self) -> bool:
        return bool(self.tokens or self.oidc)

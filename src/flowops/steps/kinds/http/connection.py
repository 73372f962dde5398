"""The `apis` section of the settings, and the field types that other HTTP connections share."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from flowops.model.base import Model, doc, match_regex, require_one
from flowops.steps.kind import ConnectionType
from flowops.steps.resources import ResourceType


def _reject_framing_header(name: str) -> str:
    if name.lower() in ("content-length", "transfer-encoding"):
        raise ValueError(f"`{name}` is set automatically from the body")
    return name


HeaderName = Annotated[
    str, *match_regex(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "a header's name"), AfterValidator(_reject_framing_header)
]
Headers = dict[HeaderName, str]
WebUrl = Annotated[str, *match_regex(r"(?:https?://|\{)[\s\S]+", "a URL that starts with `http://` or `https://`")]


class BasicAuth(Model):
    """HTTP basic authentication."""

    user: str = doc("The user name.")
    password: str = doc("The password, usually a secret.", "")


class OAuth(Model):
    """The OAuth client credentials grant. The token is cached until it expires."""

    token_url: WebUrl = doc("The URL of the token endpoint.")
    client_id: str = doc("The client's id.")
    client_secret: str = doc("The client's secret.")
    scopes: list[str] = doc("The scopes to request.", list)
    audience: str | None = doc("The audience to request, if the provider requires one.", None)
    client_auth: Literal["basic", "form"] = doc("How the client authenticates: HTTP basic, or form fields.", "basic")


class Api(Model):
    """An HTTP API."""

    url: WebUrl = doc("The base URL. A step's `path` is added to it.")
    headers: Headers = doc("Headers for every request.", dict)
    query: dict[str, str] = doc("Query values for every request, such as an API key.", dict)
    basic: BasicAuth | None = doc("A user name and password.", None)
    oauth: OAuth | None = doc("OAuth client credentials.", None)

    @model_validator(mode="after")
    def _validate_auth(self) -> Self:
        require_one(self, ("basic", "oauth"), or_none=True)
        return self


APIS = ConnectionType("apis", "Base URLs and credentials that `http` steps share.", Api, ResourceType("api"), order=1)

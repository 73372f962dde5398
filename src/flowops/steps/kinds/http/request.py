"""The request type and response handling that `http` and `llm` steps share."""

import re
from base64 import b64encode
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from typing import ClassVar, Literal, NamedTuple
from urllib.parse import urlencode
lazy from email.utils import parsedate_to_datetime

from pydantic_core import to_json

from flowops._utils.json import Json, JsonObject
from flowops.expr.evaluate import EvalContext, evaluate, to_text
from flowops.schema.validation import find_violations
from flowops.steps.kind import MockError
from flowops.steps.kinds.http.urls import ParsedUrl, to_pairs
from flowops.steps.mocks import merge_defaults
from flowops.steps.runtime import Delivery, StepError
lazy from flowops.schema.validation import SchemaValidator

ResponseFormat = Literal["json", "text", "bytes"]

BODY_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "body": "text/plain; charset=utf-8",
}
REDIRECTS = frozenset({301, 302, 303, 307, 308})
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# A gateway that timed out cannot say what its upstream did. 301, 302 and 303 lead to the result of a write that
# succeeded as often as to a login page; 307 and 308 ask for the request again, so it was not performed.
_DELIVERIES: dict[int, Delivery] = {429: "unsent", **dict.fromkeys((301, 302, 303, 502, 504), "unknown")}
_PHRASES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}


class OAuthClientConfig(NamedTuple):
    """The parameters of an OAuth client credentials grant."""

    token_url: ParsedUrl
    client_id: str
    client_secret: str
    scopes: tuple[str, ...]
    audience: str | None
    sends_secret_in_form: bool


@dataclass(slots=True)
class HttpRequest:
    """A request for the HTTP connector."""

    channel: ClassVar[str] = "http"

    peer: str  # the server's name in error messages
    method: str
    url: ParsedUrl
    headers: dict[str, str]  # names in lower case
    body: bytes | None
    fields: JsonObject  # the step's own keys, evaluated
    basic: tuple[str, str] | None = None
    oauth: OAuthClientConfig | None = None
    idempotent: bool = False  # a duplicate changes nothing and costs nothing
    redirect_hosts: Sequence[str] | None = None  # besides its own origin; None follows no redirect
    secret_names: Sequence[str] = ()  # those that the step itself sends
    connection: tuple[str, str] | None = None  # the section and name of its entry in the settings
    prompt: JsonObject | None = None  # in place of `body`: a chat completion, whose messages the connector redacts
    accepted_statuses: Container[int] = range(200, 300)
    response_format: ResponseFormat | None = None
    charset: str | None = None

    def to_json(self) -> JsonObject:
        return self.fields


def encode_basic_credentials(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def encode_body(key: str, value: Json) -> bytes:
    """Encode the value of a step's `json`, `form` or `body` key."""
    return to_json(value) if key == "json" else (urlencode(to_pairs(value)) if key == "form" else value).encode()


def render_headers(headers: Mapping[str, str], context: EvalContext) -> dict[str, str]:
    if not headers:
        return {}
    return {name: validate_header(name, to_text(value)) for name, value in evaluate(headers, context).items()}


def validate_header(name: str, text: str) -> str:
    if _CONTROL_CHARACTER.search(text := text.strip()):
        raise StepError(f"the header `{name}` would contain a line break or another control character")
    return text


def lower_keys(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): text for name, text in headers.items()}


def to_status_error(peer: str, response: JsonObject, detail: str = "") -> StepError:
    """Build the error for a status that the step does not accept."""
    status = response["status"]
    return StepError(
        f"{peer} returned {_PHRASES.get(status, status)}{detail}",
        delivery=get_delivery(max(status, 300)),  # the step can also reject a 2xx
        transient=status in (408, 429) or (status >= 500 and status not in (501, 505)),
        retry_after=_parse_retry_after(response["headers"].get("retry-after")),
        withheld=response["body"],
        details={"status": status},
    )


def get_delivery(status: int) -> Delivery:
    """Return what `status` implies about whether a write was performed."""
    return "done" if status < 300 else _DELIVERIES.get(status, "answered")


def to_body_error(message: str, status: int, withheld: Json) -> StepError:
    return StepError(message, delivery=get_delivery(status), withheld=withheld, details={"status": status})


def format_error_code(code: Json) -> str:
    """Format an API's error code for a message. Anything but a short identifier is withheld with the body."""
    return f" ({code})" if isinstance(code, str) and re.fullmatch("[a-z_]{1,64}", code) else ""


def _parse_retry_after(header: str | None) -> float | None:
    """Convert a `Retry-After` header, in seconds or as a date, to seconds."""
    if header is None:
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    try:
        retry_at = parsedate_to_datetime(header)
    except ValueError, OverflowError:
        return None
    return max(0.0, (retry_at.replace(tzinfo=retry_at.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


def describe_violations(validator: SchemaValidator, value: Json) -> str | None:
    """Describe how `value` violates the schema, or return None if it is valid."""
    if validator.is_valid(value):
        return None
    return "; ".join(f"`{path}`: {reason}" if path else reason for path, reason in find_violations(validator, value))


def build_mock_response(mock: Json) -> JsonObject:
    response = merge_defaults(mock, {"status": 200, "headers": {}, "body": None})
    if not 200 <= response["status"] <= 599:
        raise MockError(f"{response['status']} is not an HTTP response status")
    response["headers"] = {str(name).lower(): to_text(value) for name, value in response["headers"].items()}
    return response

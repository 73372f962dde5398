"""The connector of `http` and `llm` steps."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from pydantic_core import to_json

from flowops._utils.json import JsonObject
from flowops.connectors.http.client import HttpClient
from flowops.connectors.http.oauth import OAuthTokenCache
from flowops.connectors.reservation import Reservation
from flowops.engine.environment import Environment
from flowops.engine.masking import Masker, mark_redactions
from flowops.steps.kinds.http.request import (
    BODY_TYPES,
    REDIRECTS,
    HttpRequest,
    encode_basic_credentials,
    encode_body,
    validate_header,
)
from flowops.steps.runtime import StepError, StepRun, UnsentNote

MAX_REDIRECTS = 10
# Any other header could be a credential.
_PUBLIC_HEADERS = ("accept", "accept-encoding", "accept-language", "range", "user-agent")


class HttpConnector:
    """Adds credentials, masking and redirects to the transport."""

    def __init__(self) -> None:
        self._transport = HttpClient()
        self._tokens = OAuthTokenCache(self._transport)

    async def send(self, request: HttpRequest, step: StepRun, environment: Environment) -> JsonObject:
        redactor = environment.redactor
        credentials = [environment.secrets.found.get(name, "") for name in request.secret_names]
        credentials += environment.get_credentials(*request.connection) if request.connection else []
        masker = Masker(redactor, f"{request.connection} {request.url.origin}", credentials)
        _restore_masks(request, masker)
        is_prompt_redacted = False
        if request.prompt:
            messages = [entry | {"content": redactor.redact(entry["content"])} for entry in request.prompt["messages"]]
            is_prompt_redacted = messages != request.prompt["messages"]
            request.body = to_json(request.prompt | {"messages": messages})
        response = masker.mask(await self._exchange(request, masker, step, environment))
        return mark_redactions(response) if is_prompt_redacted else response

    async def _exchange(
        self, request: HttpRequest, masker: Masker, step: StepRun, environment: Environment
    ) -> JsonObject:
        """Add the `Authorization` header, send `request` and follow redirects."""
        token = None
        if "authorization" not in request.headers:
            if request.oauth:
                try:
                    token = await self._tokens.get(request.oauth, request.peer, environment.redactor)
                except asyncio.CancelledError as cancelled:
                    cancelled.add_note(UnsentNote(f"the token endpoint of {request.peer} had not responded yet"))
                    raise
                masker.add_token(token)
                request.headers["authorization"] = f"Bearer {token}"
            elif request.basic or request.url.user:
                masker.add_token(credentials := encode_basic_credentials(*(request.basic or request.url.credentials)))
                request.headers["authorization"] = f"Basic {credentials}"
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._transport.exchange(request, environment.context.max_bytes, Reservation(step))
            if response["status"] == 401 and request.oauth and token:
                self._tokens.invalidate(request.oauth, token)
            if response["status"] not in REDIRECTS or (redirect := _follow_redirect(request, response)) is None:
                return response
            request = redirect
        raise StepError(f"{request.peer} redirected more than {MAX_REDIRECTS} times", delivery="answered")

    async def retain(self, environments: Sequence[Environment]) -> None:
        """Do nothing: idle connections close, and tokens expire, on their own."""

    async def aclose(self) -> None:
        await self._transport.aclose()


def _restore_masks(request: HttpRequest, masker: Masker) -> None:
    if (target := masker.restore_target(request.url.target)) != request.url.target:
        request.url = request.url._replace(target=target)
    if (headers := masker.restore(request.headers)) is not request.headers:
        request.headers = {name: validate_header(name, str(value)) for name, value in headers.items()}
    for key in BODY_TYPES.keys() & request.fields.keys():
        if (value := masker.restore(request.fields[key])) is not request.fields[key]:
            request.body = encode_body(key, str(value) if key == "body" else value)


def _follow_redirect(request: HttpRequest, response: JsonObject) -> HttpRequest | None:
    """Return the request that follows the redirect in `response`, or None if it is not allowed."""
    location = response["headers"].get("location")
    url = request.url.resolve(location) if location else None
    if url is None or url.user or request.redirect_hosts is None:
        return None
    if url.origin == request.url.origin:
        return replace(request, url=url)
    if not url.is_within(request.redirect_hosts):
        return None
    headers = {name: text for name, text in request.headers.items() if name in _PUBLIC_HEADERS}
    return replace(request, url=url, headers=headers, body=None, oauth=None)

"""Strict decoding of a response's headers and body."""

import codecs
import re
from base64 import b64encode

import aiohttp

from flowops._utils.json import Json, parse_json
from flowops.connectors.reservation import Reservation, run_parser
from flowops.steps.kinds.http.request import HttpRequest, to_body_error

_JSON = re.compile(r"[^;]*[/+]json|application/x-amz-json-[0-9.]+")
_BINARY = re.compile(
    r"(?!.*\+(json|xml))(image/|audio/|video/|font/|binary/|application/(x-)?"
    r"(pdf|g?zip|tar|bzip|xz|7z|zstd|wasm|protobuf|octet-stream|msword|vnd\.(openxml|ms-|oasis)))"
)
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,32}/[\w.+-]{1,96}")


def decode_headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    """Decode each value as UTF-8, or else as ISO-8859-1, which HTTP used to specify."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def decode_body(
    content: bytearray, request: HttpRequest, response: aiohttp.ClientResponse, reservation: Reservation
) -> Json:
    """Return `content` as parsed JSON, text or base64. It is cleared before parsing, to lower the peak memory."""
    status, content_type = response.status, response.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip().lower()
    is_accepted = status in request.accepted_statuses
    body_format = request.response_format if is_accepted else None  # an error page is not what the step expects
    if not content:
        return "" if body_format in ("text", "bytes") or (not body_format and media_type.startswith("text/")) else None
    if body_format is None:
        body_format = "bytes" if _BINARY.match(media_type) else "json" if _JSON.fullmatch(media_type) else "text"
    if body_format == "bytes":
        return b64encode(content).decode()
    if body_format == "json":
        await reservation.reserve_json(content)
    charset = None
    try:
        charset = codecs.lookup(request.charset or response.charset or "utf-8").name
        text = content.decode(charset).removeprefix("\ufeff")
        if charset != "utf-8":
            text.encode()  # UTF-7 and the escape codecs can decode to a lone surrogate
    except LookupError, ValueError:
        if not is_accepted:
            return content.decode(errors="backslashreplace")  # only the status error shows it
        shown_type = media_type if _MEDIA_TYPE.fullmatch(media_type) else "no valid content type"
        problem = f"is not valid {charset}" if charset else "has an unknown charset"
        hint = "in an `http` step, set `charset` for text, or `response: bytes` for base64"
        message = f"the response of {request.peer} ({shown_type}) {problem}; {hint}"
        raise to_body_error(message, status, withheld=content_type) from None
    content.clear()
    try:
        return await run_parser(parse_json, text) if body_format == "json" else text
    except ValueError as error:
        if status >= 300:
            return text  # the status is the more useful error
        raise to_body_error(f"{request.peer} responded with invalid JSON ({error})", status, withheld=text) from error

"""Parsing and encoding the JSON-RPC messages that do not pass through the SDK."""

import json
from contextlib import suppress

from mcp_types import INVALID_REQUEST, PARSE_ERROR
from pydantic_core import from_json, to_json

from flowops._utils.json import Json


def parse_message(content: bytes) -> Json:
    """Parse `content` with the SDK's JSON parser; return None if it is invalid."""
    try:
        return from_json(content)
    except ValueError:
        return None


def get_request_id(message: Json) -> int | str | None:
    request_id = message.get("id") if type(message) is dict else None
    return request_id if type(request_id) in (int, str) else None


def encode_message(**fields: Json) -> bytes:
    return to_json({"jsonrpc": "2.0", **fields})


def encode_error(request_id: int | str | None, code: int, message: str) -> bytes:
    return encode_message(id=request_id, error={"code": code, "message": message})


def encode_parse_error(content: bytes) -> bytes:
    # The standard parser accepts lone surrogates and deeper nesting, so it may still find the id.
    with suppress(ValueError, RecursionError):
        return encode_error(get_request_id(json.loads(content)), PARSE_ERROR, "Parse error")
    return encode_error(None, PARSE_ERROR, "Parse error")


def encode_too_large_error(prefix: bytes, limit: int) -> bytes:
    """Encode the error, with the request id if `prefix` contains it, so that the client stops waiting."""
    request_id = None
    with suppress(ValueError):
        request_id = get_request_id(from_json(prefix[:4096], allow_partial=True))
    return encode_error(request_id, INVALID_REQUEST, f"The request is larger than limits.request_bytes ({limit} bytes)")

"""Produce names and schemas that MCP clients accept, as the rule `client-compat` requires."""

import re

from flowops._utils.json import JsonObject
from flowops.importers.names import to_identifier
from flowops.lint.rules.client_compat import MAX_QUALIFIED_LENGTH, PORTABLE_KEY
from flowops.steps.settings_file import Settings

TRANSPORT_HEADERS = ("content-length", "host", "connection", "transfer-encoding")  # set by the HTTP client
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MIN_NAME_LIMIT = 24  # below this, the server name should be shortened instead


def is_portable_name(name: str) -> bool:
    return bool(PORTABLE_KEY.fullmatch(name))


def is_header_name(name: str) -> bool:
    return bool(_HEADER_NAME.fullmatch(name))


def get_tool_name_limit(settings: Settings) -> int:
    return max(MAX_QUALIFIED_LENGTH - len(settings.name), _MIN_NAME_LIMIT)


def derive_tool_name(text: str, fallback: str, settings: Settings) -> str:
    return to_identifier(text, fallback, get_tool_name_limit(settings))


def expand_open_schema(schema: JsonObject) -> JsonObject:
    """Add explicit `items` or `properties` to an unconstrained array or object schema."""
    types = schema.get("type", ())
    if "array" in types and "items" not in schema:
        schema = schema | {"items": {}}
    if "object" in types and "properties" not in schema:
        schema = schema | {"properties": {}, "additionalProperties": True}
    return schema

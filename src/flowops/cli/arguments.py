"""Parsing a tool's arguments from the command line."""

import json
from collections.abc import Iterable

from flowops._utils.json import Json, JsonObject, check_depth
from flowops.errors import FlowopsError


def parse_value(text: str, schema: JsonObject) -> Json:
    """Keep `text` if `schema` allows a string; otherwise parse it as JSON if possible."""
    if "string" in schema.get("type", ()):
        return text
    try:
        return check_depth(json.loads(text, parse_constant=str))
    except ValueError, RecursionError:
        return text


def parse_arguments(pairs: Iterable[str], as_json: str | None, input_schema: JsonObject) -> JsonObject:
    """Merge the `--args` object with the `-a KEY=VALUE` pairs, which take precedence."""
    try:
        arguments = {} if as_json is None else check_depth(json.loads(as_json))
    except (ValueError, RecursionError) as error:
        raise FlowopsError(f"--args is not valid JSON: {error}") from error
    if not isinstance(arguments, dict):
        raise FlowopsError('--args takes a JSON object, such as \'{"city": "Oslo"}\'')
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise FlowopsError(f"-a takes KEY=VALUE, not `{pair}`")
        arguments[name] = parse_value(text, input_schema["properties"].get(name, {}))
    try:
        json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise FlowopsError("an argument is not valid Unicode text") from error
    return arguments

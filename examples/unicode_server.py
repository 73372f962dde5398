"""The upstream MCP server of flows/hidden_characters.yaml. It needs only Python, so that example runs anywhere."""

import json
import sys
import unicodedata


def make_object_schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


TEXT = {"type": "string"}
CHARACTER = make_object_schema(position={"type": "integer"}, code=TEXT, name=TEXT, category=TEXT)
TOOL = {
    "name": "describe_characters",
    "description": "Give the Unicode code point, name and general category of each character of a text.",
    "inputSchema": make_object_schema(text=TEXT),
    "outputSchema": make_object_schema(characters={"type": "array", "items": CHARACTER}),
    "annotations": {"readOnlyHint": True},
}


def describe(position, character):
    name, category = unicodedata.name(character, "unnamed"), unicodedata.category(character)
    return {"position": position, "code": f"U+{ord(character):04X}", "name": name, "category": category}


def handle_request(request):
    match request:
        case {"method": "initialize"}:
            about = {"name": "unicode", "version": unicodedata.unidata_version}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": [TOOL]}}
        case {"method": "tools/call", "params": {"name": "describe_characters", "arguments": {"text": str(text)}}}:
            data = {"characters": [describe(*each) for each in enumerate(text, 1)]}
            return {"result": {"content": [{"type": "text", "text": json.dumps(data)}], "structuredContent": data}}
    return {"error": {"code": -32601, "message": "Unknown method, tool or arguments"}}


for message in map(json.loads, sys.stdin.buffer):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **handle_request(message)}), flush=True)

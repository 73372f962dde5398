"""Converts an operation's success responses to `http` step keys and the flow's result."""

from typing import NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.importers.draft import FlowDraft, drop_empty
from flowops.importers.openapi.document import PAYLOAD, OpenApiSpec, Operation, UnresolvedError
from flowops.importers.openapi.flattening import SchemaFlattener
from flowops.importers.openapi.media import is_json, is_text, select_media_type
from flowops.importers.openapi.schemas import inline_schema
from flowops.importers.templating import build_template

STEP = "request"
_BODY = "{{ steps.request.body }}"
_STATUS = "HTTP {{ steps.request.status }}"
_BODY_OR_STATUS = "{{ steps.request.body if steps.request.body not in [null, ''] else 'HTTP ' ~ steps.request.status }}"
_LOCATION = "{{ steps.request.headers.location | default(steps.request.body) }}"
_MEDIA_TYPE = "{{ steps.request.headers['content-type'] }}"
_DOCUMENTS = ("application/pdf", "application/zip", "application/gzip")
_REDIRECTS = ("301", "302", "303", "307", "308")


class ResponsePlan(NamedTuple):
    """The `returns` entry, step keys and request headers for an operation's responses."""

    returns: str | JsonObject
    keys: JsonObject
    headers: JsonObject
    blockers: list[str]


def convert_response(
    operation: Operation, spec: OpenApiSpec, flattener: SchemaFlattener, flow: FlowDraft
) -> ResponsePlan:
    by_code = operation.spec.get("responses") or {}
    statuses = [status for status in by_code if status.startswith("2")]
    if not statuses and (redirects := [int(status) for status in by_code if status in _REDIRECTS]):
        return ResponsePlan(_LOCATION, {"accept_status": ["2xx", *redirects]}, {}, [])
    if operation.method == "HEAD":
        return ResponsePlan("{{ steps.request.headers }}", {}, {}, [])
    try:
        responses = [spec.resolve(by_code[s] or {}, PAYLOAD, f"{operation.location}: response {s}") for s in statuses]
    except UnresolvedError as error:
        flow.warn(f"{error}, so the step has no `schema`")
        responses = []
    contents = [response.get("content") or {} for response in responses]
    selected = [select_media_type(content, is_json, is_text) for content in contents]
    media_types = [media_type for media_type, _ in selected if media_type]
    if media_types and not any(map(is_text, media_types)):
        return _convert_binary(media_types[0])
    has_choice = any(len(content) > 1 for content in contents) and "*" not in media_types[0]
    headers = {"Accept": build_template([media_types[0]])} if has_choice else {}
    if not media_types or len(media_types) < len(selected):
        is_empty = bool(statuses) and set(statuses) <= {"204", "205"}
        return ResponsePlan(_STATUS if is_empty else _BODY_OR_STATUS, {}, headers, [])
    schemas = [media.get("schema") for _, media in selected] if all(map(is_json, media_types)) else []
    schema = _build_schema(schemas, flattener, flow)
    return ResponsePlan(_BODY, drop_empty(enforce_schema=False if schema else None, schema=schema), headers, [])


def _convert_binary(media_type: str) -> ResponsePlan:
    """Map a media type that an `http` step returns as base64. A less specific type could be text."""
    kind = media_type.partition("/")[0]
    if kind in ("image", "audio") and "svg" not in media_type:
        block = {kind: {"data": _BODY, "mime_type": _MEDIA_TYPE}}
        return ResponsePlan(block, {}, {"Accept": build_template([media_type])}, [])
    if media_type in _DOCUMENTS:
        resource = {"uri": "answer:{{ run.id }}", "mime_type": media_type, "blob": _BODY}
        return ResponsePlan({"resource": resource}, {}, {"Accept": media_type}, [])
    return ResponsePlan(_BODY, {}, {}, [f"a binary response ({media_type}) has no translation"])


def _build_schema(schemas: list[Json], flattener: SchemaFlattener, flow: FlowDraft) -> JsonObject:
    if not schemas:
        return {}
    flat = flattener.flatten(schemas[0] if len(schemas) == 1 else {"anyOf": schemas})
    inlined = inline_schema(flat, "", flattener, is_parameter=False)
    for reason in inlined.unresolved:
        flow.warn(f"{reason}, so lint does not know that part of the response")
    return inlined.schema

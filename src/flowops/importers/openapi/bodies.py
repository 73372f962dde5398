"""Converts a request body to parameters and to the `json`, `form` or `body` of a step."""

from flowops._utils.json import Json, JsonObject
from flowops.importers.client_compat import expand_open_schema
from flowops.importers.draft import drop_empty
from flowops.importers.openapi.document import get_text
from flowops.importers.openapi.flattening import FlatSchema, as_one_object
from flowops.importers.openapi.media import is_json, is_text, select_media_type
from flowops.importers.openapi.parameters import ParameterBuilder, RequestField
from flowops.importers.templating import ExprSource, build_template
from flowops.model.parameter import is_untyped

_FORM = "application/x-www-form-urlencoded"
_MERGE_PATCH = "application/merge-patch+json"


def convert_body(body: JsonObject, method: str, inputs: ParameterBuilder) -> tuple[JsonObject, JsonObject]:
    """Return the step's body keys and the headers that they need."""
    media_type, media = select_media_type(body.get("content") or {}, _MERGE_PATCH.__eq__, is_json, _is_form, is_text)
    if media_type is None:
        return {}, {}
    flat = inputs.flattener.flatten(media.get("schema"))
    description = get_text(body, "description") or get_text(flat.keywords, "description") or "The request body."
    root = RequestField("body", "body", flat.with_keywords({"description": description}), body.get("required") is True)
    step_keys = {}
    if method in ("GET", "HEAD"):
        if flat.types != ["object"] or flat.properties or flat.is_open:
            inputs.report_loss(f"the body of a {method} request", required=root.required)
    elif is_json(media_type):
        step_keys = {"json": _convert_json(root, inputs)}
    elif _is_form(media_type):
        step_keys = drop_empty(form=_convert_form(root, media.get("encoding"), inputs))
    elif is_text(media_type):
        schema = {"type": "string", "description": f"{description} Written as {media_type}."}
        step_keys = {"body": str(ExprSource(inputs.add(root._replace(required=True), schema)))}
    else:
        kind = "a multipart upload" if media_type.startswith("multipart/") else "a binary upload"
        inputs.report_loss(f"{kind} ({media_type})", required=True)
    is_implied = media_type in ("application/json", _FORM) or "*" in media_type
    return step_keys, {"Content-Type": build_template([media_type])} if step_keys and not is_implied else {}


def _is_form(media_type: str) -> bool:
    return media_type.startswith(_FORM)


def _convert_json(root: RequestField, inputs: ParameterBuilder) -> Json:
    """Map each property to a parameter, unless the object is open or is optional as a whole."""
    merged = as_one_object(root.flat)
    is_all_or_nothing = merged.required and not root.required
    if root.flat.kinds != {"object"} or not merged.properties or merged.is_open or is_all_or_nothing:
        return _add_json_parameter(root, inputs.build_schema(root), inputs)
    # Inlined together, because the size limit applies to the whole body.
    schemas = inputs.build_schema(root._replace(flat=merged), spread=True).get("properties", {})
    return {
        key: _add_json_parameter(RequestField("body", key, FlatSchema(), key in merged.required), schema, inputs)
        for key, schema in schemas.items()
    }


def _add_json_parameter(field: RequestField, schema: JsonObject, inputs: ParameterBuilder) -> str:
    """Declare a parameter for a JSON value. An optional untyped one must declare null, or null would omit it."""
    if not field.required and is_untyped(schema):
        schema = schema | {"anyOf": [{}, {"type": "null"}]}
    return str(ExprSource(inputs.add(field, schema)))


def _convert_form(root: RequestField, encodings: Json, inputs: ParameterBuilder) -> Json:
    flat = as_one_object(root.flat)
    if not flat.properties and flat.keywords.get("additionalProperties") is not False:
        schema = expand_open_schema({"type": "object", "description": "The form's fields."})
        schema |= {} if root.required else {"default": {}}
        return str(ExprSource(inputs.add(root._replace(required=True), schema)))
    form: JsonObject = {}
    for key, raw_schema in flat.properties.items():
        field = RequestField("body", key, inputs.flattener.flatten(raw_schema), key in flat.required)
        encoding = encodings.get(key) if isinstance(encodings, dict) else None
        if field.flat.keywords.get("readOnly") is not True:
            form |= inputs.encode(field, encoding if isinstance(encoding, dict) else {})
    if flat.is_open:
        inputs.report_loss("a form field that the description does not name", required=False)
    return form

"""Input schemas of FlowyPrompt files."""

from flowops.importers.input_schema import (
    MAYBE_BOOLEAN,
    MAYBE_OBJECT,
    MAYBE_STRING,
    NAME,
    STRING,
    InputSchema,
    as_array,
    as_object,
    as_variant,
)

_METADATA = as_object(name=MAYBE_STRING, description=MAYBE_STRING, version={"type": ["string", "number", "null"]})
_VARIABLES = {
    "type": ["array", "object", "null"],
    "items": as_object("key", key=STRING) | {"type": ["string", "object"]},
}
_NODE_DATA = as_object(label=MAYBE_STRING, selectedTemplateId=MAYBE_STRING, template=MAYBE_STRING, variables=_VARIABLES)
_NODE = as_object("id", "type", id=NAME, type=NAME, data=as_object(label=MAYBE_STRING)) | as_variant(
    ["multi_input", "template"], as_object("data", data=_NODE_DATA)
)
_EDGE = as_object("source", "target", source=NAME, target=NAME, type=MAYBE_STRING, data=MAYBE_OBJECT)
_FLOW = as_object("nodes", "edges", metadata=_METADATA, meta=_METADATA, nodes=as_array(_NODE), edges=as_array(_EDGE))
_VALUE_SET = as_object("values", id={}, name=MAYBE_STRING, values={"type": "object"})
_TEMPLATE = as_object(
    "template",
    title=MAYBE_STRING,
    description=MAYBE_STRING,
    template=STRING,
    variables=as_array(STRING, nullable=True),
    variableValueSets=as_array(_VALUE_SET, nullable=True),
)
_TEMPLATES = as_object("templates", templates=as_array(_TEMPLATE) | {"minItems": 1})
_LEGACY_VARIABLE = as_object("name", name=NAME, type=MAYBE_STRING, description=MAYBE_STRING, required=MAYBE_BOOLEAN)
_SECTIONS = as_array(as_object("content", content=STRING)) | {"minItems": 1}
_LEGACY_TEMPLATE = as_object("results", metadata=_METADATA, variables=as_array(_LEGACY_VARIABLE), results=_SECTIONS)

FLOW = InputSchema("a FlowyPrompt flow", _FLOW)
FLOWS = InputSchema("a FlowyPrompt export of flows", as_object("flows", flows=as_array(_FLOW) | {"minItems": 1}))
TEMPLATE = InputSchema("a FlowyPrompt template", _TEMPLATE)
TEMPLATES = InputSchema("a FlowyPrompt export of templates", _TEMPLATES)
LEGACY_TEMPLATE = InputSchema("a FlowyPrompt template", _LEGACY_TEMPLATE)

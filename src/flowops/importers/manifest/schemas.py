"""Input schemas of Manifest flows."""

from flowops.importers.input_schema import (
    MAYBE_BOOLEAN,
    MAYBE_NUMBER,
    MAYBE_OBJECT,
    MAYBE_STRING,
    NAME,
    STRING,
    InputSchema,
    as_array,
    as_object,
    as_variant,
)

VIEW_TYPES = ["Interface", "StatCard", "PostList"]

_TYPE = {"enum": ["string", "number", "integer", "boolean"]}
_PARAMETER = as_object("name", name=NAME, type=_TYPE, description=MAYBE_STRING, optional=MAYBE_BOOLEAN)
_TOOL = {
    **dict.fromkeys(["toolName", "toolDescription", "whenToUse", "whenNotToUse"], MAYBE_STRING),
    "isActive": MAYBE_BOOLEAN,
    "parameters": as_array(_PARAMETER, nullable=True),
}
_COLUMN = as_object("key", key=STRING, header=MAYBE_STRING, type=MAYBE_STRING)
_VIEW_DATA = {
    "columns": as_array(_COLUMN, nullable=True),
    **dict.fromkeys(["rows", "posts", "stats"], as_array({"type": "object"}, nullable=True)),
}
_MOCK_DATA = MAYBE_OBJECT | {"properties": _VIEW_DATA | {"data": MAYBE_OBJECT | {"properties": _VIEW_DATA}}}
_VIEW = {"layoutTemplate": MAYBE_STRING, "mockData": _MOCK_DATA}
_HEADERS = as_array(as_object(key=MAYBE_STRING, value=MAYBE_STRING), nullable=True)
_API_CALL = as_object(method=MAYBE_STRING, url=MAYBE_STRING, headers=_HEADERS, body=MAYBE_STRING, timeout=MAYBE_NUMBER)
_PARAMETERS_BY_TYPE = [
    (["UserIntent"], as_object(**_TOOL)),
    (["ApiCall"], _API_CALL),
    (["Return"], as_object(text=MAYBE_STRING)),
    (["CallFlow"], as_object(targetFlowId=MAYBE_STRING)),
    (VIEW_TYPES, as_object(**_VIEW)),
]
_NODE = as_object(
    "id", "type", id=NAME, type=NAME, slug=MAYBE_STRING, name=MAYBE_STRING, parameters={"type": "object"}
) | {"allOf": [as_variant(types, as_object(parameters=schema)) for types, schema in _PARAMETERS_BY_TYPE]}
_CONNECTION = as_object("sourceNodeId", "targetNodeId", sourceNodeId=NAME, targetNodeId=NAME, sourceHandle=MAYBE_STRING)
_FLOW = as_object(
    "name",
    id=MAYBE_STRING,
    name=NAME,
    description=MAYBE_STRING,
    nodes=as_array(_NODE, nullable=True),
    connections=as_array(_CONNECTION, nullable=True),
    returnValues=as_array(as_object("text", text=STRING, order=MAYBE_NUMBER), nullable=True),
    callFlows=as_array(as_object(targetFlowId=MAYBE_STRING, order=MAYBE_NUMBER), nullable=True),
    views=as_array(as_object(name=MAYBE_STRING, order=MAYBE_NUMBER, **_VIEW), nullable=True),
    **_TOOL,
) | {"if": as_object("nodes", nodes={"type": "array"}), "else": as_object("toolName")}

FLOW = InputSchema("a Manifest flow", _FLOW)
FLOWS = InputSchema("a list of Manifest flows", as_array(_FLOW) | {"minItems": 1})

"""Converts an operation's request to the keys of an `http` step."""

import re
from collections.abc import Callable

from flowops._utils.json import JsonObject
from flowops.importers.client_compat import TRANSPORT_HEADERS, is_header_name
from flowops.importers.draft import drop_empty
from flowops.importers.openapi.bodies import convert_body
from flowops.importers.openapi.document import PARAMETER, PAYLOAD, OpenApiSpec, Operation, UnresolvedError, get_text
from flowops.importers.openapi.media import is_json
from flowops.importers.openapi.parameters import ParameterBuilder, RequestField
from flowops.importers.templating import ExprSource, build_template

_AUTOMATIC_HEADERS = ("accept", "content-type", *TRANSPORT_HEADERS)
_CREDENTIAL_NAME = re.compile(r"(x-)?(authorization|api[-_]?key|(access|auth|oauth)[-_]?token)", re.IGNORECASE)


class RequestBuilder:
    """Converts the path, parameters and body of one operation."""

    def __init__(self, operation: Operation, spec: OpenApiSpec, inputs: ParameterBuilder) -> None:
        self._operation, self._spec, self._inputs = operation, spec, inputs
        self._in_path: dict[str, str] = {}

    def build_keys(self, api: JsonObject, headers: JsonObject, secret: Callable[[str], str]) -> JsonObject:
        """Build the step's keys. What its `apis` entry, `api`, already sends gets no parameter."""
        implicit = {("header", name.lower()) for name in (*api.get("headers", ()), *_AUTOMATIC_HEADERS)}
        implicit |= {("query", name) for name in api.get("query", ())}
        implicit |= {("header", "authorization")} if "basic" in api or "oauth" in api else set()
        declared = self._collect_parameters()
        pieces = enumerate(re.split(r"\{([^{}]+)\}", self._operation.path))
        path = build_template(*(self._convert_segment(text, declared) if n % 2 else [text]) for n, text in pieces)
        values = {"query": {}, "header": dict(headers)}
        for (location, key), parameter in declared.items():
            if location == "path" and key not in self._in_path:
                self._inputs.flow.warn(f"the path parameter `{key}` is left out: the path has no placeholder for it")
            if location == "path" or (location, key) in implicit or not key:
                continue
            field = self._build_field(parameter)
            if location == "cookie" or (location == "header" and not is_header_name(key)):
                self._inputs.report_loss(f"the {location} parameter `{field.name}`", required=field.required)
            elif _is_credential(parameter) and (field.required or len(api) == 1):
                values[location][field.name] = secret(field.name.lower().removeprefix("x-"))
            elif _is_credential(parameter):
                self._inputs.flow.warn(f"the optional `{field.name}` is left out: the `apis` entry authenticates")
            else:
                as_json = any(map(is_json, parameter.get("content") or ()))
                values[location] |= self._inputs.encode(field, parameter | {"as_json": as_json})
        body, body_headers = self._convert_body()
        return drop_empty(path=path, query=values["query"], headers=values["header"] | body_headers) | body

    def _collect_parameters(self) -> dict[tuple[str, str], JsonObject]:
        """Return the parameters by location and name; an operation's override those of its path."""
        operation, declared = self._operation, {}
        for entry in (*(operation.path_item.get("parameters") or ()), *(operation.spec.get("parameters") or ())):
            try:
                parameter = self._spec.resolve(entry, PARAMETER, f"{operation.location}: an entry of `parameters`")
            except UnresolvedError as error:
                self._inputs.blockers.append(f"a parameter cannot be read: {error}")
                continue
            location, name = parameter["in"], parameter["name"]
            declared[location, name.lower() if location == "header" else name] = parameter
        return declared

    def _build_field(self, parameter: JsonObject) -> RequestField:
        media = next(iter((parameter.get("content") or {}).values()), None) or parameter
        keywords = drop_empty(description=get_text(parameter, "description"), deprecated=parameter.get("deprecated"))
        flat = self._inputs.flattener.flatten(media.get("schema")).with_keywords(keywords).strip_null()
        is_required = parameter["in"] == "path" or parameter.get("required") is True
        return RequestField(parameter["in"], parameter["name"], flat, is_required)

    def _convert_segment(self, placeholder: str, declared: dict[tuple[str, str], JsonObject]) -> list[str | ExprSource]:
        name = placeholder if ("path", placeholder) in declared else placeholder.strip("+")
        parameter = declared.get(("path", name), {"name": name, "in": "path", "schema": {"type": "string"}})
        field, style = self._build_field(parameter), parameter.get("style")
        is_list = field.flat.types == ["array"]
        if "object" in field.flat.kinds or (is_list and style in ("label", "matrix")):
            self._inputs.report_loss(f"the path parameter `{name}`, an array or object,", required=True)
        if name not in self._in_path:
            self._in_path[name] = self._inputs.add(field)
        spans_segments = "+" in placeholder or parameter.get("x-multi-segment") or parameter.get("allowReserved")
        filter_ = " | join(',')" if is_list else " | path" if spans_segments else ""
        prefix = "." if style == "label" else f";{name}=" if style == "matrix" else ""
        return [prefix, ExprSource(self._in_path[name] + filter_)]

    def _convert_body(self) -> tuple[JsonObject, JsonObject]:
        operation, raw_body = self._operation, self._operation.spec.get("requestBody") or {}
        try:
            body = self._spec.resolve(raw_body, PAYLOAD, f"{operation.location}: `requestBody`")
        except UnresolvedError as error:
            self._inputs.blockers.append(f"its request body cannot be read: {error}")
            return {}, {}
        return convert_body(body, operation.method, self._inputs)


def _is_credential(parameter: JsonObject) -> bool:
    """Return whether a parameter is a credential, which a model must never be asked for."""
    name, text = parameter["name"].lower(), get_text(parameter, "description").lower()
    labelled = text.startswith(("authentication token", "auth token", "api key"))
    return bool(_CREDENTIAL_NAME.fullmatch(name)) or (labelled and name in ("token", "key"))

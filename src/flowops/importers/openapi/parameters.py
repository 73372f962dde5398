"""Declares a trigger's parameters, and serializes each into a query, a form or a header."""

import re
from typing import Literal, NamedTuple

from flowops._utils.json import JsonObject
from flowops.expr.syntax import quote_string
from flowops.expr.values import to_text
from flowops.importers.draft import FlowDraft
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.openapi.flattening import FlatSchema, SchemaFlattener
from flowops.importers.openapi.schemas import inline_schema
from flowops.importers.templating import ExprSource, format_lookup
from flowops.schema.references import get_array

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_COMPARISONS = str.maketrans({"<": " before", ">": " after"})
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class RequestField(NamedTuple):
    """One value of a request, under the API's name for it."""

    location: Literal["path", "query", "header", "body"]
    name: str
    flat: FlatSchema
    required: bool


class ParameterBuilder:
    """Collects the parameters of one operation."""

    def __init__(self, flattener: SchemaFlattener, flow: FlowDraft) -> None:
        self.parameters: dict[str, JsonObject] = {}
        self.blockers: list[str] = []  # why the operation cannot be called
        self.flattener, self.flow = flattener, flow
        self._names = NameAllocator()
        self._encoded: set[tuple[str, str]] = set()

    def report_loss(self, subject: str, *, required: bool) -> None:
        if required:
            self.blockers.append(f"{subject} has no translation")
        else:
            self.flow.warn(f"{subject} has no translation; it is optional, and left out")

    def build_schema(self, field: RequestField, *, spread: bool = False) -> JsonObject:
        inlined = inline_schema(field.flat, field.name, self.flattener, is_parameter=True, spread=spread)
        for reason in inlined.unresolved:
            self.flow.warn(f"{reason}, so that part of `{field.name}` takes any value")
        for name, keyword in inlined.unchecked:
            self.flow.warn(f"its `{keyword}` cannot be kept, so only the API checks that", f"`{name}`")
        if inlined.is_truncated:
            self.flow.warn("a recursive or very large parameter is cut off; any value is passed on below the cut")
        return inlined.schema

    def add(self, field: RequestField, schema: JsonObject | None = None) -> str:
        """Declare a parameter under a name that clients accept, and return the expression that reads it."""
        name = field.name
        if not _IDENTIFIER.fullmatch(name):
            name = to_identifier(name.translate(_COMPARISONS), "value")
        if name in self.parameters:
            name = to_identifier(f"{'request' if name == field.location else field.location} {name}", "value")
        name = self._names.allocate(name)
        schema = self.build_schema(field) if schema is None else schema
        self.parameters[name] = schema if field.required else schema | {"optional": True}
        return format_lookup("input", name)

    def encode(self, field: RequestField, encoding: JsonObject) -> JsonObject:
        """Return the query, form or header entries for `field`, following its `style` and `explode`."""
        field = field._replace(flat=field.flat.strip_null())
        name, flat = field.name, field.flat
        style = "simple" if field.location == "header" else str(encoding.get("style", "form"))
        explodes = style != "simple" and encoding.get("explode", style not in _SEPARATORS) is not False
        items = [self.flattener.flatten(each.items) for each in flat.options or [flat]]
        is_nested = any("object" in each.kinds for each in (flat, *items))
        as_json = encoding.get("as_json") or (is_nested and field.location == "body" and "style" not in encoding)
        if flat.properties and explodes and style != "deepObject" and not as_json:
            return self._expand(field)
        if (field.location, name) in self._encoded:
            self.report_loss(f"a second {field.location} parameter named `{name}`", required=field.required)
            return {}
        self._encoded.add((field.location, name))
        if as_json:
            return {name: self._encode_filtered(field, "tojson", "Written as JSON.")}
        if style == "deepObject" and flat.types == ["array"] and not is_nested:
            return {f"{name.removesuffix('[]')}[]": str(ExprSource(self.add(field)))}
        if style == "deepObject" or (not is_nested and (explodes or "array" not in flat.kinds)):
            return {name: str(ExprSource(self.add(field)))}
        if not is_nested:
            return {name: self._encode_delimited(field, _SEPARATORS.get(style, ","), items)}
        subject = f"the {field.location} parameter `{name}`, an object in the style `{style}`,"
        self.report_loss(subject, required=field.required)
        return {}

    def _expand(self, field: RequestField) -> JsonObject:
        entries: JsonObject = {}
        for key, schema in field.flat.properties.items():
            is_required = field.required and key in field.flat.required
            child = RequestField(field.location, key, self.flattener.flatten(schema), is_required)
            entries |= self.encode(child, {"style": "deepObject"} if "object" in child.flat.kinds else {})
        return entries

    def _encode_delimited(self, field: RequestField, separator: str, items: list[FlatSchema]) -> str:
        choices = [*get_array(each.keywords, "enum") for each in items]
        choices_hint = f", out of: {', '.join(map(to_text, choices))}" if choices else ""
        join = f"join({quote_string(separator)})" if field.flat.types == ["array"] else None
        hint = f"One or more values, separated by {quote_string(separator)}{choices_hint}."
        return self._encode_filtered(field, join, hint)

    def _encode_filtered(self, field: RequestField, filter_: str | None, hint: str) -> str:
        """Apply `filter_` if `field` is required; else take a string, as only unfiltered values can be omitted."""
        if field.required and filter_:
            return str(ExprSource(f"{self.add(field)} | {filter_}"))
        description = f"{self.build_schema(field).get('description', '')} {hint}".strip()
        return str(ExprSource(self.add(field, {"type": "string", "description": description})))

"""Convert the variables of a flow or template to trigger parameters."""

from zlib import crc32

from flowops._utils.credentials import is_credential
from flowops._utils.json import JsonObject
from flowops.expr.values import to_text
from flowops.importers.client_compat import expand_open_schema, is_portable_name
from flowops.importers.draft import FlowDraft, dump_parameters
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.templating import ExprSource, format_lookup
from flowops.schema.validation import TYPES, compile_schema


class PromptParameters:
    """The parameters of one trigger, by source variable."""

    def __init__(self, flow: FlowDraft) -> None:
        self.names: dict[str, str] = {}  # parameter name by variable
        self._specs: dict[str, JsonObject] = {}
        self._flow = flow
        self._allocator = NameAllocator()

    def add(self, variable: str, spec: JsonObject) -> None:
        if variable not in self.names:
            # Deterministic, so that flows can share a template file.
            fallback = to_identifier(variable, f"value_{crc32(variable.encode()) % 2**16:04x}")
            self.names[variable] = self._allocator.allocate(variable if is_portable_name(variable) else fallback)
        name = self.names[variable]
        if name != variable:
            self._flow.warn(f"the variable `{variable}` is the parameter `{name}`")
            spec = {"type": spec["type"], "description": variable} | spec
        previous, spec = self._specs.get(name, {}), self._sanitize_spec(variable, spec)
        if "default" in previous and previous["default"] != spec.get("default", previous["default"]):
            self._flow.warn(f"`{variable}` has several defaults; `{to_text(previous['default'])}` is left out")
        self._specs[name] = previous | expand_open_schema(spec)

    def _sanitize_spec(self, variable: str, spec: JsonObject) -> JsonObject:
        if spec["type"] not in TYPES:
            self._flow.warn(f"`{variable}` is text: there is no type `{spec['type']}`")
            spec = spec | {"type": "string"}
        if is_credential(variable, spec.get("default")):
            self._flow.warn(f"the default of `{variable}` looks like a credential: it is left out, and callers give it")
            return {key: value for key, value in spec.items() if key != "default"}
        if "default" not in spec or compile_schema({"type": spec["type"]}).is_valid(spec["default"]):
            return spec
        if spec["type"] != "string":
            self._flow.warn(f"`{variable}` is text: its default is not of the type `{spec['type']}`")
        return _to_string_spec(spec)

    def get_expression(self, variable: str) -> ExprSource | None:
        if (name := self.names.get(variable)) is None:
            return None
        default_filter = " | default('')" if self._specs[name].get("optional") else ""
        return ExprSource(format_lookup("input", name) + default_filter)

    def dump(self) -> JsonObject:
        return dump_parameters(self._specs)

    def dump_for_prompt(self) -> JsonObject:
        """Dump the parameters with arrays and objects as strings, since MCP prompt arguments are strings."""
        containers = {name: spec for name, spec in self._specs.items() if spec["type"] in ("array", "object")}
        return dump_parameters(self._specs | {name: _to_string_spec(spec) for name, spec in containers.items()})


def _to_string_spec(spec: JsonObject) -> JsonObject:
    kept = {key: spec[key] for key in ("description", "optional") if key in spec}
    return {"type": "string"} | kept | ({"default": to_text(spec["default"])} if "default" in spec else {})

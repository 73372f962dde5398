"""Find the symbols that are valid inside a step's spec: connections, tools, flows, triggers and arguments.

The kind's `check` runs against a context that records its lookups, so this module depends on no specific kind.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flowops._utils.json import Json, JsonObject
from flowops.analysis.result import Analysis
from flowops.diagnostics import KeyPath
from flowops.expr.schemas import from_schema
from flowops.expr.types import ANY, Type
from flowops.lsp.cursor import MARKER, Cursor
from flowops.lsp.symbol import Definition, Symbol, iter_schema_symbols
from flowops.model.base import Model
from flowops.model.pin import Pin
from flowops.source.layout import SETTINGS, get_pin_path
from flowops.steps.kind import Callee, ConnectionType
from flowops.steps.registry import KINDS


def find_step_symbols(cursor: Cursor, analysis: Analysis) -> list[Symbol]:
    match cursor.path:
        case ("steps", step, str(name), *spec_path) if name in KINDS:
            spec = _validate_partial(KINDS[name].spec, cursor.get_value("steps", step, name))
            if spec is not None:
                collector = _SymbolCollector(cursor, tuple(spec_path), analysis)
                KINDS[name].check(spec, collector)
                return collector.symbols
    return []


def _validate_partial(annotation: Any, raw: Json) -> Any:
    """Validate an incomplete spec: missing keys become empty and invalid keys are dropped."""
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    for _ in range(3):
        try:
            return adapter.validate_python(raw)
        except ValidationError as error:
            if not isinstance(raw, dict):
                return None
            raw = dict(raw)
            for problem in error.errors():
                for key in problem["loc"][:1]:
                    if problem["type"] == "missing":
                        raw[key] = ""
                    elif isinstance(raw.get(key), str) and problem["type"] == "dict_type":
                        raw[key] = {}
                    else:
                        raw.pop(key, None)
    return None


class _SymbolCollector:
    """A check context that collects the valid names at the cursor."""

    def __init__(self, cursor: Cursor, spec_path: KeyPath, analysis: Analysis) -> None:
        self.cursor = cursor
        self.spec_path = spec_path
        self.analysis = analysis
        self.settings = analysis.settings
        self.symbols: list[Symbol] = []
        self.pinned: tuple[str, Pin] | None = None

    def get_type(self, *path: str | int) -> Type:
        return ANY

    def report(self, *args: Any, **kwargs: Any) -> None:
        """Ignore the finding; lint reports it."""

    def check_name(self, noun: str, name: str, choices: Iterable[str], path: KeyPath) -> bool:
        if MARKER in name and self.pinned and choices is self.pinned[1].tools:
            server, pin = self.pinned
            for tool, pinned in pin.tools.items():
                detail = f"tool of `{server}`, {'read-only' if pinned.read_only else 'writes'}"
                definition = Definition(get_pin_path(server), ("tools", tool))
                self.symbols.append(Symbol(tool, "value", detail, pinned.description, definition))
        elif MARKER in name:
            self.symbols += [Symbol(choice, "value", noun) for choice in choices]
        return name in choices

    def get_connection[M: Model](self, connection: ConnectionType[M], name: str, path: KeyPath) -> M | None:
        entries, section = connection.get_entries(self.settings), connection.section
        if MARKER in name:
            detail = f"from `{section}` in {SETTINGS}"
            for key in entries:
                self.symbols.append(Symbol(key, "value", detail, None, Definition(SETTINGS, (section, key))))
        return entries.get(name)

    def get_pin(self, server: str, path: KeyPath) -> Pin | None:
        pin = self.analysis.pins.get(server)
        self.pinned = (server, pin) if pin else None
        return pin

    def get_callee(self, flow: str, trigger: str | None, flow_path: KeyPath, trigger_path: KeyPath) -> Callee | None:
        if MARKER in flow:
            for other in self.analysis.flows.values():
                if other.document.path != self.cursor.file:
                    description = other.flow.description if other.flow else None
                    self.symbols.append(Symbol(other.id, "value", "flow", description, Definition(other.document.path)))
        checked = self.analysis.flows.get(flow)
        if checked is None or checked.flow is None:
            return None
        if trigger and MARKER in trigger:
            for index, each in enumerate(checked.flow.triggers):
                definition = Definition(checked.document.path, ("triggers", index, "name"))
                self.symbols.append(Symbol(each.name, "value", f"trigger of `{flow}`", each.description, definition))
        return checked.callees.get(trigger) if trigger else next(iter(checked.callees.values()), None)

    def check_arguments(self, path: KeyPath, schema: JsonObject, of: str, *, null_omits: bool = False) -> None:
        if self.spec_path[: len(path)] == path:
            self.symbols += iter_schema_symbols(from_schema(schema), self.spec_path[len(path) :], self.cursor)

"""Find the symbols that are valid at the cursor, and the text that they would replace."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel

from flowops.analysis.result import Analysis
from flowops.expr.schemas import from_schema
from flowops.expr.types import Type
from flowops.lsp import expressions
from flowops.lsp.cursor import Cursor
from flowops.lsp.project import EditorProject
from flowops.lsp.steps import find_step_symbols
from flowops.lsp.symbol import Definition, Symbol, iter_schema_symbols
from flowops.model.flow_test import FlowTests
from flowops.source.layout import SETTINGS, is_flow, is_test
from flowops.steps.flow_file import Flow
from flowops.steps.settings_file import Settings


class SymbolCandidates(NamedTuple):
    """The candidate symbols at a cursor."""

    symbols: list[Symbol]
    before: str  # the symbol's text on each side of the cursor
    after: str

    def find_current(self) -> Symbol | None:
        """Return the symbol whose name is the text at the cursor."""
        return next((symbol for symbol in self.symbols if symbol.name == self.before + self.after), None)


def get_file_model(file: str) -> type[BaseModel] | None:
    return Flow if is_flow(file) else Settings if file == SETTINGS else FlowTests if is_test(file) else None


@cache
def _get_model_type(model: type[BaseModel]) -> Type:
    return from_schema(model.model_json_schema())


def find_candidates(cursor: Cursor, project: EditorProject) -> SymbolCandidates:
    template = expressions.get_template_prefix(cursor)
    if template is not None:
        symbols = expressions.list_function_symbols(template)
        symbols = symbols or expressions.list_variable_symbols(template, cursor, project.get_scopes(cursor))
        return SymbolCandidates(symbols, re.split(r"\W", cursor.before)[-1], re.split(r"\W", cursor.after)[0])
    model = get_file_model(cursor.file)
    if model is None or cursor.template_file or "\n" in cursor.before + cursor.after:
        return SymbolCandidates([], "", "")
    analysis = project.analyze()
    symbols = [*iter_schema_symbols(_get_model_type(model), cursor.path, cursor), *find_step_symbols(cursor, analysis)]
    if not cursor.on_key:
        symbols += _iter_name_symbols(cursor, analysis)
    return SymbolCandidates(symbols, cursor.before, cursor.after)


def _iter_name_symbols(cursor: Cursor, analysis: Analysis) -> Iterable[Symbol]:
    """Yield the steps, triggers, tools or file that the value at the cursor may name."""
    match cursor.path:
        case ("steps", current_step, "needs", int()) if isinstance(cursor.get_value("steps"), dict):
            for step in cursor.get_value("steps"):
                if step != current_step:
                    yield Symbol(step, "value", "step", None, Definition(cursor.file, ("steps", step)))
        case (_, _, "only", int()) if isinstance(cursor.get_value("triggers"), list):
            for index in range(len(cursor.get_value("triggers"))):
                path = ("triggers", index, "name")
                if isinstance(cursor.get_value(*path), str):
                    yield Symbol(cursor.get_value(*path), "value", "trigger", None, Definition(cursor.file, path))
        case ("tests", int(), "tool"):
            for (flow, trigger), name in analysis.names.items():
                if flow in analysis.flows:
                    definition = Definition(analysis.flows[flow].document.path)
                    yield Symbol(name, "value", f'trigger "{trigger}"', None, definition)
        case (*_, "file") if value := cursor.before + cursor.after:
            file = posixpath.normpath(posixpath.join(posixpath.dirname(cursor.file), value))
            yield Symbol(value, "value", file, None, Definition(file))

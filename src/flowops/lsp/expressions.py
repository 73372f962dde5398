"""Find the symbols that are valid inside an expression: variables, keys, filters and tests."""

import re
from collections.abc import Iterable, Mapping

from flowops.expr import tree
from flowops.expr.builtins import GLOBALS
from flowops.expr.check import TemplateChecker, TypeScope
from flowops.expr.functions import Builtin
from flowops.expr.library import BUILTINS
from flowops.expr.syntax import ExprSyntaxError, parse_template
from flowops.expr.types import ANY, Type, get_fields, is_absent, make_union
from flowops.lsp.cursor import MARKER, Cursor
from flowops.lsp.symbol import Definition, Symbol, summarize_type
from flowops.source.layout import SETTINGS
from flowops.steps.flow_file import is_bare_expression

_OPEN_TAG = re.compile(r"\{[{%](?!.*(?:\{[{%]|[}%]\}))", re.S)
_BLOCK_TAG = re.compile(r"\{%[-+]?\s*(end)?(if|for|filter|set(?![^%]*=))\b")
_QUOTE_OR_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|['"()\[\]{}]""")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "'": "'", '"': '"'}


def get_template_prefix(cursor: Cursor) -> str | None:
    """Return the template up to the word at the cursor, or None outside an expression."""
    text = cursor.before.removesuffix(re.split(r"\W", cursor.before)[-1])
    if cursor.on_key:
        return None
    if _OPEN_TAG.search(text):
        return text
    return "{{ " + text if is_bare_expression(cursor.path) and "{{" not in text else None


def list_function_symbols(text: str) -> list[Symbol]:
    """Return the filters after `|`, or the tests after `is`."""
    operator = re.search(r"(\||\bis(\s+not)?\s)\s*\Z", text)
    table = BUILTINS["filter" if operator[1] == "|" else "test"] if operator else {}
    return [Symbol(name, "filter", _to_signature(function)) for name, function in table.items() if name.isidentifier()]


def _to_signature(function: Builtin) -> str:
    names = ["..." if parameter.role == "rest" else parameter.name for parameter in function.parameters[1:]]
    return f"{function.name}({', '.join(names)})" if names else function.name


def list_variable_symbols(text: str, cursor: Cursor, scopes: Iterable[TypeScope]) -> list[Symbol]:
    """Return the variables or keys that may follow `text` in any of `scopes`."""
    try:
        template = parse_template(_complete_template(text + MARKER))
    except ExprSyntaxError:
        return []
    types_by_name: dict[str, list[Type]] = {}
    parent_path: tree.Path = ()
    for scope in scopes:
        probe = _CompletionChecker(template.source)
        probe.check_body(template.body, scope)
        parent_path = probe.parent_path
        for name, type_ in probe.choices.items():
            if not is_absent(type_) and (name.isidentifier() or text.endswith(("'", '"'))):
                types_by_name.setdefault(name, []).append(type_)
    symbols = []
    for name, types in types_by_name.items():
        description = GLOBALS[name].description if name in GLOBALS and not parent_path else types[0].description
        definition = _find_definition((*parent_path, name), cursor)
        symbols.append(Symbol(name, "field", summarize_type(make_union(*types)), description, definition))
    return symbols


def _complete_template(text: str) -> str:
    """Close the template's open quote, brackets, tag and blocks."""
    tag = _OPEN_TAG.search(text)
    assert tag is not None
    closers: list[str] = []
    for token in _QUOTE_OR_BRACKET.findall(text, tag.end()):
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif closers[-1:] == [token]:
            closers.pop()
    blocks: list[str] = []
    for is_end, name in _BLOCK_TAG.findall(text):
        blocks = blocks[:-1] if is_end else [*blocks, f"{{% end{name} %}}"]
    return "".join([text, *reversed(closers), " }}" if tag[0] == "{{" else " %}", *reversed(blocks)])


class _CompletionChecker(TemplateChecker):
    """A type checker that records the names that are valid at the marker."""

    choices: Mapping[str, Type] = {}
    parent_path: tree.Path = ()

    def infer_name(self, node: tree.NameExpr, scope: TypeScope) -> Type:
        if node.name != MARKER:
            return super().infer_name(node, scope)
        self.choices = scope.names
        return ANY

    def infer_lookup(self, node: tree.Lookup, scope: TypeScope) -> Type:
        if not (isinstance(node.key, tree.Const) and node.key.value == MARKER):
            return super().infer_lookup(node, scope)
        self.choices = get_fields(self.infer(node.target, scope))
        self.parent_path = node.path[:-1] or ("",)
        return ANY


def _find_definition(path: tree.Path, cursor: Cursor) -> Definition | None:
    match path:
        case ("steps" | "errors", step, *_):
            return Definition(cursor.file, ("steps", step))
        case ("vars", name, *_):
            return Definition(SETTINGS, ("vars", name))
        case ("secrets", _):
            return Definition(SETTINGS, ("secrets",))
        case ("input", name, *_):
            triggers = cursor.get_value("triggers")
            for index in range(len(triggers) if isinstance(triggers, list) else 0):
                if cursor.get_value("triggers", index, "parameters", name) is not None:
                    return Definition(cursor.file, ("triggers", index, "parameters", name))
    return None

"""Lowers Jinja's syntax tree to ours, rejecting unsupported syntax and collecting references to free names."""

from typing import Any

from jinja2 import nodes

from flowops.expr import tree
from flowops.expr.builtins import GLOBAL_NAMES, LOOP_NAMES, SETTING_NAMES
from flowops.expr.errors import ExprSyntaxError
from flowops.expr.parser import TOO_DEEP, OffsetParser
from flowops.expr.tree import Body, CallExpr, CallKind, Const, Expr, NameReference

MAX_DEPTH = 64
MAX_VARIABLES = 200

_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "in": "in", "notin": "not in"}
_RESERVED = SETTING_NAMES | {"loop", "null"}
_BUILTIN_NAMES = GLOBAL_NAMES | LOOP_NAMES
_METHOD_ALTERNATIVES = {
    "get": "`a.key | default(...)`",
    "strip": "`| trim`",
    "startswith": "`is startswith(...)`",
    "endswith": "`is endswith(...)`",
    "strftime": "`| date(...)`",
    **{name: f"`| {name}`" for name in ("items", "keys", "values", "upper", "lower", "title", "capitalize")},
    **{name: f"`| {name}(...)`" for name in ("split", "join", "replace", "format")},
}


def parse_with_jinja(source: str, *, bare: bool) -> tuple[Body, list[NameReference]]:
    try:
        parser = OffsetParser(source, bare=bare)
        lowering = _Lowering(parser)
        body = lowering.lower_body(parser.parse_source(bare=bare))
    except RecursionError:
        raise ExprSyntaxError(TOO_DEEP, 0, len(source)) from None
    return body, sorted(set(lowering.references), key=lambda reference: reference.start)


class _Lowering:
    def __init__(self, parser: OffsetParser) -> None:
        self.parser = parser
        self.references: list[NameReference] = []
        self.bound: dict[str, bool] = {}  # local names; False if only some branches of an `if` set it
        self.depth = 0
        self.chains = 0
        self.captures = 0  # depth of capture blocks, whose output may still pass through filters
        self.captured: Expr | None = None

    def lower_body(self, statements: list[nodes.Node]) -> Body:
        body: Body = []
        for node in statements:
            if isinstance(node, nodes.Output):
                for part in node.nodes:
                    body.append(part.data if isinstance(part, nodes.TemplateData) else self.lower_print(part))
            else:
                self.enter_node(node)
                body.append(self.lower_statement(node))
                self.depth -= 1
        return body

    def enter_node(self, node: nodes.Node) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.parser.reject(TOO_DEEP, node.lineno)

    def lower_print(self, node: nodes.Expr) -> Expr:
        expr = self.lower_expr(node)
        is_reference = self.references and self.references[-1][2:4] == (expr.start, expr.end)
        if is_reference and not self.captures and tree.get_path(expr):
            self.references[-1] = self.references[-1]._replace(direct=True)
        return expr

    def lower_statement(self, node: nodes.Node) -> tree.Statement:
        if isinstance(node, nodes.If):
            return self.lower_if(node)
        if isinstance(node, nodes.For):
            return self.lower_for(node)
        if isinstance(node, nodes.Assign):
            value = self.lower_expr(node.node)
        else:
            assert isinstance(node, (nodes.AssignBlock, nodes.FilterBlock))
            self.captures += 1
            body = self.lower_block(node.body)
            value = self.captured = tree.Capture(node.lineno, self.parser.ends[node.lineno], body)
            self.captures -= 1
            if node.filter:
                value = self.lower_expr(node.filter)
            if isinstance(node, nodes.FilterBlock):
                return value
        return tree.Set(self.bind(node.target), value)

    def lower_block(self, statements: list[nodes.Node]) -> Body:
        outer = self.bound
        body = self.lower_body(statements)
        self.bound = outer
        return body

    def lower_if(self, node: nodes.If) -> tree.If:
        before = self.bound
        branches, outcomes = [], []
        for branch in (node, *node.elif_):
            branches.append((self.lower_expr(branch.test), self.lower_body(branch.body)))
            outcomes.append(self.bound)
            self.bound = before
        otherwise = self.lower_body(node.else_)
        outcomes.append(self.bound)
        names = {*outcome for outcome in outcomes}
        self.limit_variables(len(names), node)
        self.bound = {name: all(outcome.get(name) for outcome in outcomes) for name in names}
        return tree.If(branches, otherwise)

    def lower_for(self, node: nodes.For) -> tree.For:
        if node.recursive:
            self.parser.reject("a loop cannot be recursive", node.lineno)
        outer = self.bound
        items = self.lower_expr(node.iter)
        names = self.bind(node.target)
        test = self.lower_expr(node.test) if node.test else None
        self.bound = {**self.bound, "loop": True}
        body = self.lower_body(node.body)
        self.bound = outer
        return tree.For(names, items, test, body, self.lower_block(node.else_))

    def bind(self, target: nodes.Node) -> tuple[str, ...]:
        names = []
        for part in target.items if isinstance(target, nodes.Tuple) and len(target.items) > 1 else [target]:
            if not isinstance(part, nodes.Name):
                self.parser.reject("only a name, or comma-separated names, can be assigned", part.lineno)
            if part.name in _RESERVED:
                self.parser.reject(f"`{part.name}` is a reserved name", part.lineno)
            names.append(part.name)
        self.bound = self.bound | dict.fromkeys(names, True)
        self.limit_variables(len(self.bound), target)
        return tuple(names)

    def limit_variables(self, count: int, node: nodes.Node) -> None:
        if count > MAX_VARIABLES:
            self.parser.reject(f"a template may have {MAX_VARIABLES} variables at most", node.lineno)

    def lower_expr(self, node: Any) -> Expr:
        self.enter_node(node)
        expr = self.lower_node(node)
        self.depth -= 1
        return expr

    def get_span(self, node: nodes.Node | None, expr: Expr) -> tuple[int, int]:
        """Return the span of an operand, including its parentheses."""
        return self.parser.parentheses.get(id(node)) or (expr.start, expr.end)

    def lower_node(self, node: nodes.Node) -> Expr:
        offset, parser = node.lineno, self.parser
        match node:
            case nodes.Name():
                return self.lower_name(node)
            case nodes.Getattr() | nodes.Getitem():
                return self.lower_lookup(node)
            case nodes.Const():
                return Const(offset, parser.ends[offset], node.value)
            case nodes.Filter() | nodes.Test():
                return self.lower_filter_or_test(node)
            case nodes.Compare():
                return self.lower_comparison(node)
            case nodes.BinExpr():
                return self.lower_operator(node.operator, [node.left, node.right])
            case nodes.Concat():
                return self.lower_operator("~", node.nodes)
            case nodes.UnaryExpr():
                return self.lower_unary(node)
            case nodes.CondExpr():
                then, test = self.lower_expr(node.expr1), self.lower_expr(node.test)
                end = self.get_span(node.test, test)[1]
                otherwise = self.lower_expr(node.expr2) if node.expr2 else Const(end, end, "")
                start, end = self.get_span(node.expr1, then)[0], self.get_span(node.expr2, otherwise)[1]
                return tree.IfExpr(start, end, test, then, otherwise)
            case nodes.List():
                return tree.ArrayExpr(offset, parser.closers[offset], [self.lower_expr(item) for item in node.items])
            case nodes.Tuple():
                items = [self.lower_expr(item) for item in node.items]
                start, end = parser.parentheses.get(id(node)) or (items[0].start, items[-1].end)
                return tree.ArrayExpr(start, end, items)
            case nodes.Dict():
                pairs = [(self.lower_expr(pair.key), self.lower_expr(pair.value)) for pair in node.items]
                return tree.ObjectExpr(offset, parser.closers[offset], pairs)
        assert isinstance(node, nodes.Call)
        return self.lower_function(node)

    def lower_name(self, node: nodes.Name) -> Expr:
        name, start, end = node.name, node.lineno, self.parser.ends[node.lineno]
        if name == "null":
            return Const(start, end, None)
        local = name in self.bound
        if not local or (not self.bound[name] and name in _BUILTIN_NAMES):
            self.references.append(NameReference(name, None, start, end, False))
        return tree.NameExpr(start, end, name, (name,), local)

    def lower_lookup(self, node: nodes.Getattr | nodes.Getitem) -> Expr:
        offset, parser = node.lineno, self.parser
        references_before = len(self.references)
        target = self.lower_expr(node.node)
        is_reference = isinstance(target, tree.NameExpr) and len(self.references) > references_before
        start = self.get_span(node.node, target)[0]
        after = parser.following[offset].lineno
        end = parser.closers.get(offset) or parser.ends[after]
        if isinstance(node, nodes.Getattr):
            key: Expr = Const(after, end, node.attr)
        elif isinstance(node.arg, nodes.Slice):
            bounds = (node.arg.start, node.arg.stop, node.arg.step)
            args = [self.lower_expr(bound) if bound else Const(offset, end, None) for bound in bounds]
            return CallExpr(start, end, "operator", Const(offset, end, "[:]"), [target, *args], {})
        elif isinstance(node.arg, nodes.Tuple):
            parser.reject("one key goes between `[` and `]`", offset)
        else:
            key = self.lower_expr(node.arg)
        if is_reference and isinstance(key, Const) and isinstance(key.value, str):
            self.references[-1] = self.references[-1]._replace(key=key.value, start=start, end=end)
        return tree.make_lookup(start, end, target, key)

    def lower_filter_or_test(self, node: nodes.Filter | nodes.Test) -> Expr:
        parser = self.parser
        subject = self.lower_expr(node.node) if node.node else self.captured
        assert subject is not None
        offset = node.lineno
        if isinstance(node, nodes.Test):
            offset = parser.following[offset].lineno
            if parser.source[offset : parser.ends[offset]] == "not":
                offset = parser.following[offset].lineno
        name = Const(offset, parser.ends[offset], node.name)
        if "." in node.name:
            parser.reject(f"to read a result's key, add parentheses: `(x | {node.name.replace('.', ').', 1)}`", offset)
        kind: CallKind = "test" if isinstance(node, nodes.Test) else "filter"
        return self.lower_call(node, kind, self.get_span(node.node, subject)[0], name, [subject])

    def lower_function(self, node: nodes.Call) -> Expr:
        callee = node.node
        if isinstance(callee, nodes.Getattr):
            instead = _METHOD_ALTERNATIVES.get(callee.attr, "a filter")
            self.parser.reject(f"there are no method calls; use {instead}", self.parser.following[callee.lineno].lineno)
        if not isinstance(callee, nodes.Name):
            self.parser.reject("this cannot be called", node.lineno)
        name = Const(callee.lineno, self.parser.ends[callee.lineno], callee.name)
        if callee.name != "range":
            hint = "write `now`" if callee.name == "now" else "use a filter, as in `x | length`"
            self.parser.reject(f"`{callee.name}` is not a function; {hint}", name.start)
        return self.lower_call(node, "function", name.start, name, [])

    def lower_call(
        self, node: nodes.Filter | nodes.Test | nodes.Call, kind: CallKind, start: int, name: Const, args: list[Expr]
    ) -> Expr:
        if node.dyn_args or node.dyn_kwargs:
            self.parser.reject("arguments cannot be spread with `*` or `**`", name.start)
        args += [self.lower_expr(arg) for arg in node.args]
        keywords = {str(keyword.key): self.lower_expr(keyword.value) for keyword in node.kwargs}
        if len(keywords) < len(node.kwargs):
            self.parser.reject("an argument is given twice", name.start)
        after = self.parser.following.get(name.start)
        end = self.parser.closers[after.lineno] if after and after.type == "lparen" else name.end
        return CallExpr(start, max(end, args[-1].end) if args else end, kind, name, args, keywords)

    def lower_operator(self, symbol: str, operands: list[nodes.Expr]) -> Expr:
        args = [self.lower_expr(operand) for operand in operands]
        start, end = self.get_span(operands[0], args[0])[0], self.get_span(operands[-1], args[-1])[1]
        if symbol == "~":
            args = [tree.ArrayExpr(start, end, args)]
        elif symbol in ("and", "or"):
            return tree.LogicalExpr(start, end, symbol == "and", *args)
        return CallExpr(start, end, "operator", Const(start, end, symbol), args, {})

    def lower_unary(self, node: nodes.UnaryExpr) -> Expr:
        operand = self.lower_expr(node.node)
        start, end = min(node.lineno, operand.start), self.get_span(node.node, operand)[1]
        if node.operator == "not":
            return tree.Not(start, end, operand)
        if node.operator == "-" and isinstance(operand, Const) and type(operand.value) in (int, float):
            return Const(start, end, -operand.value)
        return CallExpr(start, end, "operator", Const(start, end, node.operator), [Const(start, start, 0), operand], {})

    def lower_comparison(self, node: nodes.Compare) -> Expr:
        """Lower a comparison; `a < b < c` becomes `a < b and b < c`."""
        operands = [node.expr, *(step.expr for step in node.ops)]
        chained = len(node.ops) > 1
        self.chains += chained
        if len(node.ops) > 2 or self.chains > 1:
            self.parser.reject("write this comparison with `and`", node.lineno)
        pairs = [self.lower_operator(_COMPARISONS[step.op], operands[i : i + 2]) for i, step in enumerate(node.ops)]
        self.chains -= chained
        return tree.LogicalExpr(pairs[0].start, pairs[1].end, True, *pairs) if chained else pairs[0]

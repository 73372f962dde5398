"""Compiles a syntax tree to closures. No code is generated, and every loop and call is charged to the budget."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from flowops._utils.json import Json
from flowops.expr import tree
from flowops.expr.errors import ExprError
from flowops.expr.library import BUILTINS
from flowops.expr.values import (
    MAX_WORK,
    Absent,
    EvaluationBudget,
    InvalidArgumentError,
    describe_value,
    get_child,
    require_value,
)

NODE_WORK = 150
ITERATION_WORK = 700


class EvaluationFrame(EvaluationBudget):
    """The variables and budget of one evaluation."""

    __slots__ = ("locals", "variables")

    def __init__(self, variables: Mapping[str, Json], max_bytes: int) -> None:
        self.max_bytes = max_bytes  # inlined: calling the base initializer costs a small template 10%
        self.work = MAX_WORK
        self.variables = variables
        self.locals: dict[str, Json] = {}


class TracedText(NamedTuple):
    """Rendered text with the expression that produced it."""

    text: str
    node: tree.Expr


type Getter = Callable[[EvaluationFrame], Json]
type Writer = Callable[[EvaluationFrame, list[Json]], None]


class ClosureCompiler:
    """Compiles the nodes of one template."""

    def __init__(self, source: str, *, traced: bool = False) -> None:
        self.source = source
        self.traced = traced  # emit TracedText instead of strings
        self.node_count = 0  # compiled so far; a loop is charged for those in its body per iteration
        self.reads_loop = False

    def compile_body(self, body: tree.Body) -> Writer:
        parts = [self.compile_part(part) for part in body]
        self.node_count += len(parts)

        def write(frame: EvaluationFrame, out: list[Json]) -> None:
            for text, get, statement in parts:
                if get:
                    value = get(frame)
                    out.append(value if type(value) is str else frame.to_text(value))
                elif statement:
                    statement(frame, out)
                else:
                    out.append(text)

        return write

    def compile_part(self, node: tree.Statement) -> tuple[str, Getter | None, Writer | None]:
        """Return `(literal text, getter, writer)`, of which one is set."""
        if isinstance(node, str):
            return node, None, None
        if not isinstance(node, tree.Expr):
            return "", None, self.compile_statement(node)
        get = self.compile(node)
        self.node_count += 2
        if self.traced:
            return "", None, lambda frame, out: out.append(TracedText(frame.to_text(get(frame)), node))
        return "", get, None

    def compile_statement(self, node: tree.If | tree.For | tree.Set) -> Writer:
        if isinstance(node, tree.If):
            return self.compile_if(node)
        if isinstance(node, tree.For):
            return self.compile_for(node)
        value, bind = self.compile(node.value), self.compile_binding(node.names, node.value)
        return lambda frame, out: bind(frame.locals, value(frame))

    def compile_if(self, node: tree.If) -> Writer:
        branches = [(self.compile(test), self.compile_body(body)) for test, body in node.branches]
        otherwise = self.compile_body(node.otherwise)

        def write(frame: EvaluationFrame, out: list[Json]) -> None:
            for test, body in branches:
                if test(frame):
                    return body(frame, out)
            return otherwise(frame, out)

        return write

    def compile_binding(self, names: tuple[str, ...], source: tree.Expr) -> Callable[[dict[str, Json], Json], None]:
        self.node_count += len(names)
        quoted = source.quote(self.source)

        def bind(variables: dict[str, Json], value: Json) -> None:
            if len(names) == 1:
                variables[names[0]] = value
            elif type(require_value(value)) is list and len(value) == len(names):
                variables.update(zip(names, value, strict=True))
            else:
                raise ExprError(f"{quoted} does not give an array of {len(names)} items for `{', '.join(names)}`")

        return bind

    def compile_for(self, node: tree.For) -> Writer:
        get_items, quoted = self.compile(node.items), node.items.quote(self.source)
        nodes_before = self.node_count
        bind = self.compile_binding(node.names, node.items)
        test = self.compile(node.test) if node.test else None
        outer_reads_loop, self.reads_loop = self.reads_loop, False
        body = self.compile_body(node.body)
        reads_loop, self.reads_loop = self.reads_loop, outer_reads_loop
        iteration_work = ITERATION_WORK * (1 + reads_loop + bool(test)) + NODE_WORK * (self.node_count - nodes_before)
        otherwise = self.compile_body(node.otherwise)

        def enter(frame: EvaluationFrame, outer: dict[str, Json], item: Json) -> EvaluationFrame:
            frame.locals = outer.copy()
            bind(frame.locals, item)
            return frame

        def write(frame: EvaluationFrame, out: list[Json]) -> None:
            items, outer = require_value(get_items(frame)), frame.locals
            if type(items) is not list and type(items) is not dict:
                raise ExprError(f"{quoted} is {describe_value(items)}, which is not iterable")
            frame.charge((len(items) + 1) * (iteration_work + 20 * len(outer)))

            kept = [item for item in items if test(enter(frame, outer, item))] if test else list(items)
            for index, item in enumerate(kept):
                enter(frame, outer, item)
                if reads_loop:
                    frame.locals["loop"] = _build_loop_variable(kept, index)
                body(frame, out)
            if not kept:
                frame.locals = outer.copy()
                otherwise(frame, out)
            frame.locals = outer

        return write

    def compile(self, node: tree.Expr) -> Getter:
        self.node_count += 1
        match node:
            case tree.Const(value=value):
                return lambda frame: value
            case tree.NameExpr():
                return self.compile_name(node)
            case tree.Lookup():
                return self.compile_lookup(node)
            case tree.CallExpr():
                return self.compile_call(node)
            case tree.Not():
                operand = self.compile(node.operand)
                return lambda frame: not operand(frame)
            case tree.LogicalExpr():
                left, right = self.compile(node.left), self.compile(node.right)
                if node.is_and:
                    return lambda frame: left(frame) and right(frame)
                return lambda frame: left(frame) or right(frame)
            case tree.IfExpr():
                test, then, otherwise = self.compile(node.test), self.compile(node.then), self.compile(node.otherwise)
                return lambda frame: then(frame) if test(frame) else otherwise(frame)
            case tree.ArrayExpr():
                items = [self.compile(item) for item in node.items]
                self.node_count += 3 + 2 * len(items)
                return lambda frame: frame.collect(item(frame) for item in items)
            case tree.ObjectExpr():
                return self.compile_object(node)
        assert isinstance(node, tree.Capture)
        return self.compile_capture(node.body)

    def compile_name(self, node: tree.NameExpr) -> Getter:
        name, absent = node.name, Absent(f"`{node.name}`")
        if not node.local:
            return lambda frame: frame.variables.get(name, absent)
        self.reads_loop |= name == "loop"
        return lambda frame: frame.locals[name] if name in frame.locals else frame.variables.get(name, absent)

    def compile_lookup(self, node: tree.Lookup) -> Getter:
        """Compile a chain of constant keys, such as `a.b.c`, into one closure."""
        keys: list[tuple[str, Absent]] = []
        root: tree.Expr = node
        while isinstance(root, tree.Lookup) and isinstance(root.key, tree.Const) and isinstance(root.key.value, str):
            keys.insert(0, (root.key.value, Absent(root.quote(self.source))))
            root = root.target
        if not keys:
            return self.compile_subscript(node)
        self.node_count += len(keys) - 1
        target: Getter | None = self.compile(root)
        if isinstance(root, tree.NameExpr) and not root.local:
            keys.insert(0, (root.name, Absent(f"`{root.name}`")))
            target = None

        def get(frame: EvaluationFrame) -> Json:
            value = target(frame) if target else frame.variables
            for key, absent in keys:
                value = value.get(key, absent) if type(value) is dict else get_child(value, key, absent)
            return value

        return get

    def compile_subscript(self, node: tree.Lookup) -> Getter:
        target, get_key, absent = self.compile(node.target), self.compile(node.key), Absent(node.quote(self.source))

        def get(frame: EvaluationFrame) -> Json:
            value, key = target(frame), require_value(get_key(frame))
            frame.charge(300 + (len(key) // 4 if type(key) is str else 0))
            return get_child(value, key, absent)

        return get

    def compile_object(self, node: tree.ObjectExpr) -> Getter:
        flat = self.compile(tree.ArrayExpr(node.start, node.end, [*pair for pair in node.pairs]))
        quoted = node.quote(self.source)

        def build(frame: EvaluationFrame) -> Json:
            parts = flat(frame)
            if any(type(key) is not str and type(key) is not int for key in parts[::2]):
                raise ExprError(f"the keys of {quoted} must be strings")
            return dict(zip(map(str, parts[::2]), parts[1::2], strict=True))

        self.node_count += 8
        return build

    def compile_capture(self, statements: tree.Body) -> Getter:
        traced, self.traced = self.traced, False
        body = self.compile_body(statements)
        self.traced = traced
        self.node_count += 8

        def get(frame: EvaluationFrame) -> str:
            out: list[str] = []
            outer, frame.locals = frame.locals, frame.locals.copy()
            body(frame, out)
            frame.locals = outer
            return frame.join(out)

        return get

    def compile_call(self, node: tree.CallExpr) -> Getter:
        quoted = node.quote(self.source)
        function = BUILTINS[node.kind].get(node.name.value)
        if function is None:
            raise ExprError(f"in {quoted}: there is no {node.kind} `{node.name.value}`")
        try:
            args = [self.compile(arg) for arg in function.bind_call(node)]
        except InvalidArgumentError as error:
            raise ExprError(f"in {quoted}: {error.message}") from None
        absent = Absent(quoted)

        def get(frame: EvaluationFrame) -> Json:
            values = [arg(frame) for arg in args]
            try:
                result = function.call(frame, values)
            except InvalidArgumentError as error:
                raise ExprError(f"in {quoted}: {error.message}") from None
            except OverflowError, UnicodeError:
                raise ExprError(f"in {quoted}: a number, date or character is out of range") from None
            return absent if type(result) is Absent and result not in values else result

        return get


def _build_loop_variable(items: list[Json], index: int) -> dict[str, Json]:
    length = len(items)
    loop = {
        "index": index + 1,
        "index0": index,
        "revindex": length - index,
        "revindex0": length - index - 1,
        "first": index == 0,
        "last": index == length - 1,
        "length": length,
    }
    if index:
        loop["previtem"] = items[index - 1]
    if index < length - 1:
        loop["nextitem"] = items[index + 1]
    return loop

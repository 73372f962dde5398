"""The syntax tree that the type checker and the evaluator share."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from flowops._utils.json import Json
from flowops.expr.builtins import SETTING_NAMES

type Path = tuple[str | int, ...]
type CallKind = Literal["filter", "test", "operator", "function"]

MAX_QUOTED = 80


@dataclass(slots=True, eq=False)
class Expr:
    """An expression, with its character offsets in the source."""

    start: int
    end: int

    def quote(self, source: str) -> str:
        """Format the expression for an error message."""
        text = " ".join(source[self.start : min(self.end, self.start + MAX_QUOTED)].split())
        return f"`{text}...`" if self.end - self.start > MAX_QUOTED else f"`{text}`"


@dataclass(slots=True, eq=False)
class Const(Expr):
    """A literal scalar."""

    value: Json


@dataclass(slots=True, eq=False)
class NameExpr(Expr):
    """A variable."""

    name: str
    path: Path
    local: bool = False  # a loop or a `set` may have bound it


@dataclass(slots=True, eq=False)
class Lookup(Expr):
    """`target.key` or `target[key]`."""

    target: Expr
    key: Expr
    path: Path  # empty unless this is a name followed by constant keys


@dataclass(slots=True, eq=False)
class ArrayExpr(Expr):
    """An array literal."""

    items: list[Expr]


@dataclass(slots=True, eq=False)
class ObjectExpr(Expr):
    """An object literal."""

    pairs: list[tuple[Expr, Expr]]


@dataclass(slots=True, eq=False)
class Not(Expr):
    """`not operand`."""

    operand: Expr


@dataclass(slots=True, eq=False)
class LogicalExpr(Expr):
    """`left and right`, or `left or right`."""

    is_and: bool
    left: Expr
    right: Expr


@dataclass(slots=True, eq=False)
class IfExpr(Expr):
    """`then if test else otherwise`."""

    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(slots=True, eq=False)
class CallExpr(Expr):
    """A filter, test, operator or `range`. The value that is filtered or tested is the first argument."""

    kind: CallKind
    name: Const
    args: list[Expr]
    keywords: dict[str, Expr]


@dataclass(slots=True, eq=False)
class Capture(Expr):
    """The rendered body of `{% set x %}` or `{% filter f %}`."""

    body: Body


class If(NamedTuple):
    """An `{% if %}` block, with one branch for the `if` and each `elif`."""

    branches: list[tuple[Expr, Body]]
    otherwise: Body


class For(NamedTuple):
    """A `{% for %}` block. `otherwise` is rendered if no item passes `test`."""

    names: tuple[str, ...]
    items: Expr
    test: Expr | None
    body: Body
    otherwise: Body


class Set(NamedTuple):
    """A `{% set %}` statement. With several `names`, it unpacks an array."""

    names: tuple[str, ...]
    value: Expr


type Statement = str | Expr | If | For | Set  # a string is literal text; an expression is rendered
type Body = list[Statement]


class NameReference(NamedTuple):
    """One use of a free name. It is `direct` if it is the whole of one `{{ }}`."""

    root: str
    key: str | None
    start: int
    end: int
    direct: bool


def get_path(node: Expr) -> Path:
    return node.path if isinstance(node, (NameExpr, Lookup)) else ()


def get_setting(node: Expr) -> tuple[str, str] | None:
    """Return `(section, name)` if `node` is a direct `vars.X` or `secrets.X`."""
    path = get_path(node)
    return (str(path[0]), str(path[1])) if len(path) == 2 and path[0] in SETTING_NAMES else None


def make_lookup(start: int, end: int, target: Expr, key: Expr) -> Lookup:
    parent_path = get_path(target)
    constant = parent_path and isinstance(key, Const) and type(key.value) in (str, int)
    return Lookup(start, end, target, key, (*parent_path, key.value) if constant and isinstance(key, Const) else ())

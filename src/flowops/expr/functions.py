"""Declares filters, tests and operators once, for both the type checker and the evaluator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flowops._utils.json import JSON_TYPE_OF, Json
from flowops._utils.suggestions import format_choices
from flowops.expr.tree import ArrayExpr, CallExpr, CallKind, Const, Expr
from flowops.expr.types import KIND_NAMES, UNKNOWN, Type, join_with_or
from flowops.expr.values import Absent, EvaluationBudget, InvalidArgumentError, describe_value, require_value

type ReturnType = Type | Callable[..., Type]

CALL_WORK = 1200
_CLASSES = {**JSON_TYPE_OF, Absent: "absent"}
_ALL_KINDS = frozenset(JSON_TYPE_OF.values())
# The JSON types of each parameter role. Some roles also tell the checker how to interpret a string.
_KINDS: Mapping[str, frozenset[str]] = {
    "text": frozenset({"string"}),
    "int": frozenset({"integer"}),
    "number": frozenset({"integer", "number"}),
    "list": frozenset({"array"}),
    "map": frozenset({"object"}),
    "null": frozenset({"null"}),
    "any": _ALL_KINDS,
    "printed": _ALL_KINDS,  # converted to a string first
    "maybe": _ALL_KINDS | {"absent"},
    "key": frozenset({"string", "integer"}),  # a dotted path into each item of the first argument
    "regex": frozenset({"string"}),
    "filter": frozenset({"string"}),
    "test": frozenset({"string"}),
    "rest": frozenset({"array"}),  # the remaining positional arguments
}


class BuiltinParameter(NamedTuple):
    """One parameter of a filter, test or operator."""

    name: str
    role: str
    kinds: frozenset[str]
    required: bool
    default: Json

    def describe_type(self) -> str:
        kinds = self.kinds - {"integer"} if "number" in self.kinds else self.kinds
        return join_with_or([name for kind, name in KIND_NAMES.items() if kind in kinds and kind != "null"])


@dataclass(slots=True, eq=False)
class Builtin:
    """The signature, cost and implementation of a filter, test or operator."""

    name: str
    run: Callable[..., Json]
    parameters: list[BuiltinParameter]
    returns: ReturnType  # or a function of the argument types; a "key" passes the type at that key
    budgeted: bool  # `run` takes the budget first
    per_character: int  # work charged per character of a string argument, and per item of an array or object
    per_item: int
    same_type: bool  # both arguments must have the same JSON type
    sample: Json  # a valid first argument, with which the checker tests the others
    _accepted: list[set[type]] = field(init=False)  # per parameter, the classes that need no conversion

    def __post_init__(self) -> None:
        self._accepted = [
            {str} if role == "printed" else {cls for cls, kind in _CLASSES.items() if kind in kinds}
            for _, role, kinds, _, _ in self.parameters
        ]

    def bind[T](
        self, args: Sequence[T], keywords: Mapping[str, T], constant: Callable[[Json], T], group: Callable[[list[T]], T]
    ) -> list[T]:
        """Match positional and keyword arguments to the parameters, in order."""
        bound, pending, named = [], list(args), dict(keywords)
        for parameter in self.parameters:
            if parameter.role == "rest":
                bound.append(group(pending))
                pending = []
            elif pending and parameter.name in named:
                raise InvalidArgumentError(f"`{self.name}` is given `{parameter.name}` twice")
            elif pending or parameter.name in named:
                bound.append(pending.pop(0) if pending else named.pop(parameter.name))
            elif not parameter.required:
                bound.append(constant(parameter.default))
            elif named.keys() <= {other.name for other in self.parameters}:
                raise InvalidArgumentError(f"`{self.name}` needs the argument `{parameter.name}`")
        if pending or named:
            problem = f"has no argument `{next(iter(named))}`" if named else "is given too many arguments"
            accepted = format_choices(parameter.name for parameter in self.parameters[1:])
            raise InvalidArgumentError(f"`{self.name}` {problem}; it takes {accepted}")
        return bound

    def bind_call(self, call: CallExpr) -> list[Expr]:
        if call.kind == "operator":
            return call.args
        span, args, keywords = (call.name.start, call.name.end), call.args, call.keywords
        return self.bind(args, keywords, lambda value: Const(*span, value), lambda rest: ArrayExpr(*span, rest))

    def call(self, budget: EvaluationBudget, args: list[Json]) -> Json:
        """Validate the arguments, charge the budget and run. Mutates `args`."""
        work = CALL_WORK
        for index, accepted in enumerate(self._accepted):
            value = args[index]
            if type(value) not in accepted:
                if self.parameters[index].role == "printed":
                    value = args[index] = budget.to_text(value)
                elif value is not UNKNOWN:
                    raise InvalidArgumentError(self.format_type_error(index, describe_value(require_value(value))))
            if type(value) is str:
                work += len(value) * self.per_character
            elif type(value) is list or type(value) is dict:
                work += len(value) * self.per_item
        if self.same_type and type(args[0]) is not type(args[1]) and {type(args[0]), type(args[1])} != {int, float}:
            raise InvalidArgumentError(self.format_mismatch(describe_value(args[0]), describe_value(args[1])))
        budget.charge(work)
        result = self.run(budget, *args) if self.budgeted else self.run(*args)
        if type(result) is str and len(result) > budget.max_bytes:
            budget.check_size(len(result))
        return result

    def format_type_error(self, index: int, actual: str) -> str:
        parameter = self.parameters[index]
        qualifier = f" for `{parameter.name}`" if index and self.name.isidentifier() and self.name != "in" else ""
        return f"`{self.name}` needs {parameter.describe_type()}{qualifier}, not {actual}"

    def format_mismatch(self, left: str, right: str) -> str:
        hint = "; `~` joins them as a string" if self.name == "+" and "a string" in (left, right) else ""
        return f"`{self.name}` cannot take {left} and {right}{hint}"


def get_family(kind: str) -> str:
    """Return `kind`, with "integer" widened to "number"."""
    return "number" if kind == "integer" else kind


BUILTINS: Mapping[CallKind, dict[str, Builtin]] = {"filter": {}, "test": {}, "operator": {}, "function": {}}


def define[F: Callable[..., Any]](
    kind: CallKind,
    names: str,
    roles: str,
    returns: ReturnType,
    *,
    per_character: int = 3,
    per_item: int = 30,
    same_type: bool = False,
    sample: Json = UNKNOWN,
) -> Callable[[F], F]:
    """Register a function under comma-separated `names`. `roles` has one role of `_KINDS` per parameter."""

    def register(run: F) -> F:
        declared = run.__code__.co_varnames[: run.__code__.co_argcount]
        budgeted = declared[0] == "budget"
        defaults = dict(zip(reversed(declared), reversed(run.__defaults__ or ()), strict=False))
        parameters = []
        for name, role in zip(declared[budgeted:], roles.split(), strict=True):
            kinds = frozenset(*_KINDS[word] for word in role.split("|"))
            if defaults.get(name, UNKNOWN) is None:
                kinds |= {"null"}
            parameters.append(BuiltinParameter(name, role, kinds, name not in defaults, defaults.get(name)))
        for name in names.split(", "):
            builtin = Builtin(name, run, parameters, returns, budgeted, per_character, per_item, same_type, sample)
            BUILTINS[kind][name] = builtin
        return run

    return register


def bind_named(budget: EvaluationBudget, kind: CallKind, name: str, arguments: list[Json]) -> Callable[[Json], Json]:
    """Bind the filter or test that `map` or `select` names, for applying to each item."""
    function = BUILTINS[kind].get(name)
    if function is None:
        raise InvalidArgumentError(f"there is no {kind} of that name")
    others = function.bind([None, *arguments], {}, lambda value: value, list)[1:]
    return lambda item: function.call(budget, [item, *others])

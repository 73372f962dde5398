"""Type-checks a call to a filter, test or operator, given its argument types."""

from flowops._utils.json import Json
from flowops.expr import types
from flowops.expr.diagnostics import Reporter
from flowops.expr.errors import ExprError, ExprLimitError
from flowops.expr.functions import Builtin, get_family
from flowops.expr.library import BUILTINS
from flowops.expr.library.lists import split_key_path
from flowops.expr.library.patterns import compile_regex
from flowops.expr.lookups import infer_key_type, narrow_by_key, report_missing_key
from flowops.expr.tree import ArrayExpr, CallKind, Expr
from flowops.expr.types import ANY, OMITTED, SCALARS, UNKNOWN, ListType, Type
from flowops.expr.values import EvaluationBudget, InvalidArgumentError

# Limits for constant folding, which guards such as `trigger == 'A'` depend on.
FOLD_BYTES = 4096
FOLD_WORK = 50_000


def find_function(reporter: Reporter, kind: CallKind, name: str, node: Expr) -> Builtin | None:
    function = BUILTINS[kind].get(name)
    if function is None:
        reporter.report_unknown(f"there is no {kind} `{name}`", node, name, BUILTINS[kind], None)
    return function


def infer_call_type(reporter: Reporter, function: Builtin, call: Expr, args: list[Expr], arg_types: list[Type]) -> Type:
    for index, (parameter, t) in enumerate(zip(function.parameters, arg_types, strict=True)):
        if not _may_have_kind(t, parameter.kinds):
            is_convertible = t.kind == "string" and "integer" in parameter.kinds
            note = "`| int` or `| float` converts a string to a number" if is_convertible else None
            message = function.format_type_error(index, types.describe_type(t))
            reporter.report("type-mismatch", message, args[index], note)
            return ANY
    if function.same_type or function.name in ("==", "!="):
        left, right = ({get_family(member.kind) for member in types.get_members(t)} for t in arg_types)
        if function.same_type and not left & right and "any" not in left | right:
            reporter.report("type-mismatch", function.format_mismatch(*map(types.describe_type, arg_types)), call)
            return ANY
        if not left & right and {"any", "null"}.isdisjoint(left | right):
            reporter.warn("type-mismatch", " never equals ".join(map(types.describe_type, arg_types)), call)
    problems_before = len(reporter.problems)
    role_types = [_check_role(reporter, function, index, args, arg_types) for index in range(len(args))]
    if len(reporter.problems) > problems_before:
        return ANY
    if function.name == "map" and (arg_types[1].kind == "null") == (arg_types[3].kind == "null"):
        reporter.report("template-syntax", "`map` takes either a filter's name or `attribute=`", call)
        return ANY
    if function.name == "selectattr" and arg_types[1].kind == "string" and arg_types[2].value in (None, "defined"):
        keys = () if arg_types[1].value is UNKNOWN else tuple(split_key_path(arg_types[1].value))
        item = types.get_item_type(arg_types[0])
        return types.make_array(narrow_by_key(item, keys, truthy=arg_types[2].value is None) if keys else item)
    folded = _fold_call(reporter, function, call, arg_types)
    return folded or (function.returns if isinstance(function.returns, Type) else function.returns(*role_types))


def _may_have_kind(t: Type, kinds: frozenset[str]) -> bool:
    return t.kind in kinds or any(
        member.kind in ("any", *kinds) or (member.kind == "number" and member.value is UNKNOWN and "integer" in kinds)
        for member in types.get_members(t)
    )


def _check_role(reporter: Reporter, function: Builtin, index: int, args: list[Expr], arg_types: list[Type]) -> Type:
    """Check a key, regex, filter or test argument; for a key or filter, return the type it yields per item."""
    role, node, t = function.parameters[index].role, args[index], arg_types[index]
    if role not in ("key", "regex", "filter", "test") or (t.value is None and role != "key"):
        return t
    if t.value is UNKNOWN:
        return t if role == "regex" else ANY
    if role == "regex":
        try:
            compile_regex(t.value)
        except InvalidArgumentError as error:
            reporter.report("template-syntax", error.message, node)
        return t
    item = types.get_item_type(arg_types[0])
    if role == "key":
        return item if t.value is None else _infer_type_at(reporter, item, t.value, args[0], node)
    callee = find_function(reporter, "filter" if role == "filter" else "test", t.value, node)
    rest, rest_type = args[index + 1], arg_types[index + 1]
    if callee is None or not isinstance(rest, ArrayExpr) or not isinstance(rest_type, ListType):
        return ANY
    arguments = [(node, item if index == 1 else ANY), *zip(rest.items, rest_type.items or (), strict=True)]
    try:
        bound = callee.bind(arguments, {}, lambda value: (node, types.make_literal(value)), lambda _: (node, ANY))
    except InvalidArgumentError as error:
        reporter.report("template-syntax", error.message, node)
        return ANY
    return infer_call_type(reporter, callee, node, [arg for arg, _ in bound], [each for _, each in bound])


def _infer_type_at(reporter: Reporter, t: Type, attribute: str | int, items: Expr, node: Expr) -> Type:
    owner = f"an item of {reporter.quote(items)}"
    for key in split_key_path(attribute):
        found = infer_key_type(t, key)
        if found is None:
            report_missing_key(reporter, owner, t, key, node)
            return ANY
        t, owner = found, f"`{key}`"
    return t


def _get_constant(t: Type) -> Json:
    if isinstance(t, ListType) and t.items is not None and len(t.items) < 100:
        values = [item.value for item in t.items]
        return UNKNOWN if UNKNOWN in values else values
    return t.value


def _make_sample(function: Builtin, index: int, t: Type) -> Json:
    """Return a sample argument that fails the call only if every value would."""
    if function.name == "format" and isinstance(t, ListType) and t.items is not None:
        return ["" if item.kind == "string" else 1 for item in t.items]
    return UNKNOWN if index else function.sample


def _fold_call(reporter: Reporter, function: Builtin, call: Expr, arg_types: list[Type]) -> Type | None:
    """Evaluate the call on constant or sample arguments; return its type if that is a known scalar."""
    values, is_trial = [], False
    for index, t in enumerate(arg_types):
        value = _get_constant(t)
        if value is UNKNOWN and t is not OMITTED:
            value, is_trial = _make_sample(function, index, t), True
            if value is UNKNOWN:
                return None
        values.append(value)
    if any(parameter.role == "regex" for parameter in function.parameters):
        return None  # their work is timed, and diagnostics must not depend on the machine
    try:
        result = function.call(EvaluationBudget(FOLD_BYTES, FOLD_WORK), values)
    except ExprLimitError, OverflowError, UnicodeError:
        return None
    except ExprError as error:
        reporter.report("type-mismatch", f"in {reporter.quote(call)}: {error.message}", call)
        return ANY
    t = types.make_literal(result)
    return t if t.kind in SCALARS and not is_trial else None

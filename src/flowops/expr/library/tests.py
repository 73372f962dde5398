"""The tests that follow `is`, and `default`: the functions that accept an absent value."""

from flowops._utils.json import Json
from flowops.expr.functions import define
from flowops.expr.types import BOOLEAN, Type, get_members, infer_truth, make_literal, make_union
from flowops.expr.values import Absent, InvalidArgumentError


def _define_type_test(names: str, kinds: set[str], classes: tuple[type, ...], *, expected: bool = True) -> None:
    def infer_result(t: Type) -> Type:
        outcomes = set()
        for member in get_members(t):
            is_uncertain = member.kind == "any" or (member.kind == "number" and names in _NUMERIC)
            outcomes |= {True, False} if is_uncertain else {(member.kind in kinds) == expected}
        return make_literal(outcomes.pop()) if len(outcomes) == 1 else BOOLEAN

    @define("test", names, "maybe", infer_result, per_character=0, per_item=0)
    def is_kind(value: Json) -> bool:
        return (type(value) in classes) == expected


_NUMERIC = ("integer", "float")
_define_type_test("defined", {"absent"}, (Absent,), expected=False)
_define_type_test("undefined", {"absent"}, (Absent,))
_define_type_test("none, null", {"null"}, (type(None),))
_define_type_test("string", {"string"}, (str,))
_define_type_test("number", {"integer", "number"}, (int, float))
_define_type_test("integer", {"integer"}, (int,))
_define_type_test("float", {"number"}, (float,))
_define_type_test("boolean", {"boolean"}, (bool,))
_define_type_test("mapping", {"object"}, (dict,))
_define_type_test("list", {"array"}, (list,))


def _infer_boolean_test(t: Type) -> Type:
    return BOOLEAN if any(member.kind in ("boolean", "any") for member in get_members(t)) else make_literal(False)


@define("test", "true", "maybe", _infer_boolean_test, per_character=0, per_item=0)
def is_true(value: Json) -> bool:
    return value is True


@define("test", "false", "maybe", _infer_boolean_test, per_character=0, per_item=0)
def is_false(value: Json) -> bool:
    return value is False


@define("test", "even", "int", BOOLEAN)
def is_even(value: int) -> bool:
    return value % 2 == 0


@define("test", "odd", "int", BOOLEAN)
def is_odd(value: int) -> bool:
    return value % 2 == 1


@define("test", "divisibleby", "int int", BOOLEAN)
def is_divisible(value: int, num: int) -> bool:
    if num == 0:
        raise InvalidArgumentError("division by zero")
    return value % num == 0


@define("test", "startswith", "text text", BOOLEAN, per_character=1)
def has_prefix(value: str, prefix: str) -> bool:
    return value.startswith(prefix)


@define("test", "endswith", "text text", BOOLEAN, per_character=1)
def has_suffix(value: str, suffix: str) -> bool:
    return value.endswith(suffix)


def infer_default(t: Type, fallback: Type, boolean: Type = BOOLEAN) -> Type:
    kept = [member for member in get_members(t) if member.kind not in ("absent", "null")]
    replaced = len(kept) < len(get_members(t)) or (infer_truth(boolean) is not False and infer_truth(t) is not True)
    if replaced and kept and fallback.kind == "absent":
        return t  # the fallback is for another trigger
    return make_union(*kept, fallback) if replaced else t


@define("filter", "default, d", "maybe maybe any", infer_default, per_character=0, per_item=0)
def apply_default(value: Json, default_value: Json = "", boolean: Json = False) -> Json:
    return default_value if value is None or type(value) is Absent or (boolean and not value) else value

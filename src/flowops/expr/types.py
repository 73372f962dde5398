"""Static types of JSON values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

from flowops._utils.json import JSON_TYPE_OF, Json

UNKNOWN: Final[Any] = sentinel("UNKNOWN")  # a value that is not known statically
MAX_MEMBERS = 32

KIND_NAMES: Final = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "null": "null",
    "array": "an array",
    "object": "an object",
    "any": "any value",
    "absent": "absent",
}


@dataclass(slots=True, eq=False)
class Type:
    """An immutable type. `kind` is a JSON Schema type, or "any", "absent" or "union"."""

    kind: str
    value: Json = UNKNOWN
    description: str | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class ListType(Type):
    """The type of an array."""

    item: Type
    items: Sequence[Type] | None = None  # the type of each item of an array literal


@dataclass(slots=True, eq=False, kw_only=True, repr=False)
class ObjectType(Type):
    """The type of an object."""

    fields: Mapping[str, Type]  # may still be populated by its creator
    rest: Type | None = None  # the type of additional properties; None if there are none
    warns_on_extra: bool = False  # additional properties are allowed, but reading one is a warning
    label: str | None = None
    lower_case: bool = False  # all keys are lower case


@dataclass(slots=True, eq=False, kw_only=True)
class UnionType(Type):
    """A union of types. An absent member, if any, is the last."""

    members: tuple[Type, ...]


ANY: Final = Type("any")
STRING: Final = Type("string")
INTEGER: Final = Type("integer")
NUMBER: Final = Type("number")
BOOLEAN: Final = Type("boolean")
NULL: Final = Type("null", None)
ABSENT: Final = Type("absent")
# Absence that gets no warning: an index past the end of an array, or a key that no schema promises.
UNGUARDED_ABSENT: Final = Type("absent")
OMITTED: Final = Type("any")  # an optional argument that a call omits

SCALARS: Final = {scalar.kind: scalar for scalar in (STRING, INTEGER, NUMBER, BOOLEAN, NULL)}


def make_literal(value: Json) -> Type:
    """Return the type of exactly this scalar. Conditions on it are folded, so the value must be certain."""
    kind = JSON_TYPE_OF.get(type(value), "any")
    return Type(kind, value) if kind in SCALARS else OMITTED if value is UNKNOWN else ANY


def make_array(item: Type) -> Type:
    return ListType("array", item=item)


def make_tuple(items: Sequence[Type]) -> Type:
    """Return the type of an array with exactly these items."""
    return ListType("array", item=make_union(*items), items=items)


def make_object(
    fields: Mapping[str, Type], *, rest: Type | None = None, warns_on_extra: bool = False, label: str | None = None
) -> Type:
    return ObjectType(
        "object",
        fields=fields,
        rest=rest or (ANY if warns_on_extra else None),
        warns_on_extra=warns_on_extra,
        label=label,
    )


def with_description(t: Type, description: str | None) -> Type:
    """Return `t` with a description for editors to show."""
    return replace(t, description=description) if description else t


def get_members(t: Type) -> tuple[Type, ...]:
    return t.members if isinstance(t, UnionType) else (t,)


def get_kinds(t: Type) -> set[str]:
    return {member.kind for member in get_members(t)}


def make_union(*types: Type) -> Type:
    """Return the simplified union of `types`; ANY if there are none."""
    if len(types) == 1:
        return types[0]
    distinct: dict[object, Type] = {}
    absent: list[Type] = []
    for t in types:
        for member in get_members(t):
            if member.kind == "absent":
                absent = absent if member is UNGUARDED_ABSENT and absent else [member]
                continue
            distinct.setdefault(member if member.kind in ("array", "object") else (member.kind, member.value), member)
    if ("any", UNKNOWN) in distinct:
        kept = [distinct["any", UNKNOWN]]
    else:
        kept = [t for t in distinct.values() if t.value is UNKNOWN or (t.kind, UNKNOWN) not in distinct]
    if len(kept) > MAX_MEMBERS:
        kept = list(dict.fromkeys(SCALARS.get(t.kind, t) for t in kept))
    if len(kept) > MAX_MEMBERS:
        kept = [ANY]
    kept += absent
    if len(kept) > 1:
        return UnionType("union", members=tuple(kept))
    return kept[0] if kept else ANY


def make_optional(t: Type) -> Type:
    if needs_guard(t):
        return t
    return UnionType("union", UNKNOWN, t.description, members=(*get_members(strip_absent(t)), ABSENT))


def allow_absent(t: Type) -> Type:
    """Return `t` as possibly absent, without requiring a guard."""
    if may_be_absent(t):
        return t
    return UnionType("union", UNKNOWN, t.description, members=(*get_members(t), UNGUARDED_ABSENT))


def strip_absent(t: Type) -> Type:
    """Return `t` without its absent member."""
    if not may_be_absent(t):
        return t
    rest = make_union(*get_members(t)[:-1])
    return rest if rest.description == t.description else with_description(rest, t.description)


def is_absent(t: Type) -> bool:
    return t.kind == "absent"


def may_be_absent(t: Type) -> bool:
    """Return whether `t` is possibly or certainly absent."""
    return (t.members[-1] if isinstance(t, UnionType) else t).kind == "absent"


def needs_guard(t: Type) -> bool:
    """Return whether `t` may be absent in a way that needs a guard."""
    return may_be_absent(t) and get_members(t)[-1] is not UNGUARDED_ABSENT


def infer_truth(t: Type) -> bool | None:
    """Return the truth value of `t`, or None if it is not known statically."""
    if t.value is not UNKNOWN:
        return bool(t.value)
    if isinstance(t, UnionType):
        outcomes = {infer_truth(member) for member in t.members}
        return outcomes.pop() if len(outcomes) == 1 else None
    if isinstance(t, ListType) and t.items is not None:
        return bool(t.items)
    if isinstance(t, ObjectType) and any(not may_be_absent(field) for field in t.fields.values()):
        return True
    return False if t.kind == "absent" else None


def describe_type(t: Type) -> str:
    """Name `t` for a message, as in "a string" or "an array or null"."""
    return join_with_or(
        [
            KIND_NAMES[member.kind]
            for member in get_members(t)
            if member is not UNGUARDED_ABSENT or t is UNGUARDED_ABSENT
        ]
    )


def join_with_or(words: Sequence[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last


def get_fields(t: Type) -> Mapping[str, Type]:
    """Return the known keys of `t`, including optional ones."""
    objects = [member for member in get_members(t) if isinstance(member, ObjectType)]
    if len(objects) == 1:
        return objects[0].fields
    names = dict.fromkeys(*member.fields for member in objects)
    return {name: make_union(*(member.fields.get(name, member.rest or ABSENT) for member in objects)) for name in names}


def get_item_type(t: Type) -> Type:
    """Return the type of an array's items."""
    lists = [member for member in get_members(t) if not isinstance(member, ListType) or member.items not in ([], ())]
    return make_union(*(m.item if isinstance(m, ListType) else ANY for m in lists if m.kind in ("array", "any")))


def get_element_type(t: Type) -> Type:
    """Return the type that iteration yields: an array's items, an object's keys or a string's characters."""
    if not get_kinds(t) & {"object", "string"}:
        return get_item_type(t)
    return make_union(STRING, get_item_type(t)) if "array" in get_kinds(t) else STRING

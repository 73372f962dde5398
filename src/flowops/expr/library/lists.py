"""Filters on arrays and objects."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import groupby
from operator import add

from flowops._utils.json import Json
from flowops.expr.functions import bind_named, define
from flowops.expr.library.operators import infer_same_shape
from flowops.expr.library.tests import apply_default, infer_default
from flowops.expr.types import (
    ANY,
    INTEGER,
    NUMBER,
    OMITTED,
    STRING,
    UNKNOWN,
    ListType,
    ObjectType,
    Type,
    allow_absent,
    get_element_type,
    get_item_type,
    get_kinds,
    get_members,
    make_array,
    make_literal,
    make_object,
    make_tuple,
    make_union,
    strip_absent,
)
from flowops.expr.values import (
    Absent,
    EvaluationBudget,
    InvalidArgumentError,
    check_number,
    describe_value,
    get_child,
    require_value,
)

_NO_KEY = Absent("the `attribute` of an item")
_NO_ITEM = Absent("the first or last item of an empty array")


def split_key_path(attribute: str | int) -> list[str | int]:
    return [int(key) if key.isdecimal() and len(key) < 10 else key for key in str(attribute).split(".")]


def _extract(budget: EvaluationBudget, items: list[Json], attribute: str | int | None) -> list[Json]:
    """Return each item's value at the dotted path `attribute`; a value may be absent."""
    if attribute is not None:
        budget.charge(len(str(attribute)) * 150)
        for key in split_key_path(attribute):
            budget.charge(len(items) * 300)
            name = str(key)
            items = [item.get(name, _NO_KEY) if type(item) is dict else get_child(item, key, _NO_KEY) for item in items]
    return items


def _build_sort_keys(
    budget: EvaluationBudget, items: list[Json], attribute: str | int | None, case_sensitive: Json
) -> list[Json]:
    keys = [require_value(key) for key in _extract(budget, items, attribute)]
    classes = set(map(type, keys))
    if classes == {str}:
        budget.charge(sum(map(len, keys)) * 10)
        return keys if case_sensitive else [key.casefold() for key in keys]
    if classes <= {int, float} or classes == {bool}:
        return keys
    found = " and ".join(sorted({describe_value(key) for key in keys}))
    raise InvalidArgumentError(f"only strings, or only numbers, can be sorted, not {found}")


def _infer_same_items(t: Type, *_: Type) -> Type:
    return make_array(get_item_type(t))


def _infer_item(t: Type, *_: Type) -> Type:
    return allow_absent(get_element_type(t))


def _infer_value(t: Type) -> Type:
    maps = [member for member in get_members(t) if isinstance(member, ObjectType)]
    values = [value for each in maps for value in (*each.fields.values(), each.rest) if value]
    return strip_absent(make_union(*(value for value in values if value.kind != "absent")))


def _infer_pairs(t: Type, *_: Type) -> Type:
    return make_array(make_tuple([STRING, _infer_value(t)]))


def _infer_length(t: Type) -> Type:
    return make_literal(len(t.items)) if isinstance(t, ListType) and t.items is not None else INTEGER


@define("filter", "length, count", "text|list|map", _infer_length, per_character=0, per_item=0)
def get_length(value: Json) -> int:
    return len(value)


@define("filter", "first", "text|list", _infer_item, per_character=0, per_item=0)
def get_first(value: Json) -> Json:
    return value[0] if value else _NO_ITEM


@define("filter", "last", "text|list", _infer_item, per_character=0, per_item=0)
def get_last(value: Json) -> Json:
    return value[-1] if value else _NO_ITEM


@define("filter", "list", "text|list|map", lambda t: make_array(get_element_type(t)), per_character=150)
def to_list(value: Json) -> list[Json]:
    return list(value)


@define("filter", "reverse", "text|list", infer_same_shape)
def reverse(value: Json) -> Json:
    return value[::-1]


@define("filter", "join", "list printed key", STRING, per_item=250)
def join(budget: EvaluationBudget, value: list[Json], d: str = "", attribute: str | None = None) -> str:
    return budget.join([budget.to_text(item) for item in _extract(budget, value, attribute)], d)


@define("filter", "keys", "map", make_array(STRING))
def list_keys(value: dict[str, Json]) -> list[str]:
    return list(value)


@define("filter", "values", "map", lambda t: make_array(_infer_value(t)))
def list_values(value: dict[str, Json]) -> list[Json]:
    return list(value.values())


@define("filter", "items", "map", _infer_pairs, per_item=400)
def list_items(value: dict[str, Json]) -> list[Json]:
    return [[key, item] for key, item in value.items()]


@define("filter", "dictsort", "map any text any", _infer_pairs, per_item=1500, sample={})
def sort_items(
    budget: EvaluationBudget, value: Json, case_sensitive: Json = False, by: str = "key", reverse: Json = False
) -> Json:
    if by not in ("key", "value"):
        raise InvalidArgumentError("`by` must be key or value")
    return sort(budget, list_items(value), reverse, case_sensitive, int(by == "value"))


@define("filter", "combine", "map map", make_object({}, rest=ANY), per_item=80)
def combine(budget: EvaluationBudget, value: dict[str, Json], other: dict[str, Json]) -> Json:
    combined = value | other
    budget.check_size(budget.measure(combined))
    return combined


@define("filter", "sort", "list any any key", _infer_same_items, per_item=1000)
def sort(
    budget: EvaluationBudget,
    value: list[Json],
    reverse: Json = False,
    case_sensitive: Json = False,
    attribute: Json = None,
) -> list[Json]:
    order = _build_sort_keys(budget, value, attribute, case_sensitive)
    return [value[index] for index in sorted(range(len(value)), key=order.__getitem__, reverse=bool(reverse))]


def _define_extreme(name: str, choose: Callable[[list[Json]], Json]) -> None:
    @define("filter", name, "list any key", _infer_item, per_item=250)
    def find_extreme(
        budget: EvaluationBudget, value: list[Json], case_sensitive: Json = False, attribute: Json = None
    ) -> Json:
        order = _build_sort_keys(budget, value, attribute, case_sensitive)
        return value[order.index(choose(order))] if value else _NO_ITEM


_define_extreme("min", min)
_define_extreme("max", max)


@define("filter", "unique", "list any key", _infer_same_items, per_item=700)
def deduplicate(
    budget: EvaluationBudget, value: list[Json], case_sensitive: Json = True, attribute: Json = None
) -> list[Json]:
    firsts: dict[tuple[bool, str], Json] = {}
    for item, key in zip(value, _extract(budget, value, attribute), strict=True):
        text = budget.to_text(key)
        budget.charge(len(text) * 6)
        firsts.setdefault((isinstance(key, str), text if case_sensitive else text.casefold()), item)
    return list(firsts.values())


def _infer_sum(t: Type, found: Type, start: Type) -> Type:
    return INTEGER if get_kinds(found) | get_kinds(start) == {"integer"} else NUMBER


@define("filter", "sum", "list key number", _infer_sum, per_item=100)
def compute_sum(budget: EvaluationBudget, value: list[Json], attribute: Json = None, start: Json = 0) -> Json:
    terms = _extract(budget, value, attribute)
    for term in terms:
        if type(term) is not int and type(term) is not float:
            raise InvalidArgumentError(f"only numbers can be summed, not {describe_value(require_value(term))}")
    return check_number(reduce(add, terms, start))  # matches `+`; Python's `sum` rounds differently


def _infer_flattened(t: Type, levels: Type) -> Type:
    item = get_item_type(t)
    flat = make_union(*(get_item_type(member) if member.kind == "array" else member for member in get_members(item)))
    return make_array(ANY if "array" in get_kinds(flat) or levels.value not in (None, 1) else flat)


@define("filter", "flatten", "list int", _infer_flattened, per_item=0)
def flatten(budget: EvaluationBudget, value: list[Json], levels: int | None = None) -> list[Json]:
    def iter_leaves(nested: list[Json], depth: int) -> Iterator[Json]:
        budget.charge(500 + len(nested) * (100 + 40 * depth))
        for item in nested:
            if isinstance(item, list) and (levels is None or depth < levels):
                yield from iter_leaves(item, depth + 1)
            else:
                yield item

    return list(iter_leaves(value, 0))


@define("filter", "batch", "list int", lambda t, _: make_array(_infer_same_items(t)), per_item=300, sample=[])
def split_batches(value: list[Json], linecount: int) -> list[Json]:
    if linecount < 1:
        raise InvalidArgumentError("`linecount` must be at least 1")
    return [value[start : start + linecount] for start in range(0, len(value), linecount)]


def _infer_attribute(found: Type, default: Type) -> Type:
    return strip_absent(found if default is OMITTED else infer_default(found, default))


def _infer_groups(t: Type, found: Type, default: Type) -> Type:
    return make_array(make_tuple([_infer_attribute(found, default), _infer_same_items(t)]))


@define("filter", "groupby", "list key any", _infer_groups, per_item=2000)
def group_by(budget: EvaluationBudget, value: list[Json], attribute: Json, default: Json = UNKNOWN) -> list[Json]:
    found = map_(budget, value, None, [], attribute, default)
    pairs = sort(budget, [list(pair) for pair in zip(found, value, strict=True)], False, True, 0)
    return budget.collect([key, [item for _, item in group]] for key, group in groupby(pairs, lambda pair: pair[0]))


def _infer_mapped(t: Type, filtered: Type, arguments: Type, found: Type, default: Type) -> Type:
    return make_array(_infer_attribute(found, default) if filtered.kind == "null" else strip_absent(filtered))


@define("filter", "map", "list filter rest key any", _infer_mapped, per_item=450)
def map_(
    budget: EvaluationBudget,
    value: list[Json],
    filter: str | None = None,
    arguments: Json = None,
    attribute: Json = None,
    default: Json = UNKNOWN,
) -> list[Json]:
    if (filter is None) == (attribute is None):
        raise InvalidArgumentError("`map` takes either a filter's name or `attribute=`")
    if filter is not None:
        return budget.collect(map(bind_named(budget, "filter", filter, arguments), value))
    found = _extract(budget, value, attribute)
    return budget.collect(found if default is UNKNOWN else (apply_default(item, default) for item in found))


def _define_selection(name: str, *, keep: bool) -> None:
    @define("filter", f"{name}attr", "list key test rest", _infer_same_items, per_item=150)
    def filter_by_key(
        budget: EvaluationBudget, value: Json, attribute: Json, test: str | None = None, arguments: Json = None
    ) -> Json:
        passes = bool if test is None else bind_named(budget, "test", test, arguments)
        return [
            item for item, key in zip(value, _extract(budget, value, attribute), strict=True) if passes(key) == keep
        ]

    @define("filter", name, "list test rest", _infer_same_items, per_item=150)
    def filter_items(budget: EvaluationBudget, value: Json, test: str | None = None, arguments: Json = None) -> Json:
        return filter_by_key(budget, value, None, test, arguments)


_define_selection("select", keep=True)
_define_selection("reject", keep=False)

"""Infers the type of a key lookup, and reports unknown keys."""

from dataclasses import replace

from flowops.expr import tree, types
from flowops.expr.diagnostics import Reporter
from flowops.expr.types import ABSENT, ANY, STRING, ListType, ObjectType, Type


def infer_key_type(t: Type, key: str | int | None) -> Type | None:
    """Return the type at `key` (None means a computed key), or None if `t` is not known to have it."""
    if isinstance(t, ObjectType):
        if key is None:
            return types.allow_absent(t.rest) if t.rest and not t.fields else ANY
        if t.lower_case and str(key) != str(key).lower():
            return None
        return t.fields.get(str(key)) or (types.allow_absent(t.rest) if t.rest and not t.warns_on_extra else None)
    if t.kind == "union":
        found = {member: infer_key_type(member, key) for member in types.get_members(t)}
        if not any(each for member, each in found.items() if member.kind not in ("absent", "null")):
            return ABSENT if all(found.values()) else None
        return types.make_union(*(each or ABSENT for each in found.values()))
    if t.kind in ("absent", "null", "any"):
        return {"any": ANY, "null": ABSENT}.get(t.kind, t)
    if isinstance(key, str):
        return None
    if isinstance(t, ListType):
        if t.items is None or key is None:
            return types.allow_absent(t.item)
        return t.items[key] if -len(t.items) <= key < len(t.items) else ABSENT
    return types.allow_absent(STRING) if t.kind == "string" else None


def narrow_by_key(t: Type, keys: tree.Path, *, truthy: bool) -> Type:
    """Narrow `t` to the values that are present, or with `truthy` true, at `keys`."""
    options = types.get_members(types.strip_absent(t))
    if not keys:
        return types.make_union(*(each for each in options if not (truthy and types.infer_truth(each) is False)))
    key = str(keys[0])
    kept: list[Type] = []
    for each in options:
        if isinstance(each, ObjectType) and key in each.fields:
            narrowed = {key: narrow_by_key(each.fields[key], keys[1:], truthy=truthy)}
            kept.append(replace(each, fields={**each.fields, **narrowed}))
        elif each.kind != "null":
            kept.append(each)
    return types.make_union(*kept)


def report_missing_key(reporter: Reporter, owner: str, t: Type, key: str | int | None, node: tree.Expr) -> None:
    """Report that `t`, called `owner` in the message, has no `key`."""
    objects = [member for member in types.get_members(t) if isinstance(member, ObjectType)]
    if any(member.lower_case for member in objects):
        reporter.report("unknown-reference", f"the keys of {owner} are in lower case: write `{str(key).lower()}`", node)
        return
    if objects:
        choices = [name for name, field in types.get_fields(t).items() if not types.is_absent(field)]
        heading = f"{objects[0].label or owner} has"
        is_open = any(member.warns_on_extra for member in objects)
        message = f"{owner} {'is not known to have' if is_open else 'has no'} `{key}`"
        reporter.report_unknown(message, node, str(key), choices, heading, "warning" if is_open else "error")
        return
    note = None
    if key in ("length", "size", "count", "first", "last"):
        note = f"use the filter: `| {key if key in ('first', 'last') else 'length'}`"
    elif key in types.get_fields(types.get_item_type(t)):
        note = f"its items have it: use `[0].{key}` or `| map(attribute='{key}')`"
    missing = "keys" if key is None else f"`{key}`"
    message = f"{owner} is {types.describe_type(types.strip_absent(t))}, which has no {missing}"
    reporter.report("unknown-reference", message, node, note)

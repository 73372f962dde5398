"""Checks a view: the type of its items, the keys that it displays, and its actions."""

from collections.abc import Iterator

from flowops._utils.suggestions import find_closest, format_choices
from flowops.analysis.check_context import ScopedChecker
from flowops.diagnostics import KeyPath
from flowops.expr import types
from flowops.expr.lookups import infer_key_type
from flowops.expr.types import ANY, INTEGER, ListType, ObjectType, Type
from flowops.model.parameter import build_object_schema
from flowops.model.trigger import Trigger
from flowops.model.views import ITEM_KEYS, REQUIRED_ITEM_KEYS, Action, View
from flowops.steps.kind import TemplateField


def iter_view_fields(view: View) -> Iterator[TemplateField]:
    """Yield every template field, so that the steps and parameters that they read count as used."""
    yield from _iter_heading_fields(view)
    yield _get_data_field(view)
    for index, action in enumerate(view.actions):
        if action.when is not None:
            yield TemplateField(("actions", index, "when"), action.when, "condition")
        yield from _iter_action_fields(action, ("actions", index))


def _iter_heading_fields(view: View) -> Iterator[TemplateField]:
    if view.title is not None:
        yield TemplateField(("title",), view.title)
    for index, column in enumerate(view.columns or ()):
        if column.header is not None:
            yield TemplateField(("columns", index, "header"), column.header)


def _get_data_field(view: View) -> TemplateField:
    key = view.items_key or "data"
    return TemplateField((key,), getattr(view, key), "value")


def _iter_action_fields(action: Action, base: KeyPath) -> Iterator[TemplateField]:
    yield TemplateField((*base, "label"), action.label)
    yield TemplateField((*base, "args"), action.args, "value")


def check_view(view: View, context: ScopedChecker, flow_id: str) -> None:
    """Check a view under one trigger; `context.scope` already assumes the view's `when`."""
    if view.file is not None:
        context.file_ctx.include_text_file(view.file, (*context.base, "file"))
    for slot in _iter_heading_fields(view):
        context.check_field(slot)
    data, scope = context.check_field(_get_data_field(view)), context.scope
    if view.items_key is not None:
        scope = scope.with_names(
            item=_check_items(view, view.items_key, types.strip_absent(data), context), index=INTEGER
        )
    for index, action in enumerate(view.actions):
        context.scope = scope
        _check_action(action, ("actions", index), context, flow_id)


def _may_be(t: Type, kind: str) -> bool:
    return any(member.kind in (kind, "any") for member in types.get_members(t))


def _check_items(view: View, key: str, data: Type, context: ScopedChecker) -> Type:
    """Check the items and return their type, which is ANY after a finding so that errors do not cascade."""
    if context.scope.dead:
        return types.get_item_type(data)
    if not _may_be(data, "array"):
        lists = [name for name, field in types.get_fields(data).items() if types.strip_absent(field).kind == "array"]
        note = f"it has an array under: {format_choices(lists)}" if lists else None
        context.report("type-mismatch", f"`{key}` is {types.describe_type(data)}, not an array", (key,), note=note)
        return ANY
    is_literal = isinstance(getattr(view, key), list) and isinstance(data, ListType)
    item_types = getattr(data, "items", ()) if is_literal else ()
    items: list[tuple[KeyPath, Type]] = [((key, index), each) for index, each in enumerate(item_types)]
    items = items or [((key,), types.get_item_type(data))]
    if invalid := [(path, each) for path, each in items if not _may_be(each, "object")]:
        for path, each in invalid:
            context.report("type-mismatch", f"an item of `{key}` is {types.describe_type(each)}, not an object", path)
        return ANY
    for index, column in enumerate(view.columns or ()):
        _check_column(column.key, ("columns", index, "key"), types.get_item_type(data), context)
    for path, each in items if view.layout in ITEM_KEYS else ():
        _check_item_keys(view, path, each, context)
    return types.get_item_type(data)


def _list_keys(item: Type) -> list[str]:
    return [name for name, field in types.get_fields(item).items() if not types.is_absent(field)]


def _may_have_other_keys(item: Type) -> bool:
    return any(isinstance(member, ObjectType) and member.warns_on_extra for member in types.get_members(item))


def _check_column(key: str, path: KeyPath, row: Type, context: ScopedChecker) -> None:
    if infer_key_type(row, key) is None:
        is_open, keys = _may_have_other_keys(row), _list_keys(row)
        message = f"the rows are not known to have `{key}`" if is_open else f"the rows have no `{key}`"
        note = f"they have: {format_choices(keys)}"
        context.report(
            "unknown-reference", message, path, warning=is_open, suggestion=find_closest(key, keys), note=note
        )


def _collect_read_keys(context: ScopedChecker) -> set[str | None]:
    """Collect the keys of `item` that the view's actions read; None stands for the whole item."""
    uses = (use.reference for use in context.file_ctx.references if use.path[:3] == (*context.base, "actions"))
    return {use.key for use in uses if use.root == "item"}


def _check_item_keys(view: View, path: KeyPath, item: Type, context: ScopedChecker) -> None:
    shown, keys = ITEM_KEYS[view.layout], _list_keys(item)
    missing = [key for key in shown if infer_key_type(item, key) is None]
    note = f"a {view.layout} view shows: {format_choices(shown)}"
    is_literal = len(path) > 1 and isinstance(getattr(view, str(path[0]))[path[1]], dict)
    read = _collect_read_keys(context) if is_literal else {None}
    for key in [] if None in read else [key for key in keys if key not in shown and key not in read]:
        suggestion = find_closest(key, missing)
        is_warning = suggestion not in REQUIRED_ITEM_KEYS[view.layout]  # the item is still displayed, without this key
        message, base = f"`{key}` is never shown", (*path, key)
        context.report("schema", message, base, on_key=True, warning=is_warning, suggestion=suggestion, note=note)
        missing = [each for each in missing if each != suggestion]
    if needed := [f"`{key}`" for key in REQUIRED_ITEM_KEYS[view.layout] if key in missing]:
        is_open = _may_have_other_keys(item)
        message = f"an item of `{path[0]}` {'is not known to have' if is_open else 'has no'} {' or '.join(needed)}"
        context.report("unknown-reference", message, path, warning=is_open, note=f"it has: {format_choices(keys)}")


def _check_action(action: Action, base: KeyPath, context: ScopedChecker, flow_id: str) -> None:
    if action.when is not None:
        context.check_condition((*base, "when"), action.when)
    for slot in _iter_action_fields(action, base):
        context.check_field(slot)
    target = context.get_trigger(action.flow or flow_id, action.trigger, (*base, "flow"), (*base, "trigger"))
    if target is None:
        return
    if reason := _explain_uncallable(target, context, flow_id):
        path = (*base, "flow" if action.trigger is None else "trigger")
        context.report("unknown-reference", f'an action calls a tool, but trigger "{target.name}" {reason}', path)
    context.check_arguments(
        (*base, "args"), build_object_schema(target.parameters), f'trigger "{target.name}"', null_omits=True
    )


def _explain_uncallable(target: Trigger, context: ScopedChecker, flow_id: str) -> str | None:
    if target.as_ != "tool":
        return "is a prompt" if target.as_ == "prompt" else "is internal"
    if target.active:
        return None
    # A deactivated trigger's own view may have a button that calls it.
    own = context.file_ctx.lookups.get_flow(flow_id)
    shown_by = context.scope.names["trigger"].value
    is_shown = own and own.model and any(each.active and each.name == shown_by for each in own.model.triggers)
    return "is not active" if is_shown else None

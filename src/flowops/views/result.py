"""Evaluate a flow's views to a tool result."""

from collections.abc import Callable

from flowops._utils.json import Json, JsonObject, compute_digest
from flowops.bundle.format import Bundle
from flowops.bundle.plan import CompiledFlow
from flowops.expr.evaluate import EvalContext, ExprError, ExprLimitError, evaluate, evaluate_condition, render
from flowops.expr.values import EvaluationBudget, describe_value
from flowops.model.views import ITEM_KEYS, View
from flowops.views.actions import disable_redacted_actions, evaluate_actions
from flowops.views.markdown import to_markdown

MAX_SAFE_INTEGER = 2**53 - 1


def render_views(
    compiled: CompiledFlow, trigger: str, context: EvalContext, bundle: Bundle, redact: Callable[[Json], Json]
) -> JsonObject:
    """Build the tool result. Raise ExprError if a view's data cannot be evaluated or has the wrong type."""
    budget = EvaluationBudget(context.max_bytes)
    try:
        views = budget.collect(
            _evaluate_view(view, compiled, context, bundle)
            for view in compiled.flow.views
            if view.is_enabled_for(trigger) and (view.when is None or evaluate_condition(view.when, context))
        )
        for view in views:
            disable_redacted_actions(view, redact)
        text = to_markdown(views)
        budget.check_size(len(text))
        structured = {"views": _escape_unsafe_integers(views)}
    except RecursionError:
        raise ExprLimitError("a view's data nests too deeply") from None
    return {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": False}


def get_page_id(source: str) -> str:
    """Return the id by which a result refers to a custom page in the resource."""
    return compute_digest(source)[:16]


def _evaluate_view(view: View, compiled: CompiledFlow, context: EvalContext, bundle: Bundle) -> JsonObject:
    result: JsonObject = {"layout": view.layout}
    if view.title is not None:
        result["title"] = render(view.title, context)
    items: list[JsonObject] = []
    if view.items_key is None:
        result |= {"page": get_page_id(compiled.files[view.file or ""]), "data": evaluate(view.data, context)}
    else:
        items = _require_objects(view.items_key, evaluate(getattr(view, view.items_key), context))
        keys = ITEM_KEYS.get(view.layout)
        if keys is None:
            result["columns"] = _build_columns(view, items, context)
            keys = tuple(column["key"] for column in result["columns"])
        # Keys that the view does not display are not sent to the client.
        result[view.items_key] = [{key: item[key] for key in keys if key in item} for item in items]
    return result | evaluate_actions(view.actions, items, compiled, context, bundle)


def _require_objects(key: str, value: Json) -> list[JsonObject]:
    if not isinstance(value, list):
        raise ExprError(f"the view's `{key}` is {describe_value(value)}, not an array")
    for index, item in enumerate(value):
        if not isinstance(item, dict):
            raise ExprError(f"the view's `{key}[{index}]` is {describe_value(item)}, not an object")
    return value


def _build_columns(view: View, rows: list[JsonObject], context: EvalContext) -> list[JsonObject]:
    if view.columns is None:
        keys = dict.fromkeys(key for row in rows for key in row)
        columns = [{"key": key, "header": key, "type": "text"} for key in keys]
    else:
        columns = [
            {"key": c.key, "header": c.key if c.header is None else render(c.header, context), "type": c.type}
            for c in view.columns
        ]
    # Rows that share no keys are small as data, but the table's size is quadratic in the row count.
    EvaluationBudget(context.max_bytes).check_size(len(rows) * len(columns) * len(" | "))
    return columns


def _escape_unsafe_integers(value: Json) -> Json:
    """Convert integers that JavaScript would round to strings, so that an action passes the exact id."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else _escape_unsafe_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escape_unsafe_integers(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER else value

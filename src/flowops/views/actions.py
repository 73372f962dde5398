"""Evaluate a view's actions to buttons, each with a label, a tool name and arguments."""

from collections.abc import Callable, Sequence

from flowops._utils.json import Json, JsonObject, iter_strings
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.bundle.plan import CompiledFlow
from flowops.expr.evaluate import EvalContext, evaluate, evaluate_condition, render
from flowops.expr.syntax import parse_template
from flowops.expr.values import EvaluationBudget
from flowops.model.views import Action

_DISABLED_REASON = "Unavailable: its arguments contain a secret, or another value that cannot be sent unchanged."


def evaluate_actions(
    actions: Sequence[Action], items: Sequence[JsonObject], compiled: CompiledFlow, context: EvalContext, bundle: Bundle
) -> JsonObject:
    """Return `actions` for the whole view, and `itemActions` with one array for each item."""
    per_view: list[tuple[Action, str]] = []
    per_item: list[tuple[Action, str]] = []
    for action in actions:
        (per_item if _uses_item(action) else per_view).append((action, _get_tool_name(action, compiled, bundle)))
    result: JsonObject = {}
    if per_view:
        result["actions"] = _build_buttons(per_view, context)
    if per_item:
        result["itemActions"] = EvaluationBudget(context.max_bytes).collect(
            _build_buttons(
                per_item, EvalContext({**context.variables, "item": item, "index": index}, context.max_bytes)
            )
            for index, item in enumerate(items)
        )
    return result


def disable_redacted_actions(view: JsonObject, redact: Callable[[Json], Json]) -> None:
    """Disable each button whose `args` redaction changes, since its call would send the changed value."""
    buttons = [button for row in (view.get("actions", ()), *view.get("itemActions", ())) for button in row]
    for button, args in zip(buttons, redact([button["args"] for button in buttons]), strict=True):
        if args != button["args"]:
            del button["tool"], button["args"]
            button["disabled"] = _DISABLED_REASON


def _build_buttons(actions: Sequence[tuple[Action, str]], context: EvalContext) -> list[JsonObject]:
    return [
        {"label": render(action.label, context), "tool": tool, "args": evaluate(action.args, context)}
        for action, tool in actions
        if action.when is None or evaluate_condition(action.when, context)
    ]


def _get_tool_name(action: Action, compiled: CompiledFlow, bundle: Bundle) -> str:
    flow_id = action.flow or next(flow_id for flow_id, flow in bundle.flows.items() if flow is compiled)
    return bundle.names[TriggerKey(flow_id, bundle.flows[flow_id].flow.get_trigger(action.trigger).name)]


def _uses_item(action: Action) -> bool:
    templates = [parse_template(text) for _, text in iter_strings([action.label, action.args])]
    if action.when is not None:
        templates.append(parse_template(action.when, expression=True))
    return any(reference.root in ("item", "index") for template in templates for reference in template.references)

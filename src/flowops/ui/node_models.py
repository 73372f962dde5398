"""JSON view models of canvas nodes."""

import json

from flowops._utils.json import Json, JsonObject
from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.result import Analysis
from flowops.bundle.lockfile import TriggerKey
from flowops.model.parameter import build_object_schema
from flowops.model.views import LAYOUT_KEYS
from flowops.source.yaml.writer import to_yaml
from flowops.steps.kind import NO_EFFECTS
from flowops.steps.registry import KINDS
from flowops.ui.flow_nodes import CanvasNode

_PREVIEW_LENGTH = 120
_MARKED_MODIFIERS = ("when", "for_each", "repeat", "retry")
_RETURN_KINDS = ("text", "file", "image", "audio", "resource")


def format_preview(value: Json) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    line = " ".join(text[: _PREVIEW_LENGTH * 8].split())
    return line if len(line) <= _PREVIEW_LENGTH else line[: _PREVIEW_LENGTH - 1] + "…"


def _summarize_spec(spec: Json) -> str:
    """Summarize a spec of any kind by its first strings, such as a method and a URL."""
    if isinstance(spec, list) and spec and all(isinstance(item, dict) and item for item in spec):
        return format_preview(", ".join(format_preview(next(iter(item.values()))) for item in spec[:_PREVIEW_LENGTH]))
    if not isinstance(spec, dict):
        return format_preview(spec)
    items = (item for value in spec.values() for item in (value if isinstance(value, list) else [value]))
    return format_preview(" ".join(item.removeprefix("https://") for item in items if isinstance(item, str)) or spec)


def describe_node(node: CanvasNode, checked: CheckedFlow, analysis: Analysis) -> JsonObject:
    marks = [modifier for modifier in _MARKED_MODIFIERS if node.get(modifier) is not None]
    common = {"id": node.id, "section": node.section, "index": node.index, "line": node.line, "source": node.source}
    if node.section == "triggers":
        return common | _describe_trigger(node, checked, analysis)
    if node.section == "steps":
        return common | _describe_step(node, marks, writes=checked.effects.get(str(node.index), NO_EFFECTS).writes)
    return common | {"marks": marks} | _describe_result(node)


def _describe_trigger(node: CanvasNode, checked: CheckedFlow, analysis: Analysis) -> JsonObject:
    name, served_as = str(node.get("name", "Unnamed trigger")), str(node.get("as", "tool"))
    flow, is_active = checked.flow, node.get("active") is not False
    model = next((trigger for trigger in flow.triggers if trigger.name == name), None) if flow else None
    tool = analysis.names.get(TriggerKey(checked.id, name))
    return {
        "title": name,
        "kind": "trigger",
        "summary": tool or "no tool name",
        "about": model.build_description(flow.description) if flow and model else "",
        "marks": [served_as] * (served_as != "tool") + ["off"] * (not is_active),
        "tool": tool,
        "active": is_active,
        "as": served_as,
        "schema": build_object_schema(model.parameters if model else {}),
        "written": node.raw,
    }


def _describe_step(node: CanvasNode, marks: list[str], *, writes: bool) -> JsonObject:
    kind = next((key for key in KINDS if isinstance(node.raw, dict) and key in node.raw), None)
    return {
        "title": node.index,
        "kind": kind or "step",
        "summary": _summarize_spec(node.raw[kind] if kind else node.raw),
        "about": KINDS[kind].description if kind else "",
        "marks": ["writes"] * writes + marks,
        "writes": writes,
    }


def _describe_result(node: CanvasNode) -> JsonObject:
    if node.section == "output":
        keys = ", ".join(node.raw) if isinstance(node.raw, dict) else node.raw
        return {"title": "Output", "kind": "structured content", "summary": format_preview(keys)}
    entry = node.raw if isinstance(node.raw, dict) else {"text": node.raw}
    number = int(node.index) + 1
    # Initial values of the form's text areas.
    texts = {key: raw if isinstance(raw, str) else to_yaml(raw).removesuffix("\n") for key, raw in entry.items()}
    if node.section == "returns":
        kind = next((key for key in _RETURN_KINDS if key in entry), "text")
        fields = {"title": f"Return value {number}", "kind": kind, "summary": _summarize_spec(entry.get(kind, entry))}
    else:
        layout = str(entry.get("layout", "view"))
        content = entry.get("title") or entry.get(LAYOUT_KEYS.get(layout, ("",))[0], "")
        fields = {"title": f"View {number}", "kind": layout, "summary": _summarize_spec(content)}
    return fields | {"written": node.raw, "texts": texts}

"""Mermaid flowcharts of flows and projects."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from flowops.bundle.lockfile import TriggerKey
from flowops.bundle.plan import CompiledFlow
from flowops.steps.registry import RESOURCE_TYPES

type Mark = Literal["added", "changed", "removed"]
type GraphNode = tuple[str, str]  # (node type, name)

RESULT_NODE: GraphNode = ("result", "")
_SHAPES = {"trigger": "([{}])", "step": "[{}]", "write": "[[{}]]", "ask": "{{{{{}}}}}", "external": "[({})]"}
_STYLES = {
    "added": "fill:#dafbe1,stroke:#1a7f37,color:#1f2328",
    "changed": "fill:#fff8c5,stroke:#9a6700,color:#1f2328",
    "removed": "fill:#ffebe9,stroke:#cf222e,color:#1f2328,stroke-dasharray:4",
}
# Mermaid interprets HTML and Markdown in a label, and `direction TB` anywhere in a line.
_SPECIAL = re.compile(r"[^\w ._/-]|(?<![^\W_])[_.-]|[_.-](?![^\W_])|(?<=direction) |(?<=www)\.")


def is_drawable(graph: str) -> bool:
    """Return whether `graph` is within Mermaid's default `maxEdges` and `maxTextSize`, which it cannot raise."""
    return graph.count(" --> ") <= 500 and len(graph) <= 50_000


def _format_label(lines: Iterable[str]) -> str:
    escaped = (_SPECIAL.sub(lambda match: f"#{ord(match[0])};", " ".join(line.split())) for line in lines)
    return '"' + ("<br>".join(filter(None, escaped)) or "#160;") + '"'  # an empty label does not parse


class _Flowchart:
    def __init__(self, direction: str, marks: Mapping[GraphNode, Mark]) -> None:
        self._lines = [f"flowchart {direction}"]
        self._marks = marks
        self._ids: dict[GraphNode, str] = {}
        self._edges: dict[tuple[GraphNode, GraphNode], None] = {}

    def add_node(self, node: GraphNode, shape: str, *lines: str) -> None:
        if node not in self._ids:
            self._ids[node] = f"n{len(self._ids)}"
            mark = self._marks.get(node)
            markup = _SHAPES[shape].format(_format_label([*lines, mark or ""]))
            self._lines.append(f"  {self._ids[node]}{markup}{f':::{mark}' if mark else ''}")

    def add_edges(self, sources: Iterable[GraphNode], target: GraphNode) -> None:
        self._edges |= dict.fromkeys((source, target) for source in sources)

    def render(self) -> str:
        edges = [f"  {self._ids[source]} --> {self._ids[target]}" for source, target in self._edges]
        styles = [f"  classDef {mark} {style}" for mark, style in _STYLES.items() if mark in self._marks.values()]
        return "\n".join([*self._lines, *edges, *styles]) + "\n"


def render_flow_graph(
    flow_id: str, compiled: CompiledFlow, names: Mapping[TriggerKey, str], marks: Mapping[GraphNode, Mark] | None = None
) -> str:
    """Render a flow's triggers, steps and result, with an edge from each step to those that wait for it."""
    chart = _Flowchart("TD", marks or {})
    for trigger, plan in compiled.plans.items():
        last_nodes: list[GraphNode] = [("trigger", trigger)]
        chart.add_node(last_nodes[0], "trigger", names.get(TriggerKey(flow_id, trigger), trigger))
        for stage in filter(None, plan.stages):
            for planned in stage:
                step = compiled.flow.steps[planned.id]
                modifiers = [word for word in ("when", "for_each", "repeat") if getattr(step, word) is not None]
                kind = " ".join([step.kind.name, *step.kind.list_callees(step.spec), *modifiers])
                shape = "write" if planned.writes else "ask" if planned.asks else "step"
                chart.add_node(("step", planned.id), shape, planned.id, kind)
                chart.add_edges([("step", other) for other in planned.dependencies] or last_nodes, ("step", planned.id))
            awaited = {other for planned in stage for other in planned.dependencies}
            last_nodes = [("step", planned.id) for planned in stage if planned.id not in awaited]
        chart.add_edges(last_nodes, RESULT_NODE)
    for node, mark in (marks or {}).items():
        if mark == "removed":
            chart.add_node(node, "step", node[1])
    chart.add_node(RESULT_NODE, "trigger", "views" if compiled.flow.views else "result")
    return chart.render()


def render_project_graph(flows: Mapping[str, CompiledFlow], names: Mapping[TriggerKey, str]) -> str:
    """Render each tool, its flow, the called flows, and the destinations of their requests."""
    chart = _Flowchart("LR", {})
    for flow_id, compiled in flows.items():
        flow: GraphNode = ("flow", flow_id)
        chart.add_node(flow, "step", flow_id)
        for trigger, plan in compiled.plans.items():
            if name := names.get(TriggerKey(flow_id, trigger)):
                chart.add_node(("tool", name), "trigger", name)
                chart.add_edges([("tool", name)], flow)
            for resource_type, name, _ in plan.resources:
                if RESOURCE_TYPES[resource_type].is_destination:
                    chart.add_node((resource_type, name), "external", name, resource_type)
                    chart.add_edges([flow], (resource_type, name))
        for step in compiled.flow.steps.values():
            for callee in step.kind.list_callees(step.spec):
                chart.add_edges([flow], ("flow", callee))
    return chart.render()

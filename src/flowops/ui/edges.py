"""Compute a canvas's edges: data dependencies and ordering constraints."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from flowops.ui.flow_nodes import RESULTS, CanvasNode


@dataclass
class CanvasEdge:
    """A directed edge between two node ids."""

    source: str
    target: str
    type: Literal["data", "order"] = "order"
    triggers: list[str] = field(default_factory=list)  # ids of the triggers whose path includes it


def build_edges(nodes: Sequence[CanvasNode], barriers: Collection[str]) -> list[CanvasEdge]:
    edges: dict[tuple[str, str], CanvasEdge] = {}
    triggers: list[CanvasNode | None] = [node for node in nodes if node.section == "triggers"]
    for trigger in triggers or [None]:
        path = [node for node in nodes if trigger is None or node.applies_to(trigger)]
        for ids in dict.fromkeys((source.id, target.id) for source, target in _iter_edges(trigger, path, barriers)):
            edges.setdefault(ids, CanvasEdge(*ids)).triggers += [trigger.id] if trigger else []
    by_id = {node.id: node for node in nodes}
    for edge in edges.values():
        producer, consumer = by_id[edge.source], by_id[edge.target]
        if consumer.reads_input if producer.section == "triggers" else producer.index in consumer.step_refs:
            edge.type = "data"
    return list(edges.values())


def _iter_edges(
    trigger: CanvasNode | None, path: Sequence[CanvasNode], barriers: Collection[str]
) -> Iterator[tuple[CanvasNode, CanvasNode]]:
    """Yield the edges on one trigger's path, omitting ordering edges that other edges imply."""
    steps = {str(node.index): node for node in path if node.section == "steps"}
    inputs = {}
    for node in (node for node in path if node.section != "triggers"):
        names = [*node.step_refs, *node.get_names("needs")]
        inputs[node.id] = [steps[name] for name in names if steps.get(name, node) is not node]
    frontier = [trigger] if trigger else []
    for stage in _split_stages(list(steps.values()), barriers):
        stage_ids = {step.id for step in stage}
        for step in stage:
            is_chained = any(other.id in stage_ids for other in inputs[step.id])
            yield from ((source, step) for source in [*inputs[step.id], *([] if is_chained else frontier)])
        consumed = {other.id for step in stage for other in inputs[step.id]}
        frontier = [step for step in stage if step.id not in consumed] or stage[-1:]
    results = [node for node in path if node.section in RESULTS]
    returned = {step.id for result in results for step in inputs[result.id]}
    unread_barriers = [end for end in frontier if end.index in barriers and end.id not in returned]
    for result in results:
        extra_sources = unread_barriers if result is results[0] else []
        default_sources = [trigger] if trigger and result.reads_input else frontier[-1:]
        yield from ((source, result) for source in [*extra_sources, *(inputs[result.id] or default_sources)])


def _split_stages(steps: Sequence[CanvasNode], barriers: Collection[str]) -> list[list[CanvasNode]]:
    """Split the steps into stages, with each barrier in a stage of its own."""
    stages: list[list[CanvasNode]] = [[]]
    for step in steps:
        if step.index in barriers:
            stages += [[step], []]
        else:
            stages[-1].append(step)
    return [stage for stage in stages if stage]

"""JSON view models of the two pages: the flow list, and one flow's canvas."""

from hashlib import sha256

from flowops._utils.json import JsonObject
from flowops.analysis.checked_flow import CheckedFlow
from flowops.bundle.lockfile import TriggerKey
from flowops.lint.reports import serialize_finding
from flowops.lint.rules.no_trigger import NO_TRIGGER
from flowops.refactor.edits import describe_add_conflict
from flowops.refactor.raw_flow import load_root_object
from flowops.ui.edges import build_edges
from flowops.ui.flow_nodes import RESULTS, extract_nodes
from flowops.ui.layers import GraphTopology
from flowops.ui.layout import compute_layouts
from flowops.ui.node_models import describe_node
from flowops.ui.project import ProjectState


def hash_content(content: bytes) -> str:
    return sha256(content).hexdigest()


def build_project_model(state: ProjectState) -> JsonObject:
    flows = state.analysis.flows.values()
    flow_files = {checked.document.path for checked in flows}
    return {
        "revision": state.revision,
        "name": state.analysis.settings.name,
        "flows": [_build_card(state, checked) for checked in flows],
        "findings": [serialize_finding(each) for each in state.analysis.findings if each.file not in flow_files],
    }


def _build_card(state: ProjectState, checked: CheckedFlow) -> JsonObject:
    flow, severities = checked.flow, [f.severity for f in state.findings_by_file.get(checked.document.path, [])]
    active = [trigger for trigger in flow.triggers if trigger.active] if flow else []
    names = [(trigger.as_, state.analysis.names.get(TriggerKey(checked.id, trigger.name))) for trigger in active]
    return {
        "id": checked.id,
        "path": checked.document.path,
        "name": (flow and flow.name) or checked.id,
        "description": (flow and flow.description) or next((trigger.description for trigger in active), None),
        "tools": [name for served_as, name in names if name and served_as == "tool"],
        "prompts": [name for served_as, name in names if name and served_as == "prompt"],
        "steps": len(flow.steps) if flow else 0,
        "writes": any(effects.writes for effects in checked.effects.values()),
        "no_trigger": NO_TRIGGER if flow and not active else None,
        "errors": severities.count("error"),
        "warnings": severities.count("warning"),
    }


def build_flow_model(state: ProjectState, flow_id: str) -> JsonObject:
    checked = state.get_flow(flow_id)
    data = load_root_object(checked.document) if checked.flow else None
    nodes = extract_nodes(checked, data) if data is not None else []
    findings = state.findings_by_file.get(checked.document.path, [])
    edges = build_edges(nodes, {step for step, effects in checked.effects.items() if effects.is_barrier})
    triggers = [node for node in nodes if node.section == "triggers"]
    models = [describe_node(node, checked, state.analysis) for node in nodes]
    for node, model in zip(nodes, models, strict=True):
        lines = node.lines
        model["triggers"] = [each.id for each in triggers if node.section != "triggers" and node.applies_to(each)]
        model["findings"] = [serialize_finding(finding) for finding in findings if finding.line in lines]
    ids = [tuple(node.id for node in nodes if node.section in group) for group in (["triggers"], ["steps"], RESULTS)]
    return _build_card(state, checked) | {
        "revision": state.revision,
        "version": hash_content(checked.document.content),
        "is_readable": data is not None,
        "findings": list(map(serialize_finding, findings)),
        "nodes": models,
        "edges": list(map(vars, edges)),
        "layouts": compute_layouts(GraphTopology(ids[0], ids[1], ids[2], tuple((e.source, e.target) for e in edges))),
        "refusals": {section: describe_add_conflict((section,), data or {}) for section in ("returns", "views")},
    }

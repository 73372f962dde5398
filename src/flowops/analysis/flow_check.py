"""Loading and checking one flow."""

from flowops._utils.json import Json
from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.dependency_tracker import DependencyTracker
from flowops.analysis.facts import FlowFacts, ScopedTemplate
from flowops.analysis.file_context import FileContext
from flowops.analysis.findings import Problem, locate
from flowops.analysis.flow_index import FlowIndex
from flowops.analysis.loader import LoadResult, load_model
from flowops.analysis.trigger_check import TriggerChecker
from flowops.diagnostics import KeyPath
from flowops.model.settings import Limits
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow
from flowops.steps.kind import NO_EFFECTS, Effects


def _get_placeholder(path: KeyPath) -> Json:
    """Return a valid placeholder for the invalid node at `path`, or None to drop the node."""
    match path:
        case ("steps", _):
            return {"value": None}
        case ("returns", _):
            return ""
        case ("views", _):
            return {"layout": "table", "rows": []}
        case ("triggers", int(index)):
            return {"name": f"#{index}", "as": "internal"}
        case ("triggers", _, "parameters", _):
            return {}
    return None


def load_flow(document: SourceDocument, limits: Limits) -> LoadResult[Flow]:
    loaded = load_model(document, Flow, limits, _get_placeholder)
    if loaded.model and len(loaded.model.steps) > limits.steps:
        message = f"this flow has {len(loaded.model.steps):,} steps; `limits.steps` is {limits.steps:,}"
        return LoadResult(document, findings=[locate(document, Problem("schema", message, ("steps",), on_key=True))])
    return loaded


def check_flow(
    flow_id: str, loaded: LoadResult[Flow], lookups: DependencyTracker, scoped: list[ScopedTemplate] | None = None
) -> CheckedFlow:
    """Type-check the flow under each trigger and run the rules; append each template's scope to `scoped`."""
    flow = loaded.model
    if flow is None:
        return CheckedFlow(flow_id, loaded.document, loaded.findings)
    file_ctx = FileContext(loaded.document, lookups, loaded.dropped)
    file_ctx.scoped = scoped
    flow_index = FlowIndex(flow, loaded.dropped, file_ctx)
    triggers = [
        TriggerChecker(flow_id, flow_index, file_ctx, each, index).check() for index, each in enumerate(flow.triggers)
    ]
    effects: dict[str, Effects] = {}
    for each in triggers or [TriggerChecker(flow_id, flow_index, file_ctx, None, 0).check()]:
        for step_id, step_effects in each.steps.items():
            effects[step_id] = step_effects | effects.get(step_id, NO_EFFECTS)
    facts = FlowFacts(
        flow,
        lookups.project_settings.settings,
        file_ctx.references,
        file_ctx.files,
        flow_index.dependencies,
        flow_index.order,
        triggers,
        complete=not flow_index.unreliable_parts,
        has_errors=file_ctx.has_errors or bool(loaded.findings),
    )
    for rule in lookups.rules.values():
        for problem in rule.check(facts):
            file_ctx.report(rule.apply_severity(problem))
            facts.has_errors |= file_ctx.has_errors
    can_compile = not (file_ctx.is_incomplete or loaded.findings)
    return CheckedFlow(
        flow_id, loaded.document, loaded.findings + file_ctx.locate_findings(), facts, effects, can_compile
    )

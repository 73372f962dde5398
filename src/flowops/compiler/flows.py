"""Compiles one checked flow into its tool definitions and execution plans."""

from collections.abc import Callable
from functools import wraps
from itertools import groupby
from weakref import WeakKeyDictionary

from flowops._utils.json import JsonObject
from flowops.analysis.checked_flow import CheckedFlow
from flowops.analysis.facts import FlowFacts, TriggerFacts
from flowops.bundle.lockfile import Tool
from flowops.bundle.plan import CompiledFlow
from flowops.expr.builtins import RUN_NAMES
from flowops.expr.schemas import to_schema
from flowops.steps.flow_file import Flow
from flowops.steps.registry import RESOURCE_TYPES
from flowops.steps.resources import VAR


def _cache_per_flow[T](function: Callable[[CheckedFlow], T]) -> Callable[[CheckedFlow], T]:
    """Cache a result while its flow is alive, so that a reload compiles only the flows that were checked again."""
    results: WeakKeyDictionary[CheckedFlow, T] = WeakKeyDictionary()

    @wraps(function)
    def get_result(checked: CheckedFlow) -> T:
        return results[checked] if checked in results else results.setdefault(checked, function(checked))

    return get_result


@_cache_per_flow
def build_tools(checked: CheckedFlow) -> dict[str, Tool]:
    """Build the tool definition of each served trigger, by trigger name."""
    if (facts := checked.facts) is None:
        return {}
    served = (each for each in facts.triggers if each.trigger.is_served)
    return {each.trigger.name: _build_tool(checked.id, facts.flow, each) for each in served}


@_cache_per_flow
def compile_flow(checked: CheckedFlow) -> CompiledFlow | None:
    """Return the flow with its plans, or None if an error prevents compilation."""
    if (facts := checked.facts) is None or not checked.can_compile:
        return None
    plans = {each.trigger.name: _build_plan(facts, each) for each in facts.triggers}
    reads_run = any(use.reference.root in RUN_NAMES for use in facts.references)
    compiled = CompiledFlow.model_validate(
        {"flow": facts.flow, "files": facts.files, "plans": plans, "reads_run": reads_run}
    )
    for each in facts.triggers:  # assigned afterwards, because validation would copy every entry
        compiled.plans[each.trigger.name].resources = each.transitive_resources
    return compiled


def _build_output_schema(facts: TriggerFacts) -> JsonObject:
    """Build `outputSchema`. Clients reject a result that violates it, so keys from unvalidated data get no type."""
    schema = to_schema(facts.output)
    unchecked = {step_id for step_id, effects in facts.steps.items() if effects.unchecked}
    for use in facts.references if unchecked else ():
        reference, path = use.reference, use.path
        reads_unchecked = reference.root == "steps" and (reference.key is None or reference.key in unchecked)
        if path[0] == "output" and reads_unchecked and path[1] in schema.get("properties", ()):
            schema["properties"][path[1]] = {}
    return schema


def _build_tool(flow_id: str, flow: Flow, facts: TriggerFacts) -> Tool:
    trigger, effects = facts.trigger, facts.effects
    optional_fields = {
        "outputSchema": None if flow.output is None else _build_output_schema(facts),
        "aliases": trigger.aliases,
        "scopes": trigger.scopes,
        "as": None if trigger.as_ == "tool" else trigger.as_,
        "views": [view.layout for view in flow.views if view.is_enabled_for(trigger.name)],
    }
    entry = {
        "flow": flow_id,
        "trigger": trigger.name,
        "active": trigger.active,
        "description": trigger.build_description(flow.description),
        "inputSchema": facts.input_schema,
        "annotations": {
            "readOnlyHint": not effects.writes,
            "openWorldHint": any(RESOURCE_TYPES[name].is_open_world for name in effects.resource_types),
        },
    }
    return Tool.model_validate(entry | {key: value for key, value in optional_fields.items() if value})


def _build_plan(flow_facts: FlowFacts, facts: TriggerFacts) -> JsonObject:
    """Build the fields of the trigger's `Plan`."""
    planned: dict[str, JsonObject] = {}
    for step_id, effects in facts.steps.items():
        step, dependencies = flow_facts.flow.steps[step_id], flow_facts.dependencies[step_id]
        stage = facts.stage_by_step[step_id]
        reads_private = any(planned[read]["private"] for read in dependencies.reads if read in planned)
        planned[step_id] = {
            "id": step_id,
            "waits": [other for other in dependencies.all if facts.stage_by_step.get(other) == stage],
            "writes": effects.writes,
            "asks": effects.asks,
            "outside": effects.external or bool(step.repeat or step.retry),
            "nested": effects.depth > 0,
            "private": effects.external or reads_private or VAR.name in effects.resource_types,
        }
    by_stage = groupby(sorted(planned, key=facts.stage_by_step.__getitem__), facts.stage_by_step.__getitem__)
    return {
        "stages": [[planned[step_id] for step_id in stage] for _, stage in by_stage],
        "input_schema": facts.input_schema,
        "outside": any(step["outside"] or step["nested"] for step in planned.values()),
        "reach": [],
    }

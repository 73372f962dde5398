"""Preview the tool name of a trigger that is being edited."""

from flowops._utils.json import JsonObject
from flowops.analysis.naming import assign_names
from flowops.bundle.lockfile import TriggerKey
from flowops.model.base import Model, doc
from flowops.model.trigger import Trigger
from flowops.ui.project import ProjectState


class ToolNameRequest(Model):
    """The body of a request that previews a tool name."""

    flow: str = doc("The flow's id.")
    was: str | None = doc("The trigger's name in the file; null for a new trigger.")
    name: str = doc("The edited trigger name.", min_length=1)
    tool: str | None = doc("The edited explicit tool name.")


def preview_tool_name(state: ProjectState, request: ToolNameRequest) -> JsonObject:
    flow = state.get_flow(request.flow).flow
    siblings = {trigger.name: trigger for trigger in flow.triggers} if flow else {}
    if request.name != request.was and request.name in siblings:
        return {"name": None, "note": "Another trigger of this flow has this name."}
    old_trigger = siblings.get(request.was or "") or Trigger(name=request.name)
    new_trigger = old_trigger.model_copy(update={"name": request.name, "tool": request.tool})
    edited = (siblings | {old_trigger.name: new_trigger}).values()
    flows = state.analysis.flows
    triggers = {
        TriggerKey(flow_id, trigger.name): trigger
        for flow_id, checked in flows.items()
        for trigger in (edited if flow_id == request.flow else checked.flow.triggers if checked.flow else ())
        if trigger.is_served
    }
    unreadable_flows = [flow_id for flow_id, checked in flows.items() if checked.flow is None]
    naming = assign_names(triggers, state.analysis.lock.claims, incomplete_flows=unreadable_flows)
    key = TriggerKey(request.flow, request.name)
    problem = next((problem for problem in naming.problems if problem.key == key), None)
    is_invalid = problem is not None and problem.rule == "tool-name"
    return {"name": None if is_invalid else naming.names.get(key), "note": problem and problem.message}

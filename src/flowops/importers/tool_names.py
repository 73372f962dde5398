"""Assign each imported trigger a tool name that the project does not already use."""

import re
from collections.abc import Iterator

from flowops._utils.casing import to_snake_case
from flowops._utils.json import JsonObject
from flowops.analysis.result import Analysis
from flowops.bundle.lockfile import VALID_TOOL_NAME, TriggerKey
from flowops.importers.draft import FlowDraft, ImportDraft
from flowops.importers.names import has_non_latin_words, make_unique, to_identifier


def assign_tool_names(draft: ImportDraft, project: Analysis) -> None:
    replaced = {flow.id for flow in draft.flows}
    owners = {name: key for name, key in _iter_used_names(project) if key.flow not in replaced}
    triggers = [(flow, trigger) for flow in draft.flows for trigger in flow.body["triggers"]]
    triggers.sort(key=lambda pair: pair[1].get("active") is False)  # an active trigger wins a name conflict

    def assign_name(flow: FlowDraft, trigger: JsonObject, name: str) -> None:
        if name != (requested := trigger["tool"]):
            flow.warn(f"`{requested}` is taken by {owners.get(requested, 'another tool')}, so this tool is `{name}`")
        trigger["tool"] = name
        owners[name] = TriggerKey(flow.id, trigger["name"])

    for flow, trigger in triggers:
        if not VALID_TOOL_NAME.fullmatch(stored := trigger["tool"]):
            trigger["tool"] = to_identifier(stored, "tool")
            flow.warn(f"`{stored}` cannot be a tool name, so this tool is `{trigger['tool']}`")
    # Names from an earlier import first, then requested names, then suffixed names.
    new, conflicting = [], []
    for flow, trigger in triggers:
        previous = project.names.get(TriggerKey(flow.id, trigger["name"]), "")
        if previous and re.fullmatch(rf"{re.escape(trigger['tool'])}(_\d+)?", previous):
            assign_name(flow, trigger, previous)
        else:
            new.append((flow, trigger))
    for flow, trigger in new:
        if trigger["tool"] in owners:
            conflicting.append((flow, trigger))
        else:
            assign_name(flow, trigger, trigger["tool"])
    for flow, trigger in conflicting:
        assign_name(flow, trigger, make_unique(trigger["tool"], owners))

    for flow, trigger in triggers:
        if trigger is flow.body["triggers"][0]:
            flow.tests = [{"name": test["name"], "tool": trigger["tool"]} | test for test in flow.tests]
        name = trigger["tool"]
        if has_non_latin_words(trigger["name"]) and not flow.keeps_tool_names:
            flow.warn(f"a tool's name takes only Latin letters, so this one is `{name}`; choose a better with `tool:`")
        is_implied = name == to_snake_case(trigger["name"]) == project.names.get(owners[name], name)
        if is_implied and not flow.keeps_tool_names:
            del trigger["tool"]


def _iter_used_names(project: Analysis) -> Iterator[tuple[str, TriggerKey]]:
    """Yield the names and aliases in use. An unreadable flow keeps the names that the lock records for it."""
    for name, key in project.lock.claims:
        if key.flow in project.flows and project.flows[key.flow].flow is None:
            yield name, key
    yield from ((name, key) for key, name in project.names.items())
    for checked in project.flows.values():
        for trigger in checked.flow.triggers if checked.flow else ():
            yield from ((alias, TriggerKey(checked.id, trigger.name)) for alias in trigger.aliases)

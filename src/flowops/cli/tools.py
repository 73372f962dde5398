"""Looking up a tool or flow by a name from the command line, and describing it."""

from pathlib import Path

from flowops._utils.json import JsonObject
from flowops._utils.suggestions import format_choices
from flowops.api import Project
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import Tool, TriggerKey
from flowops.cli.context import find_project_root, to_project_path
from flowops.errors import FlowopsError
from flowops.source import layout


def find_flow_id(bundle: Bundle, name: str) -> str | None:
    """Return the id of the flow that has this id, tool name, title or file."""
    if name in bundle.flows:
        return name
    if tool := bundle.tools.get(name) or bundle.callable.get(name):
        return tool.flow
    titles = {compiled.flow.name: flow_id for flow_id, compiled in bundle.flows.items()}
    if name in titles or not name.lower().endswith(layout.YAML_SUFFIXES):
        return titles.get(name)
    path = to_project_path(find_project_root(), Path(name)).as_posix()
    return layout.to_flow_id(path) if layout.is_flow(path) and layout.to_flow_id(path) in bundle.flows else None


def find_active_tool(project: Project, name: str) -> Tool:
    """Return the tool to run. If `name` is a flow, the error lists its tools."""
    bundle = project.bundle
    if name not in bundle.callable and name not in bundle.tools and (flow_id := find_flow_id(bundle, name)):
        tools = format_choices(each for each, tool in bundle.callable.items() if tool.flow == flow_id)
        raise FlowopsError(f"`{name}` is a flow, not a tool. Its tools: {tools}.")
    return project.find_tool(name)


def describe_flow(bundle: Bundle, flow_id: str, file: str) -> JsonObject:
    flow = bundle.flows[flow_id].flow
    names = filter(None, (bundle.names.get(TriggerKey(flow_id, trigger.name)) for trigger in flow.triggers))
    return {
        "id": flow_id,
        "name": flow.name or flow_id,
        "description": flow.description,
        "file": file,
        "tools": [{"name": name, **bundle.tools[name].dump()} for name in names],
    }


def format_flags(tool: JsonObject) -> str:
    """Format a tool's flags, such as ` (inactive, writes)`."""
    flags = [] if tool["active"] else ["inactive"]
    flags += ["prompt"] if tool.get("as") == "prompt" else []
    flags += [] if tool["annotations"]["readOnlyHint"] else ["writes"]
    return f" ({', '.join(flags)})" if flags else ""

"""Normalize Manifest's three formats to entry points, each with its executed nodes and its result nodes."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from flowops._utils.json import JsonObject
from flowops.errors import FlowopsError
from flowops.importers.draft import drop_empty
from flowops.importers.manifest.schemas import VIEW_TYPES
from flowops.importers.names import NameAllocator, to_identifier

_TOOL_FIELDS = ("toolName", "toolDescription", "whenToUse", "whenNotToUse", "parameters")
_LISTS = {"returnValues": ("Return", "Return value"), "callFlows": ("CallFlow", "Call"), "views": ("Interface", "View")}
_BUTTON_PREFIX = "action:"


class UntranslatableError(Exception):
    """A node has no equivalent in a flow. The message gives the reason."""


@dataclass(eq=False)
class ManifestNode:
    """A node of a Manifest flow, with its outgoing connections."""

    id: str
    type: str
    name: str
    parameters: JsonObject
    slug: str | None = None
    next: list[ManifestNode] = field(default_factory=list)
    buttons: dict[str, list[ManifestNode]] = field(default_factory=dict)
    action_keys: list[str] = field(default_factory=list)  # the item keys that a view's button targets read
    is_untranslatable: bool = False  # set when its conversion fails

    def __str__(self) -> str:
        return f'node "{self.name}"'


@dataclass(eq=False)
class EntryPoint:
    """A trigger or a view's button. For a button, `node` is the view and `args` its arguments."""

    node: ManifestNode
    name: str
    fields: JsonObject
    path: list[ManifestNode]
    results: list[ManifestNode]
    active: bool
    parameters: dict[str, JsonObject]
    button: str | None = None
    owners: list[EntryPoint] = field(default_factory=list)  # the entries that show the button
    args: JsonObject = field(default_factory=dict)

    @property
    def has_views(self) -> bool:
        return any(node.type in VIEW_TYPES for node in self.results)


class ManifestFlow:
    """The nodes and entry points of one Manifest flow."""

    def __init__(self, source: JsonObject, file: str) -> None:
        self.id: str | None = source.get("id")
        self.name: str = source["name"]
        self.description: str | None = source.get("description")
        self.location = f'{file}: flow "{self.name}"'
        # Until tools moved to triggers, a return value was not a template.
        self.is_legacy = source.get("nodes") is None or bool(source.get("toolName"))
        self.nodes = _parse_legacy_nodes(source) if source.get("nodes") is None else self._parse_graph(source)
        self.notes: list[str] = []
        self.unreachable_reason = "no trigger leads to it"
        self._names = NameAllocator()
        self.order = self._sort_nodes(self.nodes)
        self.entries = self._build_trigger_entries(source)
        for entry in self.entries:  # appended to in the loop: a button may lead to a view with buttons
            self._add_buttons(entry)

    def find_node(self, slug_or_id: str) -> ManifestNode | None:
        by_slug = (node for node in self.nodes if node.slug == slug_or_id)
        return next(by_slug, None) or next((node for node in self.nodes if node.id == slug_or_id), None)

    def _parse_graph(self, source: JsonObject) -> list[ManifestNode]:
        nodes: dict[str, ManifestNode] = {}
        for node in source["nodes"]:
            if node["id"] in nodes:
                raise FlowopsError(f"{self.location} has two nodes with the id `{node['id']}`")
            name, parameters = node.get("name") or node.get("slug") or node["type"], node.get("parameters", {})
            nodes[node["id"]] = ManifestNode(node["id"], node["type"], name, parameters, node.get("slug"))
        for connection in source.get("connections") or ():
            for end in (connection["sourceNodeId"], connection["targetNodeId"]):
                if end not in nodes:
                    raise FlowopsError(f"{self.location} has a connection to `{end}`, which is not one of its nodes")
            start, handle = nodes[connection["sourceNodeId"]], connection.get("sourceHandle") or ""
            is_button = handle.startswith(_BUTTON_PREFIX)
            targets = start.buttons.setdefault(handle.removeprefix(_BUTTON_PREFIX), []) if is_button else start.next
            targets.append(nodes[connection["targetNodeId"]])
        return list(nodes.values())

    def _sort_nodes(self, starts: Iterable[ManifestNode]) -> list[ManifestNode]:
        """Sort the nodes reachable from `starts` topologically and breadth first, as Manifest does."""
        reached = list(dict.fromkeys(starts))
        seen = set(reached)
        for node in reached:
            reached += [target for target in dict.fromkeys(node.next) if target not in seen]
            seen.update(node.next)
        in_degree = Counter(target for node in reached for target in node.next)
        ready, order = deque(node for node in reached if not in_degree[node]), []
        while ready:
            order.append(node := ready.popleft())
            for target in node.next:
                in_degree[target] -= 1
                if not in_degree[target]:
                    ready.append(target)
        if cycle := [f'"{node.name}"' for node in reached if in_degree[node]]:
            raise FlowopsError(f"{self.location} has a cycle in the connections of {', '.join(cycle)}")
        return [node for node in order if node.type != "UserIntent"]

    def _build_trigger_entries(self, source: JsonObject) -> list[EntryPoint]:
        triggers = [node for node in self.nodes if node.type == "UserIntent"]
        is_active = source.get("isActive") is not False
        if not triggers and not self.is_legacy:
            self.notes.append("it has no trigger, so it was no tool; the trigger made for it is inactive")
            is_active = False
        first, *others = triggers or [ManifestNode("", "UserIntent", self.name, {})]
        flow_fields = drop_empty(**{key: source.get(key) for key in _TOOL_FIELDS}) if self.is_legacy else {}
        self._move_tool(flow_fields, first)
        entries = [
            self._build_entry(node, node.name, node.parameters, node.next, is_active) for node in (first, *others)
        ]
        if not first.next and (self.is_legacy or not triggers):
            used = {*entry.path for entry in entries}
            used.update(self._sort_nodes(*targets for view in self.nodes for targets in view.buttons.values()))
            unused = [node for node in self.order if node not in used]
            entries[0].path, entries[0].results = self._select_default(unused)
            self.unreachable_reason = "a call gives all return values, else the first called flow, else the views"
        return entries

    def _move_tool(self, flow_fields: JsonObject, trigger: ManifestNode) -> None:
        """Move flow-level tool fields to `trigger`, keeping its own parameters, which nodes may read."""
        trigger_fields = trigger.parameters
        for key, value in flow_fields.items():
            if key != "parameters" and trigger_fields.get(key) not in (None, "", value):
                self.notes.append(f"its `{key}` replaces that of the {trigger}, `{trigger_fields[key]}`")
        parameters = [*(trigger_fields.get("parameters") or ()), *flow_fields.get("parameters", ())]
        trigger.parameters = trigger_fields | flow_fields | {"parameters": parameters}

    def _select_default(self, nodes: list[ManifestNode]) -> tuple[list[ManifestNode], list[ManifestNode]]:
        """Return `(path, results)` without a trigger: all return values, else the first call, else the views."""
        if any(node.type not in ("Return", "CallFlow", *VIEW_TYPES) for node in nodes):
            return nodes, self._select_results(nodes)
        listed = [node for node in self.nodes if node in nodes]
        returns, calls = ([node for node in listed if node.type == type_] for type_ in ("Return", "CallFlow"))
        results = returns or calls[:1] or listed
        return results, results

    def _select_results(self, path: list[ManifestNode]) -> list[ManifestNode]:
        """Return all return values or all views, whichever type comes last; with neither, the last node."""
        returns = [node for node in path if node.type == "Return"]
        views = [node for node in path if node.type in VIEW_TYPES]
        if self.is_legacy and returns:
            return returns
        if path and path[-1].type == "CallFlow":
            return [*returns, path[-1]]
        outputs = [node for node in path if node in returns or node in views]
        return path[-1:] if not outputs else views if outputs[-1] in views else returns

    def _build_entry(
        self, node: ManifestNode, name: str, fields: JsonObject, starts: list[ManifestNode], is_active: bool
    ) -> EntryPoint:
        path = self._sort_nodes(starts)
        parameters = {
            each["name"]: {"type": each.get("type", "string")}
            | drop_empty(description=each.get("description"), optional=each.get("optional") or None)
            for each in fields.get("parameters") or ()
        }
        is_active = is_active and fields.get("isActive") is not False
        results = self._select_results(path)
        return EntryPoint(node, self._names.allocate(name), fields, path, results, is_active, parameters)

    def _add_buttons(self, owner: EntryPoint) -> None:
        for view in (node for node in owner.results if node.type in VIEW_TYPES):
            for button, targets in view.buttons.items():
                entry = self.find_button_entry(view, button)
                if entry is None:
                    label = to_label(button)
                    fields = {"toolDescription": f'The "{label}" button of the view "{view.name}".'}
                    entry = self._build_entry(view, f"{view.name} {label.lower()}", fields, targets, True)
                    entry.button = button
                    self.entries.append(entry)
                entry.owners.append(owner)

    def disable_unreachable_buttons(self) -> None:
        seen = [entry for entry in self.entries if entry.button is None and entry.active]
        for owner in seen:  # appended to in the loop
            seen += [entry for entry in self.entries if owner in entry.owners and entry not in seen]
        for entry in self.entries:
            entry.active &= entry in seen

    def find_button_entry(self, view: ManifestNode, button: str) -> EntryPoint | None:
        return next((entry for entry in self.entries if (entry.node, entry.button) == (view, button)), None)


def to_label(button: str) -> str:
    """Convert a handler name such as `onReadMore` to a label such as "Read more"."""
    return to_identifier(button, "action").removeprefix("on_").replace("_", " ").capitalize()


def _parse_legacy_nodes(source: JsonObject) -> list[ManifestNode]:
    return [
        ManifestNode(f"{key}{number}", type_, item.get("name") or f"{label} {number}", item)
        for key, (type_, label) in _LISTS.items()
        for number, item in enumerate(sorted(source.get(key) or (), key=lambda item: item.get("order") or 0), 1)
    ]

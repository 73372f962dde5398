"""Convert a FlowyPrompt flow: inputs to parameters, template nodes to steps, the last template to the result."""

from graphlib import CycleError, TopologicalSorter

from flowops._utils.json import Json, JsonObject
from flowops.errors import FlowopsError
from flowops.expr.syntax import escape
from flowops.expr.values import to_text
from flowops.importers.client_compat import derive_tool_name
from flowops.importers.draft import ImportDraft, build_fail_step, drop_empty
from flowops.importers.flowyprompt.library import TemplateLibrary
from flowops.importers.flowyprompt.parameters import PromptParameters
from flowops.importers.flowyprompt.templates import PromptTemplate
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.templating import ExprSource, build_template


def _get_label(node: JsonObject) -> str:
    return str(node.get("data", {}).get("label") or node["id"])


def _quote_node(node: JsonObject) -> str:
    return f'node "{_get_label(node)}"'


def _convert_variables(declared: Json) -> dict[str, JsonObject]:
    """Convert variables to parameters. An empty value is an unfilled field, not a default."""
    if not isinstance(declared, dict):
        pairs = ((each, None) if isinstance(each, str) else (each["key"], each.get("value")) for each in declared or ())
        declared = dict(pairs)
    return {
        name: {"type": "string"} | ({} if value in (None, "") else {"default": to_text(value)})
        for name, value in declared.items()
        if name
    }


class FlowyPromptConverter:
    """Converts one FlowyPrompt flow."""

    def __init__(
        self, source: JsonObject, location: str, file_stem: str, library: TemplateLibrary, draft: ImportDraft
    ) -> None:
        self._metadata = source.get("meta") or source.get("metadata") or {}
        self._name = self._metadata.get("name") or file_stem
        self._flow = draft.add_flow(self._name, f'{location}: flow "{self._name}"')
        self._library = library
        self._tool = derive_tool_name(self._name, "flow", draft.settings)
        self._nodes = {node["id"]: node for node in source["nodes"]}
        self._edges = [(edge["source"], edge["target"]) for edge in source["edges"]]
        self._check_ids(source)
        self._templates = {id_: self._resolve_template(n) for id_, n in self._nodes.items() if n["type"] == "template"}
        self._titles = self._index_placeholders("template")
        self._chained = self._group_predecessors(source["edges"], "chain")
        self._parents = self._group_predecessors(source["edges"], None)
        self._step_ids = NameAllocator()
        self._node_steps = {id_: self._allocate_step(_get_label(self._nodes[id_])) for id_ in self._templates}
        self._parameters = PromptParameters(self._flow)
        self._steps: JsonObject = {}
        self._aliases: dict[tuple[str, str], str] = {}

    def _allocate_step(self, label: str) -> str:
        return self._step_ids.allocate(to_identifier(label, "step"))

    def _check_ids(self, source: JsonObject) -> None:
        for node in source["nodes"]:
            if self._nodes[node["id"]] is not node:
                raise FlowopsError(f"{self._flow.location} has two nodes with the id `{node['id']}`")
        for end in (end for edge in self._edges for end in edge if end not in self._nodes):
            raise FlowopsError(f"{self._flow.location} has an edge to `{end}`, which is not one of its nodes")

    def _group_predecessors(self, edges: list[JsonObject], kind: str | None) -> dict[str, list[str]]:
        sources: dict[str, list[str]] = {id_: [] for id_ in self._templates}
        for edge in edges:
            is_match = kind in (None, (edge.get("data") or {}).get("connectionType") or edge.get("type"))
            start, end = edge["source"], edge["target"]
            if is_match and start in sources and end in sources and start not in sources[end]:
                sources[end].append(start)
        return sources

    def _find_saved(self, node: JsonObject) -> PromptTemplate | None:
        selected = node["data"].get("selectedTemplateId")
        return self._library.find(selected) if selected else None

    def _resolve_template(self, node: JsonObject) -> PromptTemplate:
        if template := self._find_saved(node):
            return template
        selected, inline = node["data"].get("selectedTemplateId"), node["data"].get("template")
        if inline:
            return PromptTemplate(self._flow.location, selected or _get_label(node), inline, {})
        missing = f"the template `{selected}`: give its file too" if selected else "a template, and names none"
        raise FlowopsError(f"{self._flow.location}: {_quote_node(node)} needs {missing}")

    def convert(self) -> None:
        if not self._templates:
            raise FlowopsError(f"{self._flow.location} has no template node, so it gives no result")
        for node in self._nodes.values():
            if node["type"] == "multi_input":
                for name, parameter in _convert_variables(node["data"].get("variables")).items():
                    self._parameters.add(name, parameter)
            elif node["type"] not in ("template", "result"):
                reason = f"a `{node['type']}` node has no translation"
                self._flow.warn(reason, _quote_node(node), is_blocking=True)
                self._steps[self._allocate_step(_get_label(node))] = build_fail_step(reason)
        is_complete = not self._steps
        outputs = self._resolve_outputs()
        depends_on = {id_: list(dict.fromkeys([*self._parents[id_], *outputs[id_].values()])) for id_ in outputs}
        for id_ in self._templates:
            self._declare_variables(id_, outputs[id_])
        for id_ in self._sort_nodes(depends_on):
            self._add_step(id_, outputs[id_])
        trigger = {"name": self._name, "tool": self._tool}
        self._flow.body = drop_empty(
            name=self._name,
            description=self._metadata.get("description") or f'Fills in the prompts of "{self._name}".',
            version=self._metadata.get("version") and str(self._metadata["version"]),
            triggers=[trigger | drop_empty(active=None if is_complete else False, parameters=self._parameters.dump())],
            steps=self._steps,
            returns=[str(ExprSource(f"steps.{self._node_steps[self._find_result_node(depends_on)]}"))],
        )

    def _index_placeholders(self, suffix: str) -> dict[str, str]:
        return {f"{stem}_{suffix}": id_ for id_ in self._templates for stem in (id_.replace("-", ""), id_)}

    def _resolve_outputs(self) -> dict[str, dict[str, str]]:
        """For each template node, map the placeholders that refer to another node's output to that node."""
        results = self._index_placeholders("result")
        outputs, unbound = {}, {}
        for id_, template in self._templates.items():
            names = template.find_names()
            outputs[id_] = {name: results[name] for name in names if name in results}
            unmatched = (name for name in names if name not in results and name not in self._parameters.names)
            if len(self._chained[id_]) == 1:
                unbound[id_] = [name for name in unmatched if name.endswith("_result")]
        # If a node has several unmatched names, a name that an upstream node already bound keeps that binding.
        bindings: dict[str, str] = {}
        for id_ in self._sort_nodes(self._parents):
            for name in unbound.get(id_, ()):
                if len(unbound[id_]) == 1 or name not in bindings:
                    bindings[name] = self._chained[id_][0]
                outputs[id_][name] = bindings[name]
                message = f"`{{{name}}}` matches no node or input; it is bound to the text of "
                self._flow.warn(message + _quote_node(self._nodes[bindings[name]]), _quote_node(self._nodes[id_]))
        return outputs

    def _sort_nodes(self, depends_on: dict[str, list[str]]) -> list[str]:
        try:
            return list(TopologicalSorter(depends_on).static_order())
        except CycleError as error:
            cycle = " -> ".join(f'"{_get_label(self._nodes[id_])}"' for id_ in error.args[1])
            raise FlowopsError(f"{self._flow.location} has a cycle: {cycle}") from error

    def _declare_variables(self, id_: str, outputs: dict[str, str]) -> None:
        """Add the template's variables as parameters, which all templates then match by name."""
        template, declared = self._templates[id_], _convert_variables(self._nodes[id_]["data"].get("variables"))
        for name in template.find_names():
            is_bound = name in outputs or name in self._titles or name in self._parameters.names
            if not is_bound and (name in declared or name in template.variables):
                self._parameters.add(name, declared.get(name, {}) | template.variables.get(name, {}))

    def _add_step(self, id_: str, outputs: dict[str, str]) -> None:
        node, template = self._nodes[id_], self._templates[id_]
        is_shared = template is self._find_saved(node)
        bound: dict[str, str | ExprSource] = {}
        for name in template.find_names():
            if name in outputs:
                bound[name] = ExprSource(f"steps.{self._node_steps[outputs[name]]}")
            elif name in self._titles:
                source_node = self._nodes[self._titles[name]]
                bound[name] = source_node["data"].get("selectedTemplateId") or _get_label(source_node)
            elif expression := self._parameters.get_expression(name):
                bound[name] = expression
            if is_shared and (name in outputs or name in self._titles):
                bound[name] = self._add_alias(name, bound[name])
        template.report_unbound(bound, self._flow, _quote_node(node))
        text = build_template(template.iter_parts(bound.get))
        needs = [self._node_steps[source] for source in self._parents[id_] if source not in outputs.values()]
        body = {"file": self._library.add_shared_file(template, text)} if is_shared else text
        self._steps[self._node_steps[id_]] = drop_empty(needs=needs) | {"template": body}

    def _add_alias(self, name: str, value: str | ExprSource) -> ExprSource:
        """Add a step named after the placeholder, since a shared file cannot use this flow's step ids."""
        text = escape(value) if isinstance(value, str) else str(value)
        if (name, text) not in self._aliases:
            step = self._aliases[name, text] = self._allocate_step(name)
            self._steps[step] = {"value": text}
        return ExprSource(f"steps.{self._aliases[name, text]}")

    def _find_result_node(self, depends_on: dict[str, list[str]]) -> str:
        connected = {start for start, end in self._edges if self._nodes[end]["type"] == "result"}
        candidates = [id_ for id_ in self._templates if id_ in connected] or list(self._templates)
        consumed = {*depends_on[id_] for id_ in candidates}
        *others, last = [id_ for id_ in candidates if id_ not in consumed]
        for node in (self._nodes[id_] for id_ in others):
            self._flow.warn("its text is not in the result, which is the last template's", _quote_node(node))
        return str(last)

"""Build one flow file from the entry points of a Manifest flow that have the same result type."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from flowops._utils.credentials import TOKEN_PATTERN
from flowops._utils.json import JsonObject
from flowops.importers.draft import FlowDraft, ImportDraft, build_fail_step, drop_empty, dump_parameters
from flowops.importers.manifest.api_calls import ApiCallConverter
from flowops.importers.manifest.graph import EntryPoint, ManifestFlow, ManifestNode, UntranslatableError, to_label
from flowops.importers.manifest.references import NodeReference, NodeScope
from flowops.importers.manifest.schemas import VIEW_TYPES
from flowops.importers.manifest.views import convert_view
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.templating import ExprSource, build_template, format_lookup

_NO_TRANSLATION = {
    "JavaScriptCodeTransform": "JavaScript has no translation",
    "RegistryComponent": "a React component has no translation",
    "BlankComponent": "a React component has no translation",
    "Link": "opening a link has no translation",
}


class FlowBuilder:
    """Converts entry points and their nodes to triggers, steps and results."""

    def __init__(
        self,
        source: ManifestFlow,
        entries: list[EntryPoint],
        flow: FlowDraft,
        draft: ImportDraft,
        get_call_target: Callable[[str | None], EntryPoint],
        convert_callee: Callable[[EntryPoint], FlowBuilder],
    ) -> None:
        self.source, self.entries, self.flow = source, entries, flow
        self.is_adding_steps = self._has_steps = False
        self._draft, self._get_call_target, self._convert_callee = draft, get_call_target, convert_callee
        self._step_ids = NameAllocator()
        self._node_steps: dict[ManifestNode, str] = {}
        self._steps: JsonObject = {}
        self._outputs: dict[ManifestNode, JsonObject] = {}  # as an entry of `returns` or `views`
        self._dependencies: list[tuple[EntryPoint, NodeScope, str]] = []  # (callee, caller, error message)

    def add_steps(self) -> None:
        if not self._has_steps:
            self.is_adding_steps = self._has_steps = True
            for scope in self._iter_scopes(for_views=False):
                with self._capture_errors(scope):
                    self._convert_node(scope)
            self.is_adding_steps = False
            for entry in (entry for entry in self.entries if not entry.path):
                self._disable_entries([entry], "it leads to no node, so it has no result", entry.node)

    def add_views(self, builders: Mapping[EntryPoint, FlowBuilder]) -> None:
        for scope in filter(self._is_in_result, self._iter_scopes(for_views=True)):
            with self._capture_errors(scope):
                view = convert_view(scope)
                self._outputs[scope.node] = view | drop_empty(actions=self._convert_actions(scope, builders))

    def disable_dependents(self) -> bool:
        """Deactivate the entry points whose callees became inactive; return whether there were any."""
        unmet = [dependency for dependency in self._dependencies if not dependency[0].active]
        self._dependencies = [dependency for dependency in self._dependencies if dependency[0].active]
        for _, scope, reason in unmet:
            self._disable_entries(scope.entries, reason, scope.node)
        return bool(unmet)

    def build_body(self) -> None:
        has_views = self.entries[0].has_views
        results = [self._build_only(entries) | self._outputs[node] for node, entries in self._merge_results()]
        if unfinished := [entry for entry in self.entries if not any(node in self._outputs for node in entry.results)]:
            placeholder = {"layout": "table", "rows": []} if has_views else {"text": "Not imported."}
            results.append(self._build_only(unfinished) | placeholder)
        self.flow.body = drop_empty(
            name=self.source.name,
            description=self.source.description,
            triggers=list(map(_build_trigger, self.entries)),
            steps=self._steps,
            views=results if has_views else None,
            returns=None if has_views else [each["text"] if len(each) == 1 else each for each in results],
        )

    def _iter_scopes(self, *, for_views: bool) -> Iterator[NodeScope]:
        for node in self.source.order:
            entries = [entry for entry in self.entries if node in entry.path]
            if entries and (node.type in VIEW_TYPES) == for_views:
                yield NodeScope(node, entries, self.source, self._node_steps, self.flow, self._draft)

    def _merge_results(self) -> list[tuple[ManifestNode, list[EntryPoint]]]:
        """Merge the entry points' result nodes, sharing a node wherever each one's order allows it."""
        results: list[tuple[ManifestNode, list[EntryPoint]]] = []
        for entry in self.entries:
            nodes = [node for node in entry.results if node in self._outputs]
            start = 0
            for position, node in enumerate(nodes):
                later = [other for other, _ in results[start:]]
                start += next((later.index(each) for each in nodes[position:] if each in later), len(later))
                if node not in later:
                    results.insert(start, (node, []))
                results[start][1].append(entry)
                start += 1
        return results

    def _build_only(self, entries: list[EntryPoint]) -> JsonObject:
        return {} if entries == self.entries else {"only": [entry.name for entry in entries]}

    def _disable_entries(self, entries: list[EntryPoint], reason: str, node: ManifestNode) -> None:
        names = ", ".join(f'"{entry.name}"' for entry in entries)
        self.flow.warn(f"{reason}. Inactive: {names}", str(node), is_blocking=True)
        for entry in entries:
            entry.active = False

    @contextmanager
    def _capture_errors(self, scope: NodeScope) -> Iterator[None]:
        try:
            yield
        except UntranslatableError as error:
            scope.node.is_untranslatable = True
            self._disable_entries(scope.entries, str(error), scope.node)
            self._add_step(scope, build_fail_step(f"{scope.node}: {error}"), None)

    def _convert_node(self, scope: NodeScope) -> None:
        node = scope.node
        if node.type == "ApiCall":
            self._add_step(scope, ApiCallConverter(scope).build_step(), "steps.{} | tojson(2)")
        elif node.type == "CallFlow":
            self._add_step(scope, self._convert_call(scope), "steps.{}.text")
        elif node.type != "Return":
            raise UntranslatableError(_NO_TRANSLATION.get(node.type, f"a `{node.type}` node has no translation"))
        elif self._is_in_result(scope):
            self._outputs[node] = {"text": self._convert_text(scope)}

    def _is_in_result(self, scope: NodeScope) -> bool:
        excluded = [f'"{entry.name}"' for entry in scope.entries if scope.node not in entry.results]
        if excluded:
            scope.warn(f"it is left out of {', '.join(excluded)}: a tool gives views or text, never both")
        return len(excluded) < len(scope.entries)

    def _add_step(self, scope: NodeScope, step: JsonObject, result: str | None) -> None:
        node = scope.node
        needs = [id_ for other, id_ in self._node_steps.items() if node in other.next and other not in scope.referenced]
        id_ = self._node_steps[node] = self._step_ids.allocate(to_identifier(node.slug or node.name, "step"))
        self._steps[id_] = self._build_only(scope.entries) | drop_empty(needs=needs) | step
        if result:
            self._outputs[node] = {"text": str(ExprSource(result.format(id_)))}

    def _convert_text(self, scope: NodeScope) -> str:
        text: str = scope.node.parameters.get("text") or ""
        tokens = scope.tokenize(text)
        if TOKEN_PATTERN.search(text) or any(isinstance(token, NodeReference) and token.is_secret for token in tokens):
            raise UntranslatableError("its text holds a secret, which a result may not")
        return build_template(token if isinstance(token, str) else token.to_part() for token in tokens)

    def _convert_call(self, scope: NodeScope) -> JsonObject:
        if scope.node.parameters.get("inputMapping"):
            scope.warn("its `inputMapping`, which Manifest never applied, is left out")
        target = self._get_call_target(scope.node.parameters.get("targetFlowId"))
        callee = self._convert_callee(target)
        self._dependencies.append((target, scope, f'it calls "{callee.source.name}", which is inactive'))
        if target.has_views:
            scope.warn(f'a call gives the views of "{callee.source.name}" as text')
        args = {}
        for name, parameter in target.parameters.items():
            if all(_can_pass(entry, name, parameter) for entry in scope.entries):
                args[name] = str(ExprSource(format_lookup("input", name)))
            elif not parameter.get("optional"):
                raise UntranslatableError(f'"{callee.source.name}" needs `{name}`, which the caller may not have')
        return {"flow": {"id": callee.flow.id} | callee.build_trigger_key(target) | drop_empty(args=args)}

    def _convert_actions(self, scope: NodeScope, builders: Mapping[EntryPoint, FlowBuilder]) -> list[JsonObject]:
        actions = []
        for button in scope.node.buttons:
            entry = self.source.find_button_entry(scope.node, button)
            assert entry is not None
            self._dependencies.append((entry, scope, f'its button `{button}` needs "{entry.name}"'))
            scope.warn(f'its button `{button}` calls the new trigger "{entry.name}"')
            label = {"label": to_label(button), "flow": builders[entry].flow.id}
            actions.append(label | builders[entry].build_trigger_key(entry) | drop_empty(args=entry.args))
        return actions

    def build_trigger_key(self, entry: EntryPoint) -> JsonObject:
        return {"trigger": entry.name} if len(self.entries) > 1 else {}


def _can_pass(caller: EntryPoint, name: str, expected: JsonObject) -> bool:
    """Return whether `caller` has the argument. A button inherits it from the entry points that show it."""
    is_inherited = caller.owners and all(_has_parameter(owner, name, expected) for owner in caller.owners)
    if is_inherited and name not in caller.parameters:
        caller.parameters[name] = expected
        caller.args[name] = str(ExprSource(format_lookup("input", name)))
    return _has_parameter(caller, name, expected)


def _has_parameter(entry: EntryPoint, name: str, expected: JsonObject) -> bool:
    actual = entry.parameters.get(name, {})
    actual_type, expected_type = actual.get("type"), expected["type"]
    is_compatible = actual_type == expected_type or (actual_type, expected_type) == ("integer", "number")
    return is_compatible and bool(expected.get("optional") or not actual.get("optional"))


def _build_trigger(entry: EntryPoint) -> JsonObject:
    return drop_empty(
        name=entry.name,
        tool=entry.fields.get("toolName") or to_identifier(entry.name, "tool"),
        active=None if entry.active else False,
        description=entry.fields.get("toolDescription"),
        when_to_use=entry.fields.get("whenToUse"),
        when_not_to_use=entry.fields.get("whenNotToUse"),
        parameters=dump_parameters(entry.parameters),
    )

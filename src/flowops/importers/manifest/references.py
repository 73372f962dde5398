"""Convert Manifest's `{{ slug.a.b }}` to expressions. As in Manifest, a missing value renders as empty."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from flowops.expr.syntax import quote_string
from flowops.importers.draft import FlowDraft, ImportDraft
from flowops.importers.manifest.graph import EntryPoint, ManifestFlow, ManifestNode, UntranslatableError
from flowops.importers.names import to_identifier
from flowops.importers.templating import ExprSource, format_lookup

_REFERENCE = re.compile(r"\{\{([^{}]+)\}\}")
_PATH = re.compile(r"[\w-]+(\.[^\s.]+)+")
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")
_MESSAGE_PARAMETER = {"type": "string", "description": "User query or request"}


class NodeReference(NamedTuple):
    """The expression for one Manifest reference."""

    source: str  # "null" if unresolved
    is_defined: bool = False
    is_string: bool = False

    @property
    def is_secret(self) -> bool:
        return self.source.startswith("secrets.")

    def to_expression(self, default: str = "null") -> ExprSource:
        is_complete = self.is_defined or self.source == default
        return ExprSource(self.source if is_complete else f"{self.source} | default({default})")

    def to_part(self) -> str | ExprSource:
        return "" if self == UNRESOLVED else self.to_expression("''")


UNRESOLVED = NodeReference("null")
Token = str | NodeReference


@dataclass(eq=False)
class NodeScope:
    """Resolves one node's references under the entry points that run it."""

    node: ManifestNode
    entries: list[EntryPoint]
    _source: ManifestFlow
    _steps: Mapping[ManifestNode, str]  # step ids of the nodes before this one
    flow: FlowDraft
    draft: ImportDraft
    referenced: set[ManifestNode] = field(default_factory=set)

    def warn(self, message: str) -> None:
        self.flow.warn(message, str(self.node))

    def tokenize(self, text: str) -> list[Token]:
        parts = _REFERENCE.split(text)
        return [self._parse_token(part) if index % 2 else part for index, part in enumerate(parts)]

    def _parse_token(self, content: str) -> Token:
        path = content.strip()
        node = self._source.find_node(path.partition(".")[0])
        if self._source.is_legacy and self.node.type == "Return":  # literal, unless it reads a newer kind of node
            is_reference = node is not None and node.type in ("UserIntent", "ApiCall")
        elif not (is_reference := bool(node or _PATH.fullmatch(path) or path.startswith("secrets."))):
            self.warn(f"`{{{{{content}}}}}` names no node, so it stays as text")
        return self._resolve(path) if is_reference else f"{{{{{content}}}}}"

    def _resolve(self, path: str) -> NodeReference:
        head, *keys = path.split(".")
        node = self._source.find_node(head)
        if node is None and head == "secrets" and len(keys) == 1:
            return self._resolve_secret(keys[0])
        started_entries = [entry for entry in self.entries if entry.node is node]
        if started_entries:
            reference = self._resolve_input(started_entries, keys)
        elif node is None or not any(node in entry.path for entry in self.entries):
            reference = UNRESOLVED
        elif node in self._steps and node.type != "CallFlow":
            reference = self._resolve_output(node, keys)
        elif self._source.order.index(node) >= self._source.order.index(self.node):
            reference = UNRESOLVED
        else:
            raise UntranslatableError(f"it reads `{path}`, and the {node} has no such value here")
        if reference == UNRESOLVED:
            self.warn(f"`{{{{ {path} }}}}` names nothing that runs before it, so it is empty")
        return reference

    def _resolve_secret(self, key: str) -> NodeReference:
        name = key if key.isascii() and key.isidentifier() else to_identifier(key, "secret").upper()
        if name != key:
            self.warn(f"the secret `{key}` is now `{name}`, since it is read from the environment")
        return NodeReference(self.draft.declare_secret(name), is_defined=True)

    def _resolve_input(self, started_entries: list[EntryPoint], keys: list[str]) -> NodeReference:
        if not keys or keys[0] == "_execution":
            raise UntranslatableError(f"it reads Manifest's own record of the {started_entries[0].node}")
        name = keys[0]
        for entry in started_entries:
            if entry.button is not None:
                entry.node.action_keys += keys[1:2] if name == "post" else [name]
            if entry.button is not None and name not in entry.parameters:
                entry.parameters[name] = {"optional": True}
                argument = "item" if name == "post" else f"{format_lookup('item', name)} | default(null)"
                entry.args[name] = str(ExprSource(argument))
            elif name == "message" and not entry.parameters:  # Manifest's default parameter
                entry.parameters[name] = dict(_MESSAGE_PARAMETER)
        parameter = started_entries[0].parameters.get(name)
        if parameter is None or (len(keys) > 1 and "type" in parameter):
            return UNRESOLVED
        source = _format_path("input", keys)
        if any(name in entry.parameters for entry in self.entries if entry not in started_entries):
            condition = " or ".join(f"trigger == {quote_string(entry.name)}" for entry in started_entries)
            return NodeReference(f"({source} if {condition} else null)")
        is_required = started_entries == self.entries and not parameter.get("optional")
        return NodeReference(source, is_required, is_string=parameter.get("type") == "string")

    def _resolve_output(self, node: ManifestNode, keys: list[str]) -> NodeReference:
        step = f"steps.{self._steps[node]}"
        if node.type == "ApiCall":
            keys = ["status"] if keys == ["_execution", "httpStatus"] else keys
            if keys[:1] in (["statusText"], ["_execution"], ["type"]):
                raise UntranslatableError(f"it reads `{'.'.join(keys)}` of the {node}, which an `http` step lacks")
            keys = [key.lower() for key in keys] if keys[:1] == ["headers"] else keys
            if keys and len(keys) > {"body": len(keys), "headers": 2, "status": 1}.get(keys[0], 0):
                return UNRESOLVED
        self.referenced.add(node)
        always_runs = not node.is_untranslatable and all(node in entry.path for entry in self.entries)
        return NodeReference(_format_path(step, keys), is_defined=always_runs and keys in (["status"], ["headers"]))


def _format_path(target: str, keys: list[str]) -> str:
    for position, key in enumerate(keys, 1):
        if key == "length" and 1 < position == len(keys):  # JavaScript's array length
            return f"({target} | length if {target} is list else {target}.length)"
        target = f"{target}[{key}]" if _INDEX.fullmatch(key) else format_lookup(target, key)
    return target

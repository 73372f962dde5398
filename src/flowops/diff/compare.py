"""Pairing of old tools with their successors, and collection of all changes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from flowops._utils.progress import track
from flowops._utils.suggestions import format_choices
from flowops.bundle.lockfile import Tool, TriggerKey
from flowops.diff.behavior import BehaviorComparer
from flowops.diff.changes import Change, RuleMessage
from flowops.diff.contract import compare_contracts
from flowops.diff.describe import format_change, quote
from flowops.diff.files import RepositoryFiles
from flowops.diff.revision import Revision
from flowops.diff.scripts import ScriptComparer
from flowops.diff.settings import compare_server_settings, compare_shared_resources
from flowops.model.auth import Auth
from flowops.source.layout import SETTINGS


def _index_callable_names(revision: Revision) -> dict[str, str]:
    """Map each callable name or alias to its tool's name."""
    return {alias: name for name, tool in revision.tools.items() if tool.active for alias in (name, *tool.aliases)}


def _describe_trigger(tool: Tool) -> str:
    return f"the trigger {quote(tool.trigger)} of {quote(tool.flow)}"


class ProjectDiff:
    """The sorted `changes` between two revisions. Scripts are compared only if `files` is given."""

    def __init__(self, old: Revision, new: Revision, files: RepositoryFiles | None = None) -> None:
        self.old, self.new = old, new
        self.behavior = BehaviorComparer(old, new)
        self._old_names, self._new_names = _index_callable_names(old), _index_callable_names(new)
        self._shared_changes = compare_shared_resources(old, new)
        self._scripts = files and ScriptComparer(new, files)
        # Each old tool removes its successor from this, which leaves the new tools.
        self.added = {name: tool for name, tool in new.tools.items() if tool.active}
        old_tools = track(old.tools.items(), "Comparing tools")
        changes = [change for name, tool in old_tools if tool.active for change in self._compare_old_tool(name, tool)]
        changes += [Change(name, *note) for name, tool in self.added.items() for note in self._classify_new_tool(tool)]
        changes += [Change(None, *note) for note in self._compare_server()]
        self.changes = sorted(dict.fromkeys(changes), key=lambda change: change.sort_key)

    def _compare_old_tool(self, name: str, tool: Tool) -> Iterator[Change]:
        successor = self._new_names.get(name)
        if successor is not None and self._is_reassigned(tool, self.new.tools[successor]):
            message = f"it now calls {_describe_trigger(self.new.tools[successor])}, not {_describe_trigger(tool)}"
            may_have_moved = tool.key not in self.new.names and self.new.tools[successor].key not in self.old.names
            advice = "; if it moved, move it and change it in separate steps" if may_have_moved else ""
            yield Change(name, "tool-reassigned", message + advice)
            successor = self._find_new_name(tool) or successor
        elif successor is None:
            successor = self._find_new_name(tool)
            if successor:
                message = f"it is now {quote(successor)}; keep the old name with `aliases: [{name}]`"
                yield Change(name, "tool-renamed", message)
            elif name in self.new.tools:
                yield Change(name, "tool-deactivated", f"the {tool.as_} was deactivated")
            else:
                yield Change(name, "tool-removed", f"the {tool.as_} was removed")
        elif successor != name:
            message = f"it was {quote(name)}, which stays as an alias"
            yield Change(successor, *self._classify_alias(self.new.tools[successor], message))
        elif tool.trigger != (title := self.new.tools[name].trigger):
            yield Change(name, "description-changed", f"the title changed {format_change(tool.trigger, title)}")
        for alias in tool.aliases:
            if alias not in self._new_names:
                yield Change(name, "alias-removed", f"the alias {quote(alias)} was removed")
            elif self._new_names[alias] != successor:
                yield Change(name, "tool-reassigned", f"its alias {quote(alias)} now calls another trigger")
        if successor is None:
            return
        new_tool = self.new.tools[successor]
        if new_tool.as_ != tool.as_:
            yield Change(name, "tool-removed", f"it is now a {new_tool.as_}, not a {tool.as_}")
            return
        self.added.pop(successor, None)
        yield from (Change(successor, *note) for note in self._compare_tools(tool, new_tool))

    def _is_reassigned(self, old: Tool, new: Tool) -> bool:
        """Return whether `new` is a different trigger, not `old` renamed in its flow or moved unchanged."""
        if old.key == new.key:
            return False
        if old.flow == new.flow:
            return old.key in self.new.names or new.key in self.old.names
        contract = compare_contracts(old, new, self.new)
        return any(contract) or any(self.behavior.iter_changes(old.key, new.key))

    def _find_new_name(self, tool: Tool) -> str | None:
        """Find the tool's new name: that of its trigger, or of its flow's only new one with equal parameters."""
        if (name := self.new.names.get(tool.key)) is not None:
            return name if self.new.tools[name].active else None
        keys = [TriggerKey(tool.flow, trigger) for trigger in getattr(self.new.flows.get(tool.flow), "plans", ())]
        names = [name for key in keys if (name := self.new.names.get(key)) in self.added and key not in self.old.names]
        matches = [name for name in names if self.new.tools[name].inputSchema == tool.inputSchema]
        return matches[0] if len(matches) == 1 else None

    def _classify_alias(self, tool: Tool, message: str) -> RuleMessage:
        """Raise a new name of a tool with a sink to `review`, since clients allow and deny tools by name."""
        if sink := self.new.find_sink(tool.key):
            return "sensitive-alias-added", f"{message}; a call can affect {sink}"
        return "alias-added", message

    def _compare_tools(self, old: Tool, new: Tool) -> Iterator[RuleMessage]:
        for alias in new.aliases:
            if alias not in self._old_names:
                yield self._classify_alias(new, f"it can also be called as {quote(alias)}")
        yield from compare_contracts(old, new, self.new)
        yield from self.behavior.iter_changes(old.key, new.key)
        yield from self._compare_shared(new)

    def _compare_shared(self, tool: Tool) -> Iterator[RuleMessage]:
        for resource in sorted(self._shared_changes.keys() & self.new.get_resources(tool.key)):
            yield from self._shared_changes[resource]
        yield from self._scripts.iter_changes(tool.key) if self._scripts else ()

    @cached_property
    def _base_scopes(self) -> dict[str, set[str]]:
        """By flow id, the scopes that its triggers and the tools that call it require in the base."""
        scopes: dict[str, set[str]] = defaultdict(set)
        for flow_id, compiled in self.old.flows.items():
            scopes[flow_id].update(*(trigger.scopes for trigger in compiled.flow.triggers))
        for tool in (tool for tool in self.old.tools.values() if tool.scopes):
            for key in self.old.list_triggers(tool.key):
                scopes[key.flow].update(tool.scopes)
        return scopes

    def _classify_new_tool(self, tool: Tool) -> Iterator[RuleMessage]:
        additions = list(self.behavior.iter_added_resources(None, tool.key))
        if scopes := sorted(self._base_scopes.get(tool.flow, set()).difference(tool.scopes)):
            message = f"it runs {quote(tool.flow)} without the scope {format_choices(map(quote, scopes))}"
            additions.append(("scope-bypassed", f"{message}, which guards that flow in the base"))
        if not (additions or self.new.find_sink(tool.key)):
            yield "text-tool-added", f"a new {tool.as_} that only renders text"
        else:
            effect = "is read-only" if tool.annotations.get("readOnlyHint") else "writes"
            yield "tool-added", f"a new {tool.as_} that {effect}"
        yield from additions
        yield from self._compare_shared(tool)

    def _compare_server(self) -> Iterator[RuleMessage]:
        if self.old.first_error:
            message = f"the base has lint errors (first at {quote(self.old.first_error)}); its lock is used"
            yield "base-invalid", message
        old_auth, new_auth = self.old.settings.auth or Auth(), self.new.settings.auth or Auth()
        if (old_auth.requires_token or self.old.may_have_auth) and not new_auth.requires_token:
            yield "auth-weakened", "auth was removed: callers need no token"
        if self.old.has_unreadable_settings:
            yield "base-invalid", f"{quote(SETTINGS)} cannot be read in the base, so all of it needs review"
            return
        if self.old.settings is self.new.settings and not self._shared_changes and self.old.pins == self.new.pins:
            return
        yield from compare_server_settings(self.old, self.new)

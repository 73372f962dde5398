"""The tool, prompt and resource lists, cached per bundle and set of scopes."""

from functools import cached_property, lru_cache
from hashlib import blake2b

from pydantic_core import to_json

from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import Tool
from flowops.server.catalog_entries import ENTRY_TYPES, ToolEntry, select_entries
from flowops.server.principal import Principal
from flowops.views.resources import list_resources

_MAX_SHORT_CALL_STEPS = 32


class CatalogView:
    """The lists that are visible with one set of scopes."""

    def __init__(self, bundle: Bundle, visible: dict[str, Tool]) -> None:
        self.bundle = bundle
        self.tools = {name: entry.definition for name, entry in select_entries(visible, ToolEntry).items()}
        self.entries = {
            entry_type.list_key: [
                entry.describe(bundle, name) for name, entry in select_entries(visible, entry_type).items()
            ]
            for entry_type in ENTRY_TYPES
        } | {"resources": list_resources(bundle, self.tools.values())}
        self.tools_json = to_json(self.entries["tools"])

    @cached_property
    def fingerprint(self) -> str:
        """Hashes of the tools, prompts and resources, joined by `-`. Equal on every replica."""
        lists = (self.tools_json, to_json(self.entries["prompts"]), to_json(self.entries["resources"]))
        return "-".join(blake2b(content, digest_size=8).hexdigest() for content in lists)


class Catalog:
    """The active tools and prompts of one bundle."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        active = {name: tool for name, tool in sorted(bundle.tools.items()) if tool.active}
        self.scopes = frozenset(scope for tool in active.values() for scope in tool.scopes)

        @lru_cache(maxsize=64)
        def build_view(scopes: frozenset[str]) -> CatalogView:
            principal = Principal(None, scopes)
            return CatalogView(bundle, {name: tool for name, tool in active.items() if principal.may_use(tool)})

        self._build_view = build_view
        self._long_running: dict[str, bool] = {}

    def is_long_running(self, name: str) -> bool:
        """Return whether a call of `name` may wait. Any other call ends before it could be cancelled."""
        if name not in self._long_running and (tool := self.bundle.callable.get(name)):
            self._long_running[name] = _is_long_running(self.bundle, tool)
        return self._long_running.get(name, False)

    def get_view(self, principal: Principal) -> CatalogView:
        return self._build_view(self.scopes if principal.scopes is None else self.scopes & principal.scopes)


def _is_long_running(bundle: Bundle, tool: Tool) -> bool:
    plan, steps = bundle.get_plan(tool.key), bundle.flows[tool.flow].flow.steps
    planned = [step for stage in plan.stages for step in stage]
    repeats = any(step.nested or steps[step.id].for_each or steps[step.id].repeat for step in planned)
    return plan.external or repeats or len(planned) > _MAX_SHORT_CALL_STEPS

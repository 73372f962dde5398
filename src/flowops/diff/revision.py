"""One side of a diff."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import ValidationError

from flowops._utils.json import iter_strings
from flowops.analysis.result import Analysis
from flowops.bundle.commands import list_triggers
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import Tool, TriggerKey
from flowops.bundle.plan import CompiledFlow, Plan, PlannedStep
from flowops.compiler.flows import build_tools, compile_flow
from flowops.model.pin import Pin
from flowops.source.layout import SETTINGS
from flowops.source.tree import Tree, UnreadableError
from flowops.steps.flow_file import Step
from flowops.steps.registry import CONNECTION_TYPES
from flowops.steps.resources import ENV, VAR, ResourceRef
from flowops.steps.settings_file import Settings
from flowops.steps.template_references import iter_references

SECTIONS = {name: connection.section for name, connection in CONNECTION_TYPES.items()} | {VAR.name: "vars"}
_INPUT_KEY = re.compile(r"\binput\b(?:\.(\w++)(?!\s*\())?")
_AUTH_KEY = re.compile(rb"""\b(?:tokens|oidc)["']? *:""")


@dataclass(frozen=True, eq=False)
class Revision:
    """A compiled project. A base with lint errors has only the flows that compile."""

    settings: Settings
    pins: Mapping[str, Pin]
    flows: Mapping[str, CompiledFlow]
    tools: Mapping[str, Tool]
    first_error: str | None = None
    has_unreadable_settings: bool = False
    may_have_auth: bool = False  # the settings have errors, and their source mentions `tokens` or `oidc`

    @classmethod
    def from_analysis(cls, analysis: Analysis, bundle: Bundle | None, tree: Tree) -> Self:
        if bundle:
            return cls(bundle.settings, bundle.pins, bundle.flows, bundle.tools)
        # A server would have rejected these sources, so the lock has the tools that clients saw.
        tools = {}
        for name, entry in (analysis.lock.content or {}).get("tools", {}).items():
            with suppress(ValidationError):
                tools[name] = Tool.model_validate(entry)
        locked_keys = {tool.key for tool in tools.values()}
        for key, name in analysis.names.items():
            if key not in locked_keys and analysis.flows[key.flow].can_compile:
                tools.setdefault(name, build_tools(analysis.flows[key.flow])[key.trigger])
        flows = {flow_id: compiled for flow_id, each in analysis.flows.items() if (compiled := compile_flow(each))}
        location = f"{analysis.errors[0].file}:{analysis.errors[0].line}"
        has_invalid_settings = any(each.file == SETTINGS for each in analysis.errors)
        is_unreadable = has_invalid_settings and not analysis.settings.model_fields_set
        may_have_auth = False
        with suppress(UnreadableError):
            source = tree.read(SETTINGS, analysis.settings.limits.file_bytes) if has_invalid_settings else None
            may_have_auth = bool(_AUTH_KEY.search(source or b""))
        return cls(analysis.settings, analysis.pins, flows, tools, location, is_unreadable, may_have_auth)

    @cached_property
    def names(self) -> dict[TriggerKey, str]:
        return {tool.key: name for name, tool in self.tools.items()}

    @cached_property
    def _connections_reading_all_vars(self) -> set[tuple[str, str, str]]:
        return {
            (resource_type, name, "")
            for resource_type, connection in CONNECTION_TYPES.items()
            for name, entry in connection.get_entries(self.settings).items()
            if ("vars", None) in iter_references(entry.dump())
        }

    def get_plan(self, key: TriggerKey) -> Plan | None:
        return self.flows[key.flow].plans.get(key.trigger) if key.flow in self.flows else None

    def get_resources(self, key: TriggerKey) -> set[ResourceRef]:
        """Return the trigger's resources, with its vars' environment variables. A var named "" means all vars."""
        plan = self.get_plan(key)
        resources = set(map(ResourceRef._make, plan.resources)) if plan else set()
        if not resources.isdisjoint(self._connections_reading_all_vars):
            resources.add(VAR.make_ref(""))
        for var_name in [each.name for each in resources if each.resource_type == VAR.name]:
            for name in [var_name] if var_name else self.settings.vars:
                resources.add(VAR.make_ref(name))
                if (var := self.settings.vars.get(name)) and var.env:
                    resources.add(ENV.make_ref(var.env))
        return resources

    def list_steps(self, key: TriggerKey) -> list[tuple[Step, PlannedStep]]:
        """Return the trigger's steps in execution order; none if it does not compile."""
        stages = plan.stages if (plan := self.get_plan(key)) else []
        return [(self.flows[key.flow].flow.steps[planned.id], planned) for stage in stages for planned in stage]

    def list_triggers(self, key: TriggerKey) -> list[TriggerKey]:
        return list_triggers(self.flows, key) if self.get_plan(key) else [key]

    def find_sink(self, key: TriggerKey) -> str | None:
        """Describe what the trigger does besides rendering its arguments as text; None if it does nothing else."""
        for step, planned in reversed(self.list_steps(key)):
            if planned.external or planned.nested or planned.writes or step.kind.name in ("ask", "fail"):
                return f"step `{planned.id}`"
        flow = self.flows[key.flow].flow
        if any((view.actions or view.file) and view.is_enabled_for(key.trigger) for view in flow.views):
            return "a view's page or buttons"
        if any(each.resource_type == VAR.name for each in self.get_resources(key)):
            return "what it shows of `vars`"
        own_scopes = set(flow.get_trigger(key.trigger).scopes)
        return None if all(own_scopes >= set(each.scopes) for each in flow.triggers) else "text that a scope guards"

    def may_read_parameter(self, flow_id: str, name: str | None = None) -> bool:
        """Return whether the flow's text mentions `input` as a whole, with a computed key, or with the key `name`."""
        compiled = self.flows[flow_id]
        sources = iter_strings([compiled.flow.dump() | {"triggers": None}, compiled.files])
        return any(found in ("", name) for _, source in sources for found in _INPUT_KEY.findall(source))

    def resolve_callee(self, step: Step) -> TriggerKey | None:
        call = step.kind.call(step.spec)
        return self.resolve_key(call.flow, call.trigger) if call else None

    def resolve_key(self, flow: str, trigger: str | None) -> TriggerKey:
        """Resolve a call's target; `trigger` is None if the flow has only one."""
        if trigger is None and flow in self.flows:
            trigger = self.flows[flow].flow.get_trigger(None).name
        return TriggerKey(flow, trigger or "")

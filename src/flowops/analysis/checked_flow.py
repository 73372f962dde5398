"""Checked flows, as calling flows, project-level rules and the compiler see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from flowops.analysis.facts import FlowFacts, StepDependencies, TriggerFacts
from flowops.analysis.ordering import TopologicalOrder
from flowops.diagnostics import Finding
from flowops.expr.types import ANY
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow
from flowops.steps.kind import Callee, Effects
from flowops.steps.kinds.flow import MAX_DEPTH
from flowops.steps.settings_file import Settings


@dataclass(eq=False, repr=False)
class CheckedFlow:
    """A flow file with its findings and facts."""

    id: str
    document: SourceDocument
    findings: list[Finding]
    facts: FlowFacts | None = None  # None if the file could not be loaded
    effects: dict[str, Effects] = field(default_factory=dict)  # by step id, merged over all triggers
    can_compile: bool = False

    @property
    def flow(self) -> Flow | None:
        return self.facts.flow if self.facts else None

    @property
    def dependencies(self) -> dict[str, StepDependencies]:
        return self.facts.dependencies if self.facts else {}

    @cached_property
    def callees(self) -> dict[str, Callee]:
        """The summary of each trigger for its callers, by name."""
        triggers = self.facts.triggers if self.facts and self.facts.complete else ()
        return {each.trigger.name: _build_callee(self.id, each) for each in triggers}

    @cached_property
    def trigger_facts(self) -> dict[str, TriggerFacts]:
        """The triggers whose facts a caller inherits, by name."""
        triggers = self.facts.triggers if self.facts and self.facts.complete else ()
        return {each.trigger.name: each for each in triggers if each.effects.depth <= MAX_DEPTH}


class ProjectFacts(NamedTuple):
    """The analysis results for all flows, which a rule's `check_project` receives."""

    settings: Settings
    flows: Mapping[str, CheckedFlow]
    calls: Mapping[str, Mapping[str, str]]  # by flow id: each flow that it calls, and the first step that does
    order: TopologicalOrder  # of the call graph


def _build_callee(flow_id: str, facts: TriggerFacts) -> Callee:
    """Summarize a trigger for its callers, in a size that does not grow with the call graph."""
    effects = replace(facts.effects, resources=frozenset(), callee_resource_types=facts.effects.resource_types)
    if effects.depth > MAX_DEPTH:  # already reported, so nothing accumulates further up the chain
        return Callee(flow_id, facts.trigger, facts.input_schema, ANY, replace(effects, scopes=frozenset()))
    return Callee(flow_id, facts.trigger, facts.input_schema, facts.output, effects)

"""The results of analyzing a flow, which the rules, the compiler and calling flows read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple

from flowops._utils.json import JsonObject
from flowops.analysis.findings import Problem
from flowops.analysis.ordering import TopologicalOrder
from flowops.diagnostics import KeyPath, RuleId, Span
from flowops.expr.check import TypeScope
from flowops.expr.syntax import NameReference
from flowops.expr.types import ABSENT, Type
from flowops.model.trigger import Trigger
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow
from flowops.steps.kind import NO_EFFECTS, Effects
from flowops.steps.settings_file import Settings


class VariableReference(NamedTuple):
    """One use of a variable in a template, with its key path."""

    reference: NameReference
    path: KeyPath
    allows_secrets: bool
    template_file: SourceDocument | None

    def to_problem(self, rule: RuleId, message: str, note: str | None = None) -> Problem:
        within = Span(self.reference.start, self.reference.end)
        return Problem(rule, message, self.path, within=within, note=note, template_file=self.template_file)


class ScopedTemplate(NamedTuple):
    """A template and its scope under one trigger, which the language server uses for completion."""

    path: KeyPath
    source: str
    is_expression: bool
    scope: TypeScope
    template_file: SourceDocument | None


class IdempotencyKey(NamedTuple):
    """A key that a step sends, itself or through a callee."""

    template: str
    destination: frozenset[str]  # a key is scoped to the host or server that receives it
    key_path: KeyPath
    is_certain: bool  # the receiver certainly treats the field as an idempotency key
    selector: str  # a template with the values that select the receiver, or whether the write is sent
    conditions: tuple[str, ...] = ()  # the `when` of each step on the way to the write


class StepDependencies(NamedTuple):
    """The steps that must finish before a step starts."""

    reads: Mapping[str, VariableReference]  # the first reference to each step that it reads
    needs: list[str]
    all: list[str]  # `reads` and `needs`, deduplicated


@dataclass(eq=False, repr=False)
class TriggerFacts:
    """The analysis results for one trigger."""

    trigger: Trigger
    index: int
    input_schema: JsonObject
    steps: dict[str, Effects] = field(default_factory=dict)  # the steps that it runs, in dependency order
    stage_by_step: dict[str, int] = field(default_factory=dict)
    references: list[VariableReference] = field(default_factory=list)  # in the steps and results that apply to it
    effects: Effects = NO_EFFECTS
    output: Type = ABSENT
    has_result: bool = False
    callees: dict[str, TriggerFacts] = field(default_factory=dict)  # by step id
    idempotency_keys: list[IdempotencyKey] = field(default_factory=list)  # those that its callers must check
    duration: float = 0.0  # seconds of timeouts and waits on its longest path; set by the `run-timeout` rule

    @cached_property
    def transitive_resources(self) -> list[list[str]]:
        """Its own and its callees' resources, sorted. Callers share the entries instead of copying them."""
        inherited = (callee.transitive_resources for callee in set(self.callees.values()))
        return [entry for entry, _ in groupby(sorted(chain(map(list, self.effects.resources), *inherited)))]


@dataclass(eq=False, repr=False)
class FlowFacts:
    """The analysis results for one flow, which a rule's `check` receives."""

    flow: Flow
    settings: Settings
    references: list[VariableReference]
    files: dict[str, str]  # included files, by the path in the flow
    dependencies: dict[str, StepDependencies]
    order: TopologicalOrder
    triggers: list[TriggerFacts]
    complete: bool  # no invalid node was dropped, so whatever is absent is also absent from the file
    has_errors: bool = False

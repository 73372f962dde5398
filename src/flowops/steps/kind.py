"""The interface between a step kind and the analysis."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from flowops._utils.json import Json, JsonObject
from flowops.diagnostics import KeyPath, RuleId, Span
from flowops.expr.types import Type
from flowops.model.base import Model
from flowops.model.pin import Pin
from flowops.model.trigger import Trigger
from flowops.steps.resources import ResourceRef, ResourceType
from flowops.steps.runtime import StepRun
from flowops.steps.template_references import collect_settings_refs
lazy from flowops.expr.check import Use
lazy from flowops.steps.settings_file import Settings


class TemplateField(NamedTuple):
    """A field that may contain expressions. The analysis checks each one before it calls the kind's `check`."""

    path: KeyPath
    value: Json
    # Quoted, or NamedTuple would import the type checker, which a server does not need.
    use: "Use" = "text"  # noqa: UP037  # "value" also accepts objects and arrays, and checks every string in them
    secrets: bool = False  # the field is part of a connection, so it may read secrets
    is_file: bool = False  # the value is the path of a file that holds the template


@dataclass(frozen=True, slots=True)
class Effects:
    """What running a step or trigger does besides computing its value."""

    writes: bool = False
    asks: bool = False
    stops: bool = False  # it may fail the run deliberately
    external: bool = False  # it performs external I/O
    resources: frozenset[ResourceRef] = frozenset()  # its own only: callers do not copy their callees'
    scopes: frozenset[str] = frozenset()  # the scopes that its callees require
    depth: int = 0  # the depth of nested flow calls
    unchecked: bool = False  # its type comes from a schema that is not enforced at run time
    callee_resource_types: frozenset[str] = frozenset()

    @property
    def resource_types(self) -> frozenset[str]:
        """The types of the resources that it or its callees use."""
        return self.callee_resource_types.union(each.resource_type for each in self.resources)

    @property
    def is_barrier(self) -> bool:
        return self.writes or self.asks or self.stops

    def __or__(self, other: Effects) -> Effects:
        if other is NO_EFFECTS:
            return self
        return Effects(
            self.writes or other.writes,
            self.asks or other.asks,
            self.stops or other.stops,
            self.external or other.external,
            self.resources | other.resources,
            _merge_sets(self.scopes, other.scopes),
            max(self.depth, other.depth),
            self.unchecked or other.unchecked,
            _merge_sets(self.callee_resource_types, other.callee_resource_types),
        )


def _merge_sets(first: frozenset[str], second: frozenset[str]) -> frozenset[str]:
    """Return the union, reusing an operand if possible so that callers share their callee's set."""
    return first if second <= first else second if first <= second else first | second


NO_EFFECTS = Effects()


class StepCheckResult(NamedTuple):
    """The type of a step's value, and the step's effects."""

    type: Type
    effects: Effects = NO_EFFECTS


class Callee(NamedTuple):
    """A trigger's interface to the flows that call it."""

    flow: str
    trigger: Trigger
    input_schema: JsonObject
    output: Type
    effects: Effects


class FlowCallTarget(NamedTuple):
    """A step's call to another flow, with unevaluated arguments."""

    flow: str
    trigger: str | None
    args: JsonObject


class CheckContext(Protocol):
    """The context in which a step is checked under one trigger. Key paths are relative to the kind's key."""

    @property
    def settings(self) -> Settings: ...

    def get_type(self, *path: str | int) -> Type:
        """Return the inferred type of the template field at `path`."""

    def report(
        self,
        rule: RuleId,
        message: str,
        path: KeyPath = (),
        *,
        on_key: bool = False,
        within: Span | None = None,
        warning: bool = False,
        suggestion: str | None = None,
        note: str | None = None,
    ) -> None: ...

    def check_name(self, noun: str, name: str, choices: Iterable[str], path: KeyPath) -> bool:
        """Return whether `name` is in `choices`; if not, report it with a suggestion."""

    def get_connection[M: Model](self, connection: ConnectionType[M], name: str, path: KeyPath) -> M | None:
        """Return an entry of the settings, or None after reporting it as unknown, unless its section is invalid."""

    def get_pin(self, server: str, path: KeyPath) -> Pin | None:
        """Return a declared server's pin, or None after reporting that it is missing or invalid."""

    def get_callee(self, flow: str, trigger: str | None, flow_path: KeyPath, trigger_path: KeyPath) -> Callee | None:
        """Resolve another flow's trigger, or return None after reporting why not."""

    def check_arguments(self, path: KeyPath, schema: JsonObject, target: str, *, null_omits: bool = False) -> None:
        """Check the field at `path` against the input schema of `target`, such as "`files.read`"."""


class MockError(Exception):
    """A flow test's mock is not a response that the real upstream could send."""


class ChildProcess(NamedTuple):
    """The process that a connection starts, with unrendered templates."""

    cwd: str | None
    argv: list[str]
    env: Mapping[str, str]
    key_paths: tuple[KeyPath, KeyPath, KeyPath]  # of `cwd`, `argv[0]` and `argv[1]`, relative to the entry


class ConnectionType[M: Model](NamedTuple):
    """A section of flowops.yaml that maps names to connections. Their strings may read `vars` and `secrets`."""

    section: str
    description: str
    model: type[M]
    resource_type: ResourceType  # of an entry; its name is also the noun in messages
    order: int = 100  # the section's position among the others, which a bundle's bytes depend on
    check: Callable[[M, CheckContext], None] = lambda *_: None  # key paths are relative to the entry
    get_process: Callable[[M], ChildProcess | None] = lambda _: None

    def get_entries(self, settings: Settings) -> Mapping[str, M]:
        entries: Mapping[str, M] = getattr(settings, self.section)
        return entries

    def collect_resources(self, name: str, entry: M) -> set[ResourceRef]:
        """Collect the resources of a step that uses `entry`: the connection, and its secrets and vars."""
        return {self.resource_type.make_ref(name), *collect_settings_refs(entry.dump())}


@dataclass(frozen=True)
class StepKind[Spec]:
    """The definition of a step kind: its spec, and the functions that check and run it."""

    name: str
    description: str
    spec: Any  # the type annotation of the value under the kind's key
    list_fields: Callable[[Spec], Iterable[TemplateField]]
    check: Callable[[Spec, CheckContext], StepCheckResult]
    run: Callable[[Spec, StepRun], Awaitable[Json]]
    # Only for a kind that uses the Runtime: turns a flow test's mock into the raw response, or raises MockError.
    mock: Callable[[Spec, Json, Mapping[str, Pin]], Json] | None = None
    connection: ConnectionType[Any] | None = None
    resource_types: tuple[ResourceType, ...] = ()  # those that it introduces, besides its connection's
    connector: str = ""  # `module:Class`, imported for the first request whose `channel` is this kind's name
    # Accessors, so that no other package inspects a spec.
    call: Callable[[Spec], FlowCallTarget | None] = lambda _: None
    command_line: Callable[[Spec], tuple[str | None, list[str]] | None] = lambda _: None  # `cwd` and `argv`
    form: Callable[[Spec], JsonObject | None] = lambda _: None  # the JSON Schema of the user's response
    implied: Callable[[Spec], JsonObject] = lambda _: {}  # defaults that depend on the rest of the spec

    def list_callees(self, spec: Spec) -> list[str]:
        """List the ids of the flows that the step calls, which are checked first."""
        return [call.flow] if (call := self.call(spec)) else []

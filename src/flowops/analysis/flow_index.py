"""The trigger-independent analysis of a flow: variable references and step dependencies."""

from collections import defaultdict
from collections.abc import Iterator

from yaml import MappingNode

from flowops.analysis.check_context import ScopedChecker
from flowops.analysis.facts import StepDependencies, VariableReference
from flowops.analysis.file_context import FileContext
from flowops.analysis.ordering import sort_topologically
from flowops.diagnostics import KeyPath
from flowops.expr.check import TypeScope
from flowops.expr.types import ABSENT, ANY, INTEGER, STRING, Type, make_array, make_object
from flowops.model.modifiers import Conditional
from flowops.model.returns import ReturnSpec
from flowops.source.yaml.document import SourceDocument
from flowops.steps.flow_file import Flow, Step
from flowops.steps.kind import TemplateField
from flowops.steps.registry import KINDS
from flowops.steps.resources import SECRET, VAR, ResourceRef
lazy from flowops.analysis.views import iter_view_fields

_RESOURCE_TYPES = {"secrets": SECRET, "vars": VAR}
_METADATA_KEYS = ("format", "name", "description", "version")
_FAILURE = {"code": STRING, "message": STRING}
_FAILURES = make_array(make_object(_FAILURE, rest=ANY))
_FAILED_ITEMS = make_array(make_object({**_FAILURE, "index": INTEGER, "item": ANY}, rest=ANY))


def collect_resources(references: list[VariableReference]) -> frozenset[ResourceRef]:
    uses = [use.reference for use in references if use.reference.root in _RESOURCE_TYPES]
    return frozenset([_RESOURCE_TYPES[use.root].make_ref(use.key or "") for use in uses])


class FlowIndex:
    """Indexes a flow's parts (steps, return entries, views and the output) by key path."""

    def __init__(self, flow: Flow, dropped: set[KeyPath], file_ctx: FileContext) -> None:
        self.flow = flow
        self.trigger_names = dict.fromkeys(trigger.name for trigger in flow.triggers)
        has_misplaced_key = any(_is_misplaced_key(each[0], file_ctx.document) for each in dropped if len(each) == 1)
        self.steps_may_be_missing = has_misplaced_key or any(
            each[0] == "steps" and (len(each) == 1 or each[1] not in flow.steps) for each in dropped
        )
        self.triggers_may_be_missing = has_misplaced_key or any(
            each[0] == "triggers" and each[2:] in ((), ("name",)) for each in dropped
        )
        self.parameters_may_be_missing = any(each[0] == "triggers" and len(each) == 3 for each in dropped)
        # Parts with an error that would cascade; they are checked for unknown names only.
        self.unreliable_parts: set[KeyPath] = {each[:2] for each in dropped}
        self.fields: dict[str, list[TemplateField]] = {}  # of each step's kind
        self.references: dict[KeyPath, list[VariableReference]] = {}  # by part
        self.dependencies: dict[str, StepDependencies] = {}
        # Other triggers' parameters and steps are absent. Each trigger overrides these with its own.
        self.absent_input = {name: ABSENT for trigger in flow.triggers for name in trigger.parameters}
        self.absent_steps = dict.fromkeys(flow.steps, ABSENT)
        self.errors: dict[str, Type] = {}
        self.present_unless: dict[KeyPath, KeyPath] = {}
        self._file = file_ctx
        self._context = ScopedChecker(file_ctx, (), TypeScope({}))
        for step_id, step in flow.steps.items():
            self._scan_step(step_id, step)
        self._scan_results()
        self.parts_reading_run = {use.path[:2] for use in file_ctx.references if use.reference.root == "run"}
        self.order = sort_topologically({step_id: each.all for step_id, each in self.dependencies.items()})
        self.position = {step_id: index for index, step_id in enumerate(flow.steps)}
        self._parts: defaultdict[str | None, list[tuple[int, KeyPath]]] = defaultdict(list)
        self._index_parts()

    def list_parts(self, trigger: str) -> list[KeyPath]:
        """List the trigger's steps in dependency order, then its return entries and views."""
        return [part for _, part in sorted(self._parts[None] + self._parts[trigger])]

    def _index_parts(self) -> None:
        flow = self.flow
        parts: list[tuple[KeyPath, list[str] | None]] = [
            *((("steps", step_id), flow.steps[step_id].only) for step_id in self.order.nodes),
            *((("returns", index), entry.only) for index, entry in enumerate(flow.returns)),
            *((("views", index), view.only) for index, view in enumerate(flow.views)),
        ]
        for rank, (part, only) in enumerate(parts):
            for trigger in (None,) if only is None or part in self.unreliable_parts else set(only):
                self._parts[trigger].append((rank, part))

    def _scan_step(self, step_id: str, step: Step) -> None:
        base, steps = ("steps", step_id), self.flow.steps
        fields = self.fields[step_id] = list(step.kind.list_fields(step.spec))
        references = self.references[base] = self._scan_condition(step, base)
        if step.for_each is not None:
            references += self._file.scan([TemplateField(("for_each",), step.for_each, "items")], base)
        if step.repeat:
            references += self._file.scan([TemplateField(("repeat", "until"), step.repeat.until, "condition")], base)
        references += self._file.scan(fields, (*base, step.kind.name))
        reads: dict[str, VariableReference] = {}
        for use in references:
            root, key = use.reference[:2]
            if root in ("steps", "errors") and key is None:
                message = f"a step must name what it reads, as in `{root}.ID`, so that it can wait for it"
                self._file.report(use.to_problem("unknown-reference", message))
            elif root in ("steps", "errors") and key in steps:
                reads.setdefault(key, use)
        for index, dependency in enumerate(() if self.steps_may_be_missing else step.needs):
            self._context.check_name("step", dependency, steps, (*base, "needs", index))
        needs = [dependency for dependency in step.needs if dependency in steps]
        self.dependencies[step_id] = StepDependencies(reads, needs, list(dict.fromkeys([*reads, *needs])))
        if step.on_error == "continue":
            self.errors[step_id] = _FAILURES if step.for_each is None else _FAILED_ITEMS
            if step.when is None and step.for_each is None:
                self.present_unless["errors", step_id] = base

    def _scan_results(self) -> None:
        scan = self._file.scan
        for index, entry in enumerate(self.flow.returns):
            base = ("returns", index)
            self.references[base] = self._scan_condition(entry, base) + scan(iter_return_fields(entry), base)
            for key, media in (("image", entry.image), ("audio", entry.audio)):
                if media and media.file is not None:
                    self._file.include_media_file(media.file, (*base, key, "file"))
        for index, view in enumerate(self.flow.views):
            base = ("views", index)
            self.references[base] = self._scan_condition(view, base) + scan(iter_view_fields(view), base)
        if self.flow.output is not None:
            self.references["output",] = scan([TemplateField(("output",), self.flow.output, "value")], ())

    def _scan_condition(self, part: Conditional, base: KeyPath) -> list[VariableReference]:
        for index, name in enumerate(part.only or ()):
            if name not in self.trigger_names:
                self.unreliable_parts.add(base)
                if not self.triggers_may_be_missing:
                    self._context.check_name("trigger", name, self.trigger_names, (*base, "only", index))
        return [] if part.when is None else self._file.scan([TemplateField(("when",), part.when, "condition")], base)


def _is_misplaced_key(name: str | int, document: SourceDocument) -> bool:
    """Return whether a top-level key may be a misspelled section, or an entry that lost its indentation."""
    if name not in _METADATA_KEYS:
        return name not in Flow.model_fields
    value = document.find((name,))[1]
    return isinstance(value, MappingNode) and any(key.value in (*KINDS, "type") for key, _ in value.value)


def iter_return_fields(entry: ReturnSpec) -> Iterator[TemplateField]:
    if entry.text is not None:
        yield TemplateField(("text",), entry.text)
    elif entry.file is not None:
        yield TemplateField(("file",), entry.file, is_file=True)
    else:
        for key, part in (("image", entry.image), ("audio", entry.audio), ("resource", entry.resource)):
            if part:
                yield from (
                    TemplateField((key, name), text) for name, text in part.dump().items() if text and name != "file"
                )

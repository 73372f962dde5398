"""Changes to one tool's logic and resources, including those of the flows that it calls."""

from collections.abc import Callable, Iterator
from functools import cache

from flowops._utils.credentials import mask_string
from flowops._utils.suggestions import MAX_LISTED, format_choices
from flowops.bundle.lockfile import TriggerKey
from flowops.diff.approvals import Approvals, analyze_approvals, compare_approvals
from flowops.diff.changes import RuleMessage
from flowops.diff.contract import normalize_parameters
from flowops.diff.describe import format_change, is_reordered, quote, summarize_edits
from flowops.diff.logic import LogicEdits, TriggerLogic, compare_logic, extract_logic
from flowops.diff.normalize import normalize_value
from flowops.diff.revision import Revision
from flowops.steps.kinds.command import COMMAND
from flowops.steps.registry import RESOURCE_TYPES
from flowops.steps.resources import ResourceRef


class BehaviorComparer:
    """Compares the steps, results, approvals and resources of an old and a new trigger."""

    def __init__(self, old: Revision, new: Revision) -> None:
        self._old, self._new = old, new
        self._get_logic = cache(extract_logic)
        self._get_approvals: Callable[[Revision, TriggerKey], Approvals]
        self._get_approvals = cache(lambda revision, key: analyze_approvals(revision, key, self._get_approvals))
        self.get_edits = cache(self._compute_edits)
        self._get_callee_pairs = cache(self._find_callee_pairs)
        self._get_callee_messages = cache(self._describe_callee)
        # Maps each changed trigger that a tool runs to its old key.
        self.edited_triggers: dict[TriggerKey, TriggerKey] = {}

    def _is_same_flow(self, flow: str) -> bool:
        before, after = self._old.flows.get(flow), self._new.flows.get(flow)
        return before is not None and after is not None and (before is after or before.digest == after.digest)

    def _compute_edits(self, old: TriggerKey, new: TriggerKey) -> LogicEdits | None:
        """Compare two triggers' own logic; return None if it is equal."""
        if old == new and self._is_same_flow(new.flow):
            return None
        logic_edits = compare_logic(self._get_logic(self._old, old), self._get_logic(self._new, new))
        return logic_edits if any(logic_edits) else None

    def _find_callee_pairs(self, old: TriggerKey, new: TriggerKey) -> list[tuple[TriggerKey, TriggerKey]]:
        """Pair the old and new callees of steps with the same id, transitively."""
        before, after = self._get_logic(self._old, old).calls, self._get_logic(self._new, new).calls
        pairs = []
        for step in (step for step in after if step in before):
            pairs.append((before[step], after[step]))
            pairs += self._get_callee_pairs(*pairs[-1]) if self._old.get_plan(before[step]) else []
        return list(dict.fromkeys(pairs))

    def iter_changes(self, old: TriggerKey, new: TriggerKey) -> Iterator[RuleMessage]:
        if self._old.get_plan(old) is None:
            yield "logic-changed", "its flow does not compile in the base, so all of it needs review"
            yield from self.iter_added_resources(None, new)
            return
        yield from self.iter_added_resources(old, new)
        if old == new and all(self._is_same_flow(key.flow) for key in self._new.list_triggers(new)):
            return
        yield from compare_approvals(self._get_approvals(self._old, old), self._get_approvals(self._new, new))
        yield from self._describe_logic(old, new)
        for before, after in self._get_callee_pairs(old, new):
            for summary in self._get_callee_messages(before, after):
                yield "logic-changed", f"in {quote(after.flow)}, which it calls: {summary}"

    def _describe_logic(self, old: TriggerKey, new: TriggerKey) -> Iterator[RuleMessage]:
        plans = self._old.get_plan(old), self._new.get_plan(new)
        parameters = (plan.input_schema.get("properties", ()) if plan else () for plan in plans)
        if is_reordered(*parameters) and self._new.may_read_parameter(new.flow):
            yield "logic-changed", "the order of its parameters changed, and it reads all of `input`"
        if logic_edits := self.get_edits(old, new):
            self.edited_triggers[new] = old
            before, after = self._get_logic(self._old, old), self._get_logic(self._new, new)
            yield from (("logic-changed", message) for message in _describe_edits(logic_edits, before, after))
            if logic_edits.views:
                yield "views-changed", _describe_views(before, after)

    def _describe_callee(self, old: TriggerKey, new: TriggerKey) -> list[str]:
        before, after = self._old.get_plan(old), self._new.get_plan(new)
        if before is None or after is None:
            return ["it does not compile in the base"]
        messages = [message for _, message in self._describe_logic(old, new)]
        parameters = normalize_parameters(before.input_schema), normalize_parameters(after.input_schema)
        return list(filter(None, [*messages, summarize_edits(*parameters, ("parameters",))]))

    def iter_added_resources(self, old: TriggerKey | None, new: TriggerKey) -> Iterator[RuleMessage]:
        """Report the resources and view actions that `new` uses and `old` does not."""
        old_resources = self._old.get_resources(old) if old else set()
        yield from _compare_resources(old_resources, self._new.get_resources(new))
        if not self._new.flows[new.flow].flow.views or (old == new and self._is_same_flow(new.flow)):
            return
        before, after = self._get_logic(self._old, old) if old else None, self._get_logic(self._new, new)
        for host in sorted(after.view_hosts - (before.view_hosts if before else set())):
            yield "host-added", f"its view now loads from the host {quote(host)}"
        old_targets = {self._old.names.get(key) for key in before.actions} if before else set()
        for name in sorted({self._new.names[key] for key in after.actions} - old_targets):
            yield "action-added", f"its view now has a button that calls {quote(name)}"


def _compare_resources(old: set[ResourceRef], new: set[ResourceRef]) -> Iterator[RuleMessage]:
    commands = [normalize_value(each.name) for each in old if each.resource_type == COMMAND.name]
    for resource_type, name, parent in sorted(new - old):
        # A server's command line may contain expressions that differ only in whitespace.
        if resource_type == COMMAND.name and normalize_value(name) in commands:
            continue
        if added_rule := RESOURCE_TYPES[resource_type].added_rule:
            rule, template = added_rule
            yield rule, template.format(quote(f"{parent}.{name}" if parent else mask_string(name)))


def _describe_edits(edits: LogicEdits, old: TriggerLogic, new: TriggerLogic) -> Iterator[str]:
    unlisted_steps = edits.changed[MAX_LISTED:]
    parts = [
        f"step{'s' * (len(steps) > 1)} {format_choices(map(quote, steps))} {verb}"
        for steps, verb in ((edits.added, "added"), (edits.removed, "removed"), (unlisted_steps, "changed"))
        if steps
    ]
    if parts or edits.reordered:
        yield "; ".join(parts + ["the order of steps changed"] * edits.reordered)
    for step in edits.changed[:MAX_LISTED]:
        yield f"step {quote(step)}: {summarize_edits(old.steps[step].normalized, new.steps[step].normalized)}"
    if edits.result:
        yield summarize_edits(old.result, new.result)
    if edits.trigger:
        yield f"the value of `trigger` changed {format_change(old.trigger, new.trigger)}"


def _describe_views(old: TriggerLogic, new: TriggerLogic) -> str:
    before, after = ([view["layout"] for view in logic.views] for logic in (old, new))
    if before != after:
        return f"its views changed from {format_choices(before)} to {format_choices(after)}"
    return summarize_edits(old.views, new.views, ("views",))

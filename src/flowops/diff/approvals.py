"""Analysis of which `ask` steps precede each write of a trigger, including in called flows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from flowops._utils.json import to_canonical
from flowops.bundle.lockfile import TriggerKey
from flowops.diff.changes import RuleMessage
from flowops.diff.normalize import normalize_model
from flowops.diff.revision import Revision

MAX_TRACKED_STEPS = 1000  # a chain of flows that each call the next twice has exponentially many steps
Conditions = tuple[str, ...]  # the `when` expressions of one `ask`; empty if it is unconditional


class Approvals(NamedTuple):
    """The `ask` steps of one trigger, and those that precede each of its writes."""

    asks: list[Conditions]
    writes: dict[str, list[Conditions]]  # by step path: the `ask` steps that precede it


def analyze_approvals(
    revision: Revision, key: TriggerKey, get_callee: Callable[[Revision, TriggerKey], Approvals]
) -> Approvals:
    result = Approvals([], {})
    for step, planned in revision.list_steps(key):
        inner = Approvals([()] * planned.asks, {"": []} if planned.writes else {})
        if planned.asks and (callee := revision.resolve_callee(step)):
            inner = get_callee(revision, callee)
        if len(result.asks) + len(result.writes) > MAX_TRACKED_STEPS:
            break
        result.writes.update({f"{planned.id}.{path}": result.asks + asks for path, asks in inner.writes.items()})
        condition = (to_canonical(normalize_model(step)["when"]),) if inner.asks and step.when is not None else ()
        result.asks.extend(condition + conditions for conditions in inner.asks)
    return result


def compare_approvals(old: Approvals, new: Approvals) -> Iterator[RuleMessage]:
    """Report an approval that was removed, moved after a write, or given another condition."""
    if len(new.asks) < len(old.asks):
        yield "approval-removed", "it asks the user less often" if new.asks else "it no longer asks the user"
    elif old.asks and (
        _count_unapproved(new) > _count_unapproved(old)
        or any(len(asks) < len(old.writes.get(path, ())) for path, asks in new.writes.items())
    ):
        yield "approval-removed", "a write can now run before its approval, or without one"
    elif sum(conditions not in new.asks for conditions in old.asks) > max(new.asks.count(()) - old.asks.count(()), 0):
        yield "approval-removed", "it asks the user under another condition"


def _count_unapproved(approvals: Approvals) -> int:
    return sum(() not in asks for asks in approvals.writes.values())

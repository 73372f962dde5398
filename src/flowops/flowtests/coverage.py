"""Trigger and step coverage of flow tests."""

from collections.abc import Iterable
from typing import NamedTuple

from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.flowtests.paths import find_step


class CoverageGap(NamedTuple):
    """The triggers and steps of one flow that no test ran."""

    flow: str
    triggers: list[str]
    steps: list[str]


class CoverageTracker:
    """Accumulates the triggers and steps that tests ran."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._triggers: set[TriggerKey] = set()
        self._steps: set[tuple[str, str]] = set()

    def add(self, key: TriggerKey, paths: Iterable[str]) -> None:
        self._triggers.add(key)
        for path in paths:
            resolved = find_step(self._bundle, key.flow, path)
            self._steps.add((resolved.flow, resolved.id))
            if resolved.callee:
                self._triggers.add(resolved.callee)

    def find_gaps(self, flow_ids: Iterable[str]) -> list[CoverageGap]:
        gaps = []
        for flow_id in sorted(flow_ids):
            flow = self._bundle.flows[flow_id].flow
            triggers = [each.name for each in flow.triggers if TriggerKey(flow_id, each.name) not in self._triggers]
            steps = [step_id for step_id in flow.steps if (flow_id, step_id) not in self._steps]
            if triggers or steps:
                gaps.append(CoverageGap(flow_id, triggers, steps))
        return gaps

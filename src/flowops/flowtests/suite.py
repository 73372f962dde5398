"""Selection and execution of a project's flow tests."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from flowops._utils.progress import track
from flowops.analysis.result import Analysis
from flowops.bundle.format import Bundle
from flowops.diagnostics import Finding
from flowops.flowtests.cases import FlowTestCase, get_tested_flow_id, read_cases
from flowops.flowtests.coverage import CoverageGap, CoverageTracker
from flowops.flowtests.runner import FlowTestResult, FlowTestRunner
from flowops.source.layout import is_selected
from flowops.source.tree import DiskTree


@dataclass
class SuiteResult:
    """The results and coverage gaps of a test run."""

    findings: list[Finding]  # errors that prevented tests from running
    results: list[tuple[FlowTestCase, FlowTestResult]] = field(default_factory=list)
    gaps: list[CoverageGap] = field(default_factory=list)

    @property
    def failed_count(self) -> int:
        return sum(bool(result.failures) for _, result in self.results)


def run_suite(analysis: Analysis, bundle: Bundle | None, root: Path, paths: Collection[Path] = ()) -> SuiteResult:
    """Run the tests under `paths`, relative to `root`. A flow's file selects all tests that call it."""
    if bundle is None:
        return SuiteResult(analysis.errors)

    flows = {flow_id for flow_id, flow in analysis.flows.items() if is_selected(flow.document.path, paths)}
    cases, findings = read_cases(DiskTree(root), bundle)
    cases = [case for case in cases if is_selected(case.document.path, paths) or case.key.flow in flows]
    findings = [each for each in findings if is_selected(each.file, paths) or get_tested_flow_id(each.file) in flows]
    runner, coverage = FlowTestRunner(bundle, root), CoverageTracker(bundle)

    async def run_all() -> list[tuple[FlowTestCase, FlowTestResult]]:
        return [(case, await runner.run(case.key, case.test)) for case in track(cases, "Running tests")]

    results = asyncio.run(run_all())
    for case, result in results:
        coverage.add(case.key, result.executed)
    return SuiteResult(findings, results, coverage.find_gaps(flows | {case.key.flow for case in cases}))

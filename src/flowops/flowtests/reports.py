"""Text, GitHub annotation and JUnit XML formats of flow test results."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from flowops.analysis.findings import Problem, locate
from flowops.diagnostics import Finding
from flowops.flowtests.cases import FlowTestCase
from flowops.flowtests.coverage import CoverageGap
from flowops.flowtests.expectations import DIFF_HEADING, CaseFailure
from flowops.flowtests.suite import SuiteResult
from flowops.lint import reports as lint_reports
from flowops.lint.reports import format_count, sanitize

MAX_GAPS = 50
_DIFF_COLORS = {"-": "red", "+": "green"}
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _locate_failure(case: FlowTestCase, failure: CaseFailure) -> Finding:
    path = ("tests", case.position, *failure.path)
    return locate(case.document, Problem("test", f"{case.test.name}: {failure.message}", path))


def _iter_failures(suite: SuiteResult) -> Iterator[tuple[Finding, str]]:
    yield from ((finding, "") for finding in suite.findings)
    for case, result in suite.results:
        yield from ((_locate_failure(case, failure), failure.detail) for failure in result.failures)


def _format_failure(finding: Finding, detail: str) -> str:
    is_diff = detail.startswith(DIFF_HEADING)
    margin = click.style(f"{' ' * max(len(str(finding.line)), 2)} =", fg="blue", bold=True)
    lines = [
        f"{margin} {click.style(sanitize(line), fg=_DIFF_COLORS.get(line[:1]) if is_diff else None)}"
        for line in (detail.split("\n") if detail else ())
    ]
    return "\n".join([lint_reports.as_text([finding], colour=True), *lines])


def _format_gap(gap: CoverageGap) -> str:
    parts = [f'trigger "{name}"' for name in gap.triggers] + [f"step `{step}`" for step in gap.steps]
    return sanitize(f"  - {gap.flow}: {', '.join(parts)}")


def format_text(suite: SuiteResult) -> str:
    """Format the results with ANSI colors, which `click.echo` strips if there is no terminal."""
    blocks = [_format_failure(*failure) for failure in _iter_failures(suite)]
    if suite.gaps:
        more = [f"  and {format_count(len(suite.gaps) - MAX_GAPS, 'more flow')}"] if len(suite.gaps) > MAX_GAPS else []
        blocks.append("\n".join(["No test reached:", *map(_format_gap, suite.gaps[:MAX_GAPS]), *more]))
    totals = f"{len(suite.results) - suite.failed_count:,} passed, {suite.failed_count:,} failed"
    if suite.findings:
        totals += f", {format_count(len(suite.findings), 'error')}"
    elif not suite.results:
        totals = "No tests. Write them in flows/NAME.test.yaml, or save a run with `flowops run TOOL --record`."
    return "\n\n".join([*blocks, totals])


def format_github(suite: SuiteResult, directory: str) -> str:
    """Format failures as annotations; `directory` is the project's path in its repository."""
    findings = [
        replace(finding, message=f"{finding.message}\n{detail}".rstrip()) for finding, detail in _iter_failures(suite)
    ]
    return lint_reports.as_github(lint_reports.prepend_directory(directory, findings))


def format_junit(suite: SuiteResult) -> bytes:
    by_file: defaultdict[str, list[Element]] = defaultdict(list)

    def add_testcase(file: str, name: str, seconds: float) -> Element:
        by_file[file].append(Element("testcase", name=name, classname=file, file=file, time=f"{seconds:.4f}"))
        return by_file[file][-1]

    for finding in suite.findings:
        element = add_testcase(finding.file, f"line {finding.line}", 0)
        SubElement(element, "error", message=finding.full_message).text = lint_reports.as_text([finding])
    for case, result in suite.results:
        element = add_testcase(case.document.path, case.test.name, result.seconds)
        if result.failures:
            text = "\n\n".join(_format_failure(_locate_failure(case, each), each.detail) for each in result.failures)
            SubElement(element, "failure", message=result.failures[0].message).text = click.unstyle(text)

    root = Element("testsuites", name="flowops")
    for file, elements in by_file.items():
        SubElement(root, "testsuite", name=file).extend(elements)
    for group in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            group.set(attribute, str(len(list(group.iter(tag)))))
    indent(root)
    text = _INVALID_XML_CHARACTERS.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()

"""Formats findings as text, JSON, GitHub annotations and SARIF."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

import click

from flowops import __version__
from flowops._utils.json import JsonObject
from flowops.analysis.findings import MAX_FINDINGS
from flowops.diagnostics import Finding
from flowops.lint.registry import RULES

_CONTROL = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"
_COLOURS = {"error": "red", "warning": "yellow"}
_CONTEXT_SIZE = 80


def sanitize(text: str) -> str:
    """Remove control characters and CI command markers from text that a flow's author wrote."""
    return re.sub(_CONTROL, " ", text).replace("##[", "# #[")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_summary(findings: Sequence[Finding]) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    is_truncated = errors and max(Counter(finding.file for finding in findings).values()) >= MAX_FINDINGS
    more = f" (a file with errors may have more than the {MAX_FINDINGS} that are shown)" if is_truncated else ""
    return f"{format_count(errors, 'error')}, {format_count(len(findings) - errors, 'warning')}{more}"


def prepend_directory(directory: str, findings: Sequence[Finding]) -> list[Finding]:
    """Prefix each finding's file path with `directory`."""
    return [replace(each, file=f"{directory}/{each.file}") for each in findings] if directory else list(findings)


def as_text(findings: Sequence[Finding], *, colour: bool = False) -> str:
    text = "\n\n".join(map(_format_finding, findings))
    return text if colour else click.unstyle(text)


def _measure_width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _format_finding(finding: Finding) -> str:
    def format_severity(text: str) -> str:
        return click.style(text, fg=_COLOURS[finding.severity], bold=True)

    def format_margin(text: str) -> str:
        return click.style(text, fg="blue", bold=True)

    gutter = " " * max(len(str(finding.line)), 2)
    lines = [
        f"{format_severity(f'{finding.severity}[{finding.rule}]')}: {sanitize(finding.message)}",
        f"{gutter}{format_margin('-->')} {sanitize(finding.file)}:{finding.line}:{finding.column}",
    ]
    hint = f"did you mean `{sanitize(finding.suggestion)}`?" if finding.suggestion else ""
    start = finding.column - 1
    if finding.excerpt.strip() and start <= len(finding.excerpt):
        excerpt = sanitize(finding.excerpt)
        end = min(finding.end_column - 1 if finding.end_line == finding.line else len(excerpt), start + _CONTEXT_SIZE)
        before = f"...{excerpt[start - _CONTEXT_SIZE : start]}" if start > _CONTEXT_SIZE + 3 else excerpt[:start]
        carets = " " * _measure_width(before) + "^" * max(_measure_width(excerpt[start:end]), 1)
        lines += [
            format_margin(f"{gutter} |"),
            f"{format_margin(f'{finding.line:>2} |')} {before}{excerpt[start : end + _CONTEXT_SIZE]}",
            f"{format_margin(f'{gutter} |')} {format_severity(f'{carets} {hint}'.rstrip())}",
        ]
    elif hint:
        lines.append(f"{gutter} {format_margin('=')} {hint}")
    if finding.note:
        lines.append(f"{gutter} {format_margin('=')} {sanitize(finding.note)}")
    return "\n".join(lines)


def serialize_finding(finding: Finding) -> JsonObject:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "file": finding.file,
        "line": finding.line,
        "column": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
        "message": finding.full_message,
    }


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps([serialize_finding(finding) for finding in findings], indent=2, ensure_ascii=False)


def _escape_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def as_github(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings:
        file = _escape_data(finding.file).replace(":", "%3A").replace(",", "%2C")
        # GitHub takes columns only within one line.
        end = f"endColumn={finding.end_column}" if finding.end_line == finding.line else f"endLine={finding.end_line}"
        location = f"file={file},line={finding.line},col={finding.column},{end}"
        lines.append(f"::{finding.severity} {location},title={finding.rule}::{_escape_data(finding.full_message)}")
    return "\n".join(lines)


def as_sarif(findings: Sequence[Finding]) -> str:
    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.explanation.strip(), "markdown": rule.page},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in RULES.values()
    ]
    run = {
        "tool": {"driver": {"name": "flowops", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_build_sarif_result(finding) for finding in findings],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2, ensure_ascii=False)


def _build_sarif_result(finding: Finding) -> JsonObject:
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": finding.full_message},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(finding.file)}, "region": region}}],
    }

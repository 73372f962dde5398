"""Locating diagnostics: a `Problem` has a key path, and becomes a `Finding` with a position in a file."""

from typing import NamedTuple

from flowops.diagnostics import Finding, KeyPath, RuleId, Span
from flowops.source.yaml.document import SourceDocument

MAX_FINDINGS = 200  # per file with errors
_MAX_EXCERPT_LENGTH = 2000


class Problem(NamedTuple):
    """A diagnostic at a key path, before it is located in the file."""

    rule: RuleId
    message: str
    path: KeyPath = ()
    on_key: bool = False
    within: Span | None = None  # a range within the string at `path`
    warning: bool = False
    suggestion: str | None = None  # a replacement for the reported span
    note: str | None = None
    template_file: SourceDocument | None = None  # the included file that `within` refers to


def locate(document: SourceDocument, problem: Problem) -> Finding:
    """Convert the problem's key path to a position in `document`."""
    if problem.template_file is not None:
        return make_finding(problem.template_file, problem.within or Span(0, 0), problem)
    span = document.get_span(problem.path, on_key=problem.on_key, within=problem.within)
    # A block scalar cannot contain a comment, so an ignore comment on its key's line also applies.
    return make_finding(document, span, problem, document.get_span(problem.path, on_key=True).start)


def make_finding(document: SourceDocument, span: Span, problem: Problem, key_offset: int | None = None) -> Finding:
    suppressed = problem.warning and any(
        _is_ignored(document, offset, problem.rule) for offset in (span.start, key_offset) if offset is not None
    )
    return Finding(
        problem.rule,
        "warning" if problem.warning else "error",
        document.path,
        *document.get_position(span.start),
        *document.get_position(max(span)),
        problem.message,
        problem.suggestion,
        problem.note,
        document.get_line(span.start, _MAX_EXCERPT_LENGTH),
        suppressed,
    )


def make_file_finding(path: str, rule: RuleId, message: str) -> Finding:
    return Finding(rule, "error", path, 1, 1, 1, 1, message)


def _is_ignored(document: SourceDocument, offset: int, rule: RuleId) -> bool:
    return rule in document.ignored_rules.get(document.get_position(offset)[0], ())

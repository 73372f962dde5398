"""Diagnostics of the type checker."""

from collections.abc import Iterable
from typing import NamedTuple

from flowops._utils.suggestions import find_closest, format_choices
from flowops.diagnostics import RuleId, Severity
from flowops.expr import tree
from flowops.expr.types import Type, is_absent, may_be_absent, needs_guard, strip_absent


class TypeDiagnostic(NamedTuple):
    """An error or warning at a span of a template's source."""

    rule: RuleId
    severity: Severity
    message: str
    start: int
    end: int
    suggestion: str | None = None  # replaces source[start:end]
    note: str | None = None


class Reporter:
    """Collects the diagnostics of one template."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.suggestions_left = 0  # remaining "did you mean" suggestions; each compares with every choice
        self.problems: list[TypeDiagnostic] = []
        self.types: dict[tree.Expr, Type] = {}  # of the names and lookups seen so far

    def quote(self, node: tree.Expr) -> str:
        return node.quote(self.source)

    def report(self, rule: RuleId, message: str, node: tree.Expr, note: str | None = None) -> None:
        self.problems.append(TypeDiagnostic(rule, "error", message, node.start, node.end, None, note))

    def warn(self, rule: RuleId, message: str, node: tree.Expr, note: str | None = None) -> None:
        self.problems.append(TypeDiagnostic(rule, "warning", message, node.start, node.end, None, note))

    def report_unknown(
        self,
        message: str,
        node: tree.Expr,
        name: str,
        choices: Iterable[str],
        heading: str | None,
        severity: Severity = "error",
    ) -> None:
        """Report that `name`, which occurs within `node`, is not one of `choices`."""
        choices = list(choices)
        start = self.source.find(name, node.start, node.end) if name else -1
        suggestion = find_closest(name, choices) if start >= 0 and self.suggestions_left > 0 else None
        self.suggestions_left -= 1
        if suggestion and not suggestion.isidentifier() and self.source[node.start] not in "'\"":
            suggestion = None  # it could not be written after a dot
        span = (start, start + len(name)) if start >= 0 else (node.start, node.end)
        note = f"{heading}: {format_choices(choices)}" if heading else None
        self.problems.append(TypeDiagnostic("unknown-reference", severity, message, *span, suggestion, note))

    def require_present(self, node: tree.Expr, t: Type, *, dead: bool) -> Type:
        """Report if `t` may be absent, and return it without absence."""
        if not may_be_absent(t):
            return t
        if not dead and needs_guard(t):
            while isinstance(node, tree.Lookup) and self._is_also_absent(node.target, t):
                node = node.target
            if is_absent(t):
                note = "it has no value for this trigger; guard it with `if`, `or`, `| default(...)`, `only` or `when`"
                self.report("unknown-reference", f"{self.quote(node)} is absent here", node, note)
            else:
                message, note = f"{self.quote(node)} may be absent", "guard it with `if`, `or` or `| default(...)`"
                self.warn("maybe-absent", message, node, note)
        return strip_absent(t)

    def _is_also_absent(self, node: tree.Expr, t: Type) -> bool:
        parent_type = self.types.get(node)
        return parent_type is not None and (is_absent(parent_type) if is_absent(t) else needs_guard(parent_type))

"""The types in which every layer reports a problem in a source file."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

type KeyPath = tuple[str | int, ...]
type Severity = Literal["error", "warning"]
type RuleId = Literal[
    "argument",
    "client-compat",
    "cycle",
    "duplicate-tool-name",
    "idempotency-key",
    "lock",
    "maybe-absent",
    "no-result",
    "no-trigger",
    "returns-and-views",
    "run-timeout",
    "schema",
    "scope",
    "secret-leak",
    "step-order",
    "template-syntax",
    "test",  # a failed flow test, which is not a lint rule
    "tool-name",
    "type-mismatch",
    "unavailable-file",
    "unknown-reference",
    "unsafe-command",
    "unsafe-url",
    "unused-parameter",
    "unused-step",
    "yaml",
]


class Span(NamedTuple):
    """A half-open range of character offsets."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Finding:
    """A located diagnostic. Lines and columns count characters from 1, and the end is exclusive."""

    rule: RuleId
    severity: Severity
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    suggestion: str | None = None
    note: str | None = None
    excerpt: str = ""
    suppressed: bool = False

    @property
    def full_message(self) -> str:
        """The message, suggestion and note on one line."""
        hint = f"; did you mean `{self.suggestion}`?" if self.suggestion else ""
        return f"{self.message}{hint}{f' ({self.note})' if self.note else ''}"

"""The definition of a lint rule."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from flowops.analysis.checked_flow import ProjectFacts
from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.diagnostics import RuleId, Severity
from flowops.source.yaml.document import SourceDocument


class Rule(NamedTuple):
    """A lint rule: its documentation, and its checks of one flow and of the whole project."""

    id: RuleId
    severity: Severity
    summary: str
    explanation: str  # Markdown
    example: str = ""  # a flow that has only this finding
    # Runs after type checking. Most rules have none, and are reported during loading or type checking.
    check: Callable[[FlowFacts], Iterable[Problem]] = lambda _: ()
    # Runs after every flow has been checked. Each problem comes with the file that it is in.
    check_project: Callable[[ProjectFacts], Iterable[tuple[SourceDocument, Problem]]] = lambda _: ()
    # If false, a flow with this error still gets a plan, so that `diff` can compare a base that predates the rule.
    prevents_compilation: bool = True

    def apply_severity(self, problem: Problem) -> Problem:
        """Make every problem of a warning rule a warning."""
        return problem._replace(warning=True) if self.severity == "warning" else problem

    @property
    def page(self) -> str:
        example = f"\n\nThis flow has the finding:\n\n```yaml\n{self.example.strip()}\n```" if self.example else ""
        return f"## {self.id}\n\n{self.severity.capitalize()}. {self.summary}\n\n{self.explanation.strip()}{example}\n"


type Rules = Mapping[str, Rule]  # by id, in the order in which they run

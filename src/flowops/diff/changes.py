"""The `Change` record and the level of each diff rule."""

from typing import Literal, NamedTuple

from flowops.steps.registry import RESOURCE_TYPES

type Level = Literal["breaking", "review", "safe"]
type RuleMessage = tuple[str, str]  # (rule id, message)

RULES: dict[Level, str] = {
    "breaking": """
        tool-removed tool-deactivated tool-renamed tool-reassigned alias-removed
        parameter-required parameter-removed parameter-narrowed output-removed output-retyped
        scope-added auth-tightened auth-weakened
    """,
    "review": """
        tool-added now-writes approval-removed scope-removed scope-bypassed
        sensitive-parameter-changed sensitive-alias-added
        host-added secret-added env-added command-added upstream-tool-added action-added
        description-changed default-changed annotations-changed logic-changed script-changed views-changed
        connection-changed var-changed pin-changed auth-changed instructions-changed settings-changed base-invalid
    """,
    "safe": "text-tool-added alias-added parameter-added parameter-widened output-added unused-changed",
}
LEVEL_BY_RULE = {rule: level for level, rules in RULES.items() for rule in rules.split()}
# The rule of a resource type needs no entry in RULES, except to rank it within its level.
LEVEL_BY_RULE |= {each.added_rule[0]: "review" for each in RESOURCE_TYPES.values() if each.added_rule}
_RANK_BY_RULE = {rule: rank for rank, rule in enumerate(LEVEL_BY_RULE)}


class Change(NamedTuple):
    """One entry of a diff report."""

    tool: str | None  # None for a server-wide change
    rule: str
    message: str

    @property
    def level(self) -> Level:
        return LEVEL_BY_RULE[self.rule]

    @property
    def sort_key(self) -> tuple[int, str, int]:
        return list(RULES).index(self.level), self.tool or "", _RANK_BY_RULE[self.rule]

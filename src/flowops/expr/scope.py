"""The names that a template may use, narrowed by the enclosing guards."""

import re
from collections.abc import Mapping, Sequence

from flowops.expr.builtins import GLOBAL_NAMES
from flowops.expr.exclusions import Exclusion, Premise, find_exclusions
from flowops.expr.syntax import Template
from flowops.expr.tree import Path
from flowops.expr.types import ABSENT, Type, make_union
lazy from flowops.expr.inference import TypeInferrer  # it imports this module

MAX_EXCLUSIONS = 8  # the latest are kept, since every condition is checked against each
_NAME = re.compile(r"(?<![\w.])\w+")  # not a key, as in `input.item`


class TypeScope:
    """An immutable type environment. In unreachable (`dead`) code, only unknown names are reported."""

    def __init__(
        self,
        names: Mapping[str, Type],
        triggers: Sequence[str] = (),
        present_unless: Mapping[Path, Path] | None = None,
        present_when: Mapping[str | Path, Sequence[Path]] | None = None,
    ) -> None:
        self.names = names
        self.triggers = triggers
        self.present_unless = present_unless or {}  # an array of at most one error -> what is present if it is empty
        # The paths that are present if a condition is true (key: its source), false (`!` and its source), or a step was
        # skipped (its path). May still be populated by its creator.
        self.present_when = {} if present_when is None else present_when
        self.dead = False
        self.facts: Mapping[Path, Type] = {}  # narrower types than `names` gives
        self.present: frozenset[Path | str] = frozenset()  # paths, and the text of `a or b`, that are not absent
        self.exclusions: tuple[Exclusion, ...] = ()  # if any, `present` also holds the keys of true premises

    def _copy(self, **changes: object) -> TypeScope:
        scope = object.__new__(TypeScope)
        scope.__dict__ = self.__dict__ | changes
        return scope

    def with_names(self, /, **types: Type) -> TypeScope:
        scope = self._copy(names={**self.names, **types})
        if "errors" in types or "steps" in types:
            scope.present_unless = {}
        if not GLOBAL_NAMES.isdisjoint(types):
            scope.present_when = {}
        if self.facts or self.present or self.exclusions:
            # Rebinding a name, such as a step's `item`, invalidates its narrowing.
            scope.facts = {path: t for path, t in self.facts.items() if path[0] not in types}
            scope.present = frozenset(each for each in self.present if not _uses_names(each, types))
            scope.exclusions = tuple(
                group for group in self.exclusions if not any(_uses_names(premise.text, types) for premise in group)
            )
        return scope

    def with_present(self, *paths: Path) -> TypeScope:
        """Return a scope in which `paths` and their prefixes are present."""
        return self._copy(present=self.present.union(path[: n + 1] for path in paths for n in range(len(path))))

    def with_true(self, expression: str) -> TypeScope:
        return self._copy(present=self.present | {expression})

    def with_exclusions(self, exclusions: Sequence[Exclusion]) -> TypeScope:
        return self._copy(exclusions=tuple(exclusions[-MAX_EXCLUSIONS:]))

    def with_fact(self, path: Path, t: Type) -> TypeScope:
        return self._copy(facts={**self.facts, path: t})

    def as_unreachable(self) -> TypeScope:
        return self._copy(dead=True)

    def assume(self, condition: Template, *, holds: bool = True) -> TypeScope:
        """Return the scope of code that runs only if `condition` evaluates to `holds`."""
        if condition.expression is None:
            return self
        outcome = TypeInferrer(condition.source).infer_condition(condition.expression, self)
        scope = outcome.if_true if holds else outcome.if_false
        found = find_exclusions(Premise(condition.source, condition.expression, holds))
        return scope.with_exclusions([*scope.exclusions, *found]) if found else scope

    def merge(self, other: TypeScope) -> TypeScope:
        """Return the scope after either of two branches has run."""
        if self is other or self.dead != other.dead:
            # A name that is set only in dead code is still a known name.
            live, dead = (other, self) if self.dead else (self, other)
            unset = {name: ABSENT for name in dead.names if name not in live.names}
            return live.with_names(**unset) if unset else live
        scope = self._copy()
        if self.names is not other.names:
            scope.names = names = {}
            for name in {**self.names, **other.names}:
                left, right = self.names.get(name, ABSENT), other.names.get(name, ABSENT)
                names[name] = left if left is right else make_union(left, right)
        scope.facts = {path: make_union(t, other.facts[path]) for path, t in self.facts.items() if path in other.facts}
        scope.present = self.present & other.present
        scope.exclusions = self.exclusions if self.exclusions == other.exclusions else ()
        return scope


def _uses_names(known: Path | str, names: Mapping[str, Type]) -> bool:
    return any(name in names for name in _NAME.findall(known)) if isinstance(known, str) else known[0] in names

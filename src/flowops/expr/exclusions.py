"""What a compound guard excludes: if `not a and not b` is false, `b` is present wherever `a` is not."""

from collections.abc import Iterator
from typing import NamedTuple

from flowops.expr import tree

_NEGATIONS = {"!=": "==", "not in": "in", "undefined": "defined"}


class Premise(NamedTuple):
    """The premise that a condition is true, or that it is false."""

    source: str
    node: tree.Expr
    holds: bool

    @property
    def text(self) -> str:
        return self._get_source(self.node)

    @property
    def key(self) -> str:
        """A canonical key, equal for `a != b` being true and `a==b` being false."""
        if not isinstance(self.node, tree.CallExpr) or self.node.keywords:
            return f"{self.holds}: {self.text}"
        name = self.node.name.value
        arguments = [self._get_source(argument) for argument in self.node.args]
        return f"{self.holds != (name in _NEGATIONS)}: {self.node.kind} {_NEGATIONS.get(name, name)} {arguments}"

    def _get_source(self, node: tree.Expr) -> str:
        return repr(node.value) if isinstance(node, tree.Const) else self.source[node.start : node.end]

    def iter_conjuncts(self) -> Iterator[Premise]:
        """Yield the premises whose conjunction is equivalent to this one."""
        if isinstance(self.node, tree.Not):
            yield from Premise(self.source, self.node.operand, not self.holds).iter_conjuncts()
        elif isinstance(self.node, tree.LogicalExpr) and self.node.is_and == self.holds:
            yield from self._replace(node=self.node.left).iter_conjuncts()
            yield from self._replace(node=self.node.right).iter_conjuncts()
        else:
            yield self


type Exclusion = tuple[Premise, ...]  # premises that cannot all be true


def find_exclusions(premise: Premise) -> list[Exclusion]:
    """Return the groups of premises that cannot all be true, given `premise`."""
    compound = (part for part in premise.iter_conjuncts() if isinstance(part.node, tree.LogicalExpr))
    return [tuple(part._replace(holds=not part.holds).iter_conjuncts()) for part in compound]

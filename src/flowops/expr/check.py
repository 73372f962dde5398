"""Type-checks a template: a certain fault is an error, and a possible one is a warning."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Literal, NamedTuple

from flowops.expr import tree, types
from flowops.expr.diagnostics import TypeDiagnostic
from flowops.expr.inference import TypeInferrer
from flowops.expr.lookups import infer_key_type
from flowops.expr.scope import TypeScope
from flowops.expr.syntax import Template
from flowops.expr.types import ANY, BOOLEAN, INTEGER, STRING, ListType, Type

__all__ = ["MAX_SUGGESTIONS", "TemplateCheck", "TypeScope", "Use", "check_template"]

# How the result is used: rendered; as a typed value; as a typed value in an object; as a condition; iterated.
type Use = Literal["text", "value", "entry", "condition", "items"]

MAX_SUGGESTIONS = 200  # suggestions per file
_LOOP_FIELDS = {
    **dict.fromkeys(("index", "index0", "revindex", "revindex0", "length"), INTEGER),
    **dict.fromkeys(("first", "last"), BOOLEAN),
}


class TemplateCheck(NamedTuple):
    """The type, diagnostics and static truth value of a template."""

    type: Type
    problems: Sequence[TypeDiagnostic]
    truth: bool | None  # None unless known statically


def check_template(
    template: Template, scope: TypeScope, use: Use, max_suggestions: int = MAX_SUGGESTIONS
) -> TemplateCheck:
    if template.literal and use != "items":
        return TemplateCheck(types.make_literal(template.source), (), bool(template.source))
    checker = TemplateChecker(template.source)
    checker.suggestions_left = max_suggestions
    t, static_truth = checker.check_root(template, scope, use)
    problems = checker.problems
    return TemplateCheck(t, list(dict.fromkeys(problems)) if len(problems) > 1 else problems, static_truth)


class TemplateChecker(TypeInferrer):
    """Extends type inference from expressions to statements."""

    def check_root(self, template: Template, scope: TypeScope, use: Use) -> tuple[Type, bool | None]:
        node = template.expression
        if node is None or use == "text":
            self.check_body(template.body, scope)
            if use == "items":
                self.check_iterable(tree.Expr(0, len(self.source)), STRING, scope, ("array",))
            return STRING, None
        if use == "condition":
            t, if_true, if_false = self.infer_condition(node, scope)
            return t, types.infer_truth(t) if if_true.dead == if_false.dead else if_false.dead
        if use == "entry" and template.is_parameter:
            return self.infer(node, scope), None
        t = self.infer_present(node, scope)
        return (self.check_iterable(node, t, scope, ("array",)) if use == "items" else t), None

    def check_iterable(self, node: tree.Expr, t: Type, scope: TypeScope, kinds: tuple[str, ...]) -> Type:
        if any(member.kind in kinds or member.kind == "any" for member in types.get_members(t)):
            return t
        if not scope.dead:
            note = "`| items`, `| keys` or `| values` converts an object to an array" if t.kind == "object" else None
            self.report("type-mismatch", f"{self.quote(node)} is {types.describe_type(t)}, not an array", node, note)
        return ANY

    def check_body(self, body: tree.Body, scope: TypeScope) -> TypeScope:
        for node in body:
            if isinstance(node, tree.Expr):
                self.infer_present(node, scope)
            elif isinstance(node, tree.If):
                scope = self.check_if(node, scope)
            elif isinstance(node, tree.For):
                self.check_for(node, scope)
            elif isinstance(node, tree.Set):
                scope = self.bind(node.names, self.infer(node.value, scope), node.value, scope)
        return scope

    def check_if(self, node: tree.If, scope: TypeScope) -> TypeScope:
        rest, ends = scope, []
        for test, body in node.branches:
            _, if_true, rest = self.infer_condition(test, rest)
            ends.append(self.check_body(body, if_true))
        ends.append(self.check_body(node.otherwise, rest))
        return scope if all(end.names is scope.names for end in ends) else reduce(TypeScope.merge, ends)

    def check_for(self, node: tree.For, scope: TypeScope) -> None:
        t = self.check_iterable(node.items, self.infer_present(node.items, scope), scope, ("array", "object"))
        item = types.get_element_type(t)
        inner = self.bind(node.names, item, node.items, scope)
        if node.test:
            inner = self.infer_condition(node.test, inner).if_true
        neighbors = dict.fromkeys(("previtem", "nextitem"), types.make_optional(item))
        self.check_body(node.body, inner.with_names(loop=types.make_object(_LOOP_FIELDS | neighbors)))
        self.check_body(node.otherwise, scope)
        for assignment in _iter_assignments(node.body):
            for name in assignment.names:
                if name in scope.names and name not in node.names:
                    message = f"`{name}` gets its old value back after each iteration of the loop"
                    note = "to aggregate an array, use a filter, such as `sum`, `select` or `join`"
                    self.warn("template-syntax", message, assignment.value, note)

    def bind(self, names: tuple[str, ...], t: Type, source: tree.Expr, scope: TypeScope) -> TypeScope:
        if len(names) == 1:
            return scope.with_names(**{names[0]: t})
        t = self.require_present(source, t, dead=scope.dead)
        if not any(_may_unpack(member, len(names)) for member in types.get_members(t)):
            if not scope.dead:
                message = f"{self.quote(source)} does not give an array of {len(names)} items for `{', '.join(names)}`"
                self.report("type-mismatch", message, source, "`| items` gives the keys and values of an object")
            t = ANY
        items = {name: types.strip_absent(infer_key_type(t, index) or ANY) for index, name in enumerate(names)}
        return scope.with_names(**items)


def _iter_assignments(body: tree.Body) -> Iterator[tree.Set]:
    for node in body:
        if isinstance(node, tree.Set):
            yield node
        elif isinstance(node, tree.If):
            yield from _iter_assignments([*branch for _, branch in node.branches] + node.otherwise)


def _may_unpack(t: Type, count: int) -> bool:
    return t.kind == "any" or (isinstance(t, ListType) and (t.items is None or len(t.items) == count))

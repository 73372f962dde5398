"""Infers the type of an expression, and narrows the scope for each branch of a condition."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from flowops.expr import tree, types
from flowops.expr.builtins import GLOBAL_NAMES
from flowops.expr.calls import find_function, infer_call_type
from flowops.expr.diagnostics import Reporter, TypeDiagnostic
from flowops.expr.exclusions import Premise
from flowops.expr.lookups import infer_key_type, report_missing_key
from flowops.expr.scope import TypeScope
from flowops.expr.types import ANY, BOOLEAN, STRING, Type, UnionType
from flowops.expr.values import InvalidArgumentError

MAX_NARROWED = 6  # paths in one comparison or test
_DASHED = re.compile(r"\.(\w+-(\w+)(?:-\w+)*)")
_YAML_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_ONE_ERROR = types.make_tuple([ANY])
_UNKNOWN_TRIGGER = Type("boolean")  # a comparison of `trigger` with a typo: the intended branch is unknown


class Branches(NamedTuple):
    """A condition's type, and the scopes of its two branches."""

    type: Type
    if_true: TypeScope
    if_false: TypeScope


class TypeInferrer(Reporter):
    """Infers expression types and reports diagnostics."""

    def __init__(self, source: str, *, narrowing: bool = True) -> None:
        super().__init__(source)
        self.narrowing = narrowing
        self.dashed = range(0)  # the span of the latest key that was parsed as a subtraction

    def infer_present(self, node: tree.Expr, scope: TypeScope) -> Type:
        """Infer the type of an expression that must not be absent."""
        return self.require_present(node, self.infer(node, scope), dead=scope.dead)

    def infer(self, node: tree.Expr, scope: TypeScope) -> Type:
        if isinstance(node, (tree.Lookup, tree.NameExpr)):
            t = self.infer_lookup(node, scope) if isinstance(node, tree.Lookup) else self.infer_name(node, scope)
            if scope.facts:
                t = scope.facts.get(node.path, t)
            if scope.present and node.path in scope.present and not types.is_absent(t):
                t = types.strip_absent(t)
            self.types[node] = t
            return t
        match node:
            case tree.Const():
                return types.make_literal(node.value)
            case tree.CallExpr():
                return self.infer_call(node, scope)
            case tree.Not() | tree.LogicalExpr():
                return self.infer_condition(node, scope).type
            case tree.IfExpr():
                _, if_true, if_false = self.infer_condition(node.test, scope)
                options = [(self.infer(node.then, if_true), if_true), (self.infer(node.otherwise, if_false), if_false)]
                return types.make_union(*(t for t, branch in options if not branch.dead))
            case tree.ArrayExpr():
                return types.make_tuple([self.infer_present(item, scope) for item in node.items])
            case tree.ObjectExpr():
                return self.infer_object(node, scope)
        assert isinstance(node, tree.Capture)
        self.check_body(node.body, scope)
        return STRING

    def check_body(self, body: tree.Body, scope: TypeScope) -> TypeScope:
        """Check statements and return the scope that follows them. Only `TemplateChecker` implements this."""
        return scope

    def infer_name(self, node: tree.NameExpr, scope: TypeScope) -> Type:
        t = scope.names.get(node.name)
        if t is not None:
            return t
        if node.start in self.dashed:
            return ANY
        for root in ("input", "steps", "vars"):
            if node.name in types.get_fields(scope.names.get(root, ANY)):
                self.report_unknown(f"unknown name `{node.name}`", node, node.name, [], None)
                self.problems[-1] = self.problems[-1]._replace(suggestion=f"{root}.{node.name}")
                return ANY
        self.report_unknown(f"unknown name `{node.name}`", node, node.name, scope.names, "the names here are")
        if suggestion := _YAML_BOOLEANS.get(node.name.lower()):
            self.problems[-1] = self.problems[-1]._replace(suggestion=suggestion, note=None)
        return ANY

    def infer_lookup(self, node: tree.Lookup, scope: TypeScope) -> Type:
        target = self.infer(node.target, scope)
        if node.path:
            key: str | int | None = node.path[-1]
        else:
            computed = self.infer_present(node.key, scope).value
            key = computed if type(computed) in (str, int) and isinstance(node.key, tree.Const) else None
        t = infer_key_type(target, key)
        if self.report_dashed_key(node, target, scope, is_missing=t is None):
            return ANY
        if t is not None:
            return t
        # Below the first key, unreachable code may validly describe the values of another trigger.
        if not scope.dead or (len(node.path) == 2 and node.path[0] in GLOBAL_NAMES):
            report_missing_key(self, self.quote(node.target), target, key, node.key)
        return ANY

    def report_dashed_key(self, node: tree.Lookup, target: Type, scope: TypeScope, *, is_missing: bool) -> bool:
        """Report `a.b-c` if a key was intended and not a subtraction; return whether it was."""
        match = _DASHED.match(self.source, node.key.start - 1)
        if match is None:
            return False
        key, subtracted = match.groups()
        is_unknown = subtracted.isidentifier() and subtracted not in scope.names
        if not (key in types.get_fields(target) if is_missing else is_unknown and _may_have_key(target, key)):
            return False
        self.dashed = range(node.key.start, match.end())
        message = f"`{key}` is read as a subtraction: a key with `-` goes in brackets"
        suggestion = f"{self.source[node.start : match.start()]}['{key}']"
        self.problems.append(TypeDiagnostic("unknown-reference", "error", message, node.start, match.end(), suggestion))
        return True

    def infer_object(self, node: tree.ObjectExpr, scope: TypeScope) -> Type:
        fields, rest = {}, None
        typed: list[str] = []
        for key, value in node.pairs:
            name, t = self.infer_present(key, scope), self.infer_present(value, scope)
            if type(name.value) in (str, int):
                fields[str(name.value)] = t
                typed.append(str(name.value))
                continue
            fields |= dict.fromkeys(typed, ANY)  # a computed key may overwrite an earlier one
            typed.clear()
            rest = ANY
            if not scope.dead and types.get_kinds(name).isdisjoint(("string", "integer", "number", "any")):
                self.report("type-mismatch", f"a key must be a string, not {types.describe_type(name)}", key)
        return types.make_object(fields, rest=rest)

    def infer_call(self, node: tree.CallExpr, scope: TypeScope) -> Type:
        function = find_function(self, node.kind, node.name.value, node.name)
        try:
            args = function.bind_call(node) if function else None
        except InvalidArgumentError as error:
            self.report("template-syntax", error.message, node.name)
            args = None
        if function is None or args is None:
            for arg in (*node.args, *node.keywords.values()):
                self.infer(arg, scope)
            return ANY
        types = [
            self.infer(arg, scope) if parameter.role == "maybe" else self.infer_present(arg, scope)
            for parameter, arg in zip(function.parameters, args, strict=True)
        ]
        if function.name == "-" and args[0].end in self.dashed:
            return ANY
        is_comparison = function.name in ("==", "!=", "in", "not in", "eq", "ne")
        if scope.triggers and is_comparison and self.report_unknown_trigger(function.name, args, scope):
            return _UNKNOWN_TRIGGER
        return ANY if scope.dead else infer_call_type(self, function, node, args, types)

    def report_unknown_trigger(self, operator: str, args: list[tree.Expr], scope: TypeScope) -> bool:
        before = len(self.problems)
        for subject, other in [args] if operator.endswith("in") else [args, args[::-1]]:
            if isinstance(subject, tree.NameExpr) and subject.name == "trigger" and not subject.local:
                for name in other.items if isinstance(other, tree.ArrayExpr) else [other]:
                    text = name.value if isinstance(name, tree.Const) else None
                    if isinstance(text, str) and text not in scope.triggers:
                        message = f"this flow has no trigger `{text}`"
                        self.report_unknown(message, name, text, scope.triggers, "its triggers are")
        return len(self.problems) > before

    def infer_condition(self, node: tree.Expr, scope: TypeScope) -> Branches:
        outcome = self.infer_branches(node, scope)
        text, step = self.source[node.start : node.end], tree.get_path(node)[:2]
        if proven := [*scope.present_when.get(text, ()), *_iter_tested_keys(node)]:
            outcome = outcome._replace(if_true=outcome.if_true.with_present(*proven))
        skipped = scope.present_when.get(step, ()) if types.is_absent(outcome.if_false.facts.get(step, ANY)) else ()
        if proven := [*scope.present_when.get(f"!{text}", ()), *skipped]:
            outcome = outcome._replace(if_false=outcome.if_false.with_present(*proven))
        if scope.exclusions and self.narrowing and not isinstance(node, tree.Not):
            if_true = _apply_exclusions(outcome.if_true, Premise(self.source, node, True))
            if_false = _apply_exclusions(outcome.if_false, Premise(self.source, node, False))
            return Branches(outcome.type, if_true, if_false)
        return outcome

    def infer_branches(self, node: tree.Expr, scope: TypeScope) -> Branches:
        if isinstance(node, tree.Not):
            t, if_true, if_false = self.infer_condition(node.operand, scope)
            truth = types.infer_truth(t)
            return Branches(BOOLEAN if truth is None else types.make_literal(not truth), if_false, if_true)
        if isinstance(node, tree.LogicalExpr):
            return self.infer_logical(node, scope)
        t = self.infer(node, scope)
        if t is _UNKNOWN_TRIGGER:
            return Branches(BOOLEAN, scope.as_unreachable(), scope.as_unreachable())
        if (truth := types.infer_truth(t)) is not None:
            return Branches(t, scope, scope.as_unreachable()) if truth else Branches(t, scope.as_unreachable(), scope)
        if not self.narrowing or scope.dead:
            return Branches(t, scope, scope)
        return Branches(t, *self.narrow(node, scope))

    def infer_logical(self, node: tree.LogicalExpr, scope: TypeScope) -> Branches:
        left = self.infer_condition(node.left, scope)
        continues, stops = (left.if_true, left.if_false) if node.is_and else (left.if_false, left.if_true)
        right = self.infer_condition(node.right, continues)
        if continues.dead or (not node.is_and and types.is_absent(right.type)):
            t = left.type  # in `a or b`, an absent `b` belongs to another trigger
        else:
            members = () if stops.dead else types.get_members(left.type)
            kept = [each for each in members if types.infer_truth(each) is not node.is_and]
            narrowed = (types.make_literal(not node.is_and) if each.kind == "boolean" else each for each in kept)
            t = types.make_union(*narrowed, right.type)
        if node.is_and:
            return Branches(t, right.if_true, stops.merge(right.if_false))
        text = self.source[node.start : node.end]
        t = types.strip_absent(t) if text in scope.present else t
        return Branches(t, stops.merge(right.if_true).with_true(text), right.if_false)

    def narrow(self, node: tree.Expr, scope: TypeScope) -> tuple[TypeScope, TypeScope]:
        """Test the condition on each union member of its paths, keeping those that allow each branch."""
        scopes = {True: scope, False: scope}
        trial = TypeInferrer(self.source, narrowing=False)

        def allows(outcome: bool, path: tree.Path, t: Type) -> bool:
            return types.infer_truth(trial.infer(node, scopes[outcome].with_fact(path, t))) in (outcome, None)

        paths = (
            p for p in _iter_paths(node) if isinstance(self.types.get(p), UnionType) or p.path in scope.present_unless
        )
        for part in islice(paths, MAX_NARROWED):
            for outcome, known in scopes.items():
                options = types.get_members(trial.infer(part, known))
                kept = [t for t in options if allows(outcome, part.path, t)]
                if not kept:
                    scopes[outcome] = known.as_unreachable()
                elif len(kept) < len(options):
                    scopes[outcome] = known.with_fact(part.path, types.make_union(*kept))
                elif part.path in scope.present_unless and not allows(outcome, part.path, _ONE_ERROR):
                    scopes[outcome] = known.with_present(scope.present_unless[part.path])
        return scopes[True], scopes[False]


def _apply_exclusions(scope: TypeScope, established: Premise) -> TypeScope:
    """Narrow `scope`: if all but one premise of an exclusion are true, the last is false."""
    known = scope.with_true(established.key).with_exclusions(())
    for exclusion in () if scope.dead else scope.exclusions:
        undecided = [premise for premise in exclusion if not _is_certain(premise, known)]
        if len(undecided) == 1:
            source, node, holds = undecided[0]
            outcome = TypeInferrer(source).infer_condition(node, known)
            opposite = outcome.if_false if holds else outcome.if_true
            known = known if opposite.dead else opposite
    return known.with_exclusions(scope.exclusions)


def _is_certain(premise: Premise, scope: TypeScope) -> bool:
    if premise.key in scope.present:
        return True
    return types.infer_truth(TypeInferrer(premise.source, narrowing=False).infer(premise.node, scope)) is premise.holds


def _may_have_key(t: Type, key: str) -> bool:
    """Return whether `key` may exist. If its part before `-` does, the name after it is the mistake."""
    fields = types.get_fields(t)
    return key in fields or (infer_key_type(t, key) is not None and key.partition("-")[0] not in fields)


def _iter_tested_keys(node: tree.Expr) -> Iterator[tree.Path]:
    """Yield the path that `'key' in object` proves present."""
    if isinstance(node, tree.CallExpr) and node.name.value == "in" and len(node.args) == 2:
        key, container = node.args
        if isinstance(key, tree.Const) and isinstance(key.value, str) and (path := tree.get_path(container)):
            yield (*path, key.value)


def _iter_paths(node: tree.Expr) -> Iterator[tree.NameExpr | tree.Lookup]:
    """Yield the names and constant lookups in a condition, outermost value first."""
    if isinstance(node, tree.Lookup):
        yield from _iter_paths(node.target)
    elif isinstance(node, tree.CallExpr):
        for arg in node.args:
            yield from _iter_paths(arg)
    elif isinstance(node, tree.LogicalExpr):
        yield from _iter_paths(node.left)
        yield from _iter_paths(node.right)
    if isinstance(node, (tree.NameExpr, tree.Lookup)) and node.path:
        yield node

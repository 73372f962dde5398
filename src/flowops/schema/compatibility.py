"""Backward compatibility of JSON Schemas. A change that cannot be proved compatible is breaking."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from flowops._utils.json import Json, to_canonical
from flowops._utils.suggestions import format_choices
from flowops.schema.validation import TYPES
from flowops.schema.variants import TooComplexError, Variant, expand_variants, is_exclusive, normalize_schema

MAX_VISITS = 20_000
# Keywords that are not analyzed: the newer schema may drop one, but not add or change it.
_ANY_KIND = ("not", "if", "then", "else", "$dynamicRef")
_OPAQUE = {
    "string": ("pattern", "format"),
    "array": ("prefixItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
    "object": ("propertyNames", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties"),
}
_ANNOTATIONS = ("description", "title", "examples", "default")
_STRING_CONSTRAINTS = ("enum", "const", "pattern", "format", "minLength", "maxLength")
_NUMERIC = ("integer", "number")
_SIZE_SUFFIXES = {"string": "Length", "array": "Items", "object": "Properties"}


class Difference(NamedTuple):
    """`text` completes a sentence about the value at `path`, such as `filter.tags[]`. The root's path is empty."""

    kind: Literal["listed", "required", "values"]
    path: str
    text: str

    def to_message(self, noun: str) -> str:
        return f"{noun} `{self.path}` {self.text}" if self.path else f"the {noun} schema {self.text}"


def find_argument_breaks(old: Json, new: Json, *, converts: bool = True) -> list[Difference]:
    """Return why `new` may reject arguments that `old` accepted.

    With `converts`, "5" is coerced to 5 where no string is declared, as for a trigger's parameters.
    """
    return _Comparison(old, new, forward=True, results=False, converts=converts).run()


def find_argument_gains(old: Json, new: Json) -> list[Difference]:
    """Return what `new` accepts and `old` did not."""
    return _Comparison(new, old, forward=False, results=False).run()


def find_result_breaks(old: Json, new: Json) -> list[Difference]:
    """Return the missing keys and changed types that may break a consumer; new keys and bounds cannot."""
    if old is not None and new is None:
        return [Difference("listed", "", "was removed")]
    return _Comparison(new, old, forward=False, results=True).run()


def find_result_gains(old: Json, new: Json) -> list[Difference]:
    """Return what `new` guarantees and `old` did not."""
    if old is None and new is not None:
        return [Difference("listed", "", "was added")]
    return _Comparison(old, new, forward=True, results=True).run()


class _Comparison:
    """Finds where a `source` value may violate the `target` schema. If `forward`, `source` is the older."""

    def __init__(self, source: Json, target: Json, *, forward: bool, results: bool, converts: bool = False) -> None:
        self.source, self.target, self.forward, self.results = source, target, forward, results
        self.converts = converts
        self.same_definitions = _serialize_definitions(source) == _serialize_definitions(target)
        self.compatible: dict[tuple[str, str], None] = {}  # pairs proved compatible, or assumed so while being compared
        self.visits = 0

    def run(self) -> list[Difference]:
        try:
            return list(dict.fromkeys(self.compare([self.source], [self.target], "")))
        except TooComplexError, RecursionError:
            return [Difference("values", "", "has changed, and is too complex to compare")]

    def describe_change(self, path: str, subject: str, source: object, target: object) -> Difference:
        old, new = (source, target) if self.forward else (target, source)
        return Difference("values", path, f"changed its {subject} from {old} to {new}")

    def describe_rejection(self, path: str, subject: str) -> Difference:
        return Difference("values", path, f"{'no longer' if self.forward else 'now also'} takes {subject}")

    def compare(self, source: list[Json], target: list[Json], path: str) -> list[Difference]:
        pair = to_canonical(source), to_canonical(target)
        if not target or pair in self.compatible:
            return []
        if pair[0] == pair[1] and (self.same_definitions or '"$ref"' not in pair[0]):
            return []
        self.visits += 1
        if self.visits > MAX_VISITS:
            raise TooComplexError
        self.compatible[pair] = None
        variants = expand_variants(source, self.source), expand_variants(target, self.target)
        found = list(self.compare_unions(*variants, path))
        if self.converts and not found and len(source) == len(target) == 1:
            found += self.check_coercion(source[0], target[0], path)
        while found and pair in self.compatible:  # discard what was proved under this assumption
            self.compatible.popitem()
        return found

    def check_coercion(self, source: Json, target: Json, path: str) -> Iterator[Difference]:
        """Report strings that were coerced to numbers or booleans and now stay invalid strings."""
        if not isinstance(target, dict) or "anyOf" in target or "oneOf" in target:  # each branch coerces separately
            return
        kinds = {variant.kind for variant in expand_variants([source], self.source)}
        strings = [variant for variant in expand_variants([target], self.target) if variant.kind == "string"]
        was_converted = "string" not in kinds and not kinds.isdisjoint(("integer", "number", "boolean"))
        if was_converted and any(variant.get_all(keyword) for variant in strings for keyword in _STRING_CONSTRAINTS):
            yield self.describe_rejection(path, 'a number or boolean sent as a string, such as "1"')

    def compare_unions(self, source: list[Variant], target: list[Variant], path: str) -> Iterator[Difference]:
        all_rejected = []
        for variant in source:
            compatible = [each for each in target if each.kind == variant.kind or (variant.kind, each.kind) == _NUMERIC]
            values = None if self.results else variant.values
            if values is not None:
                rejected = [value for value in values if not self.is_accepted(value, variant, target)]
                if compatible or not rejected:
                    all_rejected += rejected
                    continue
            if compatible:
                candidates = (list(self.compare_variants(variant, each, path)) for each in compatible)
                yield from min(candidates, key=_measure_distance)
            else:
                yield self.describe_change(path, "type", _format_type(source), _format_type(target))
        if all_rejected:
            yield self.describe_rejection(path, format_choices(dict.fromkeys(map(to_canonical, all_rejected))))

    def is_accepted(self, value: Json, source: Variant, target: list[Variant]) -> bool:
        return any(each.accepts(value) and self.is_certain(source, each) for each in target)

    def has_constraint(self, source: Variant, keyword: str, value: Json) -> bool:
        """Return whether `source` has this exact constraint, ignoring order and annotations."""
        target, *existing = (
            to_canonical(normalize_schema({keyword: each}, without=_ANNOTATIONS))
            for each in (value, *source.get_all(keyword))
        )
        return target in existing and (self.same_definitions or '"$ref"' not in target)

    def is_certain(self, source: Variant, target: Variant) -> bool:
        """Return whether matching one `oneOf` branch suffices; a value that matches two is rejected."""
        return all(
            self.has_constraint(source, "oneOf", branches) or is_exclusive(branches, self.target)
            for branches in target.get_all("oneOf", list)
        )

    def compare_variants(self, source: Variant, target: Variant, path: str) -> Iterator[Difference]:
        if source.kind == "object":
            yield from (self.compare_results if self.results else self.compare_arguments)(source, target, path)
        elif source.kind == "array":
            is_tuple = source.get_all("prefixItems") and not target.get_all("prefixItems")
            yield from self.compare([] if is_tuple else source.get_all("items"), target.get_all("items"), f"{path}[]")
        if not self.results:
            yield from self.compare_constraints(source, target, path)

    def compare_constraints(self, source: Variant, target: Variant, path: str) -> Iterator[Difference]:
        if target.choices is not None:
            choices = format_choices(map(to_canonical, target.choices))
            yield self.describe_rejection(path, f"values other than {choices}")
        if not self.is_certain(source, target):
            yield Difference("values", path, "has a changed `oneOf` whose variants may overlap")
        for keyword in (*_ANY_KIND, *_OPAQUE.get(source.kind, ())):
            for value in target.get_all(keyword):
                if not self.has_constraint(source, keyword, value):
                    previous = next(map(to_canonical, source.get_all(keyword)), "none")
                    yield self.describe_change(path, keyword, previous, to_canonical(value))
        if source.kind in _SIZE_SUFFIXES:
            for prefix, sign, tightest in (("min", -1, 0), ("max", 1, math.inf)):
                keyword = prefix + _SIZE_SUFFIXES[source.kind]
                a, b = (min((sign * n for n in f.get_all(keyword, int)), default=tightest) for f in (source, target))
                if a > b:
                    yield self.describe_change(path, keyword, *("none" if n == math.inf else sign * n for n in (a, b)))
        if source.kind == "array" and any(target.get_all("uniqueItems")) and not any(source.get_all("uniqueItems")):
            yield self.describe_rejection(path, "repeated items")
        if source.kind in _NUMERIC:
            yield from self.compare_numbers(source, target, path)

    def compare_numbers(self, source: Variant, target: Variant, path: str) -> Iterator[Difference]:
        for sign, subject in ((-1, "minimum"), (1, "maximum")):
            if source.get_bound(sign) > target.get_bound(sign):
                yield self.describe_change(path, subject, _format_bound(source, sign), _format_bound(target, sign))
        steps = source.get_all("multipleOf", (int, float)) + ([1] if source.kind == "integer" else [])
        for step in target.get_all("multipleOf", (int, float)):
            if not any(own == step or (step and own % 1 == step % 1 == own % step == 0) for own in steps):
                yield self.describe_change(path, "multipleOf", steps[0] if steps else "none", step)

    def compare_arguments(self, source: Variant, target: Variant, path: str) -> Iterator[Difference]:
        for name in dict.fromkeys(source.keys + target.keys):
            key_path = f"{path}.{name}" if path else name
            if name in target.required and name not in source.required:
                forward_text = "is now required" if name in source.keys else "is new and required"
                backward_text = "is now optional" if name in source.keys else "was removed"
                yield Difference("required", key_path, forward_text if self.forward else backward_text)
            if name not in target.keys and target.is_closed:
                yield Difference("listed", key_path, "was removed" if self.forward else "was added")
            elif name in source.keys or not source.is_closed:
                yield from self.compare(source.get_children(name), target.get_children(name), key_path)
        patterns = [to_canonical(variant.get_all("patternProperties")) for variant in (source, target)]
        if patterns[0] != patterns[1]:
            yield self.describe_change(path, "patternProperties", *patterns)
        elif not source.is_closed and target.is_closed:
            yield self.describe_rejection(path, "keys that it does not list")
        elif not source.is_closed:
            yield from self.compare(source.get_children(None), target.get_children(None), f"{path}.*" if path else "*")

    def compare_results(self, source: Variant, target: Variant, path: str) -> Iterator[Difference]:
        for name in target.keys:
            key_path = f"{path}.{name}" if path else name
            if name not in source.keys:
                yield Difference("listed", key_path, "was added" if self.forward else "was removed")
                continue
            if name in target.required and name not in source.required:
                text = "is now always present" if self.forward else "may now be missing"
                yield Difference("required", key_path, text)
            yield from self.compare(source.get_children(name), target.get_children(name), key_path)
        others = [[each for each in side.get_children(None) if isinstance(each, dict)] for side in (source, target)]
        if not source.is_closed:
            yield from self.compare(others[0], others[1], f"{path}.*" if path else "*")


def _serialize_definitions(root: Json) -> str:
    groups = [root.get("$defs"), root.get("definitions")] if isinstance(root, dict) else []
    return to_canonical(normalize_schema([{"$defs": group} for group in groups], without=_ANNOTATIONS))


def _measure_distance(differences: list[Difference]) -> tuple[int, int]:
    """Rank a union's variants: the intended one has the same discriminator and the fewest differences."""
    return sum("takes" in each.text for each in differences), len(differences)


def _format_type(alternatives: list[Variant]) -> str:
    kinds = dict.fromkeys(variant.kind for variant in alternatives)
    return "any" if {"integer", *kinds} == set(TYPES) else " or ".join(kinds) or "nothing"


def _format_bound(variant: Variant, sign: int) -> str:
    limit, allowed = variant.get_bound(sign)
    return "none" if limit == math.inf else f"{sign * limit}{'' if allowed else ' (exclusive)'}"

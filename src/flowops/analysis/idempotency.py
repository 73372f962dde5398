"""Reports the idempotency keys that two writes of a trigger would share."""

import re
from collections.abc import Iterator, Mapping

from flowops._utils.json import Json, compute_digest, iter_strings
from flowops.analysis.facts import IdempotencyKey
from flowops.analysis.findings import Problem
from flowops.analysis.key_fields import USE_RUN_KEY, find_key_fields
from flowops.diagnostics import KeyPath
from flowops.expr.builtins import GLOBAL_NAMES, LOOP_NAMES, RUN_NAMES, SETTING_NAMES
from flowops.steps.flow_file import Flow, Step
from flowops.steps.kind import Effects
from flowops.steps.registry import RESOURCE_TYPES
from flowops.steps.template_references import has_runtime_values, iter_references

_UNIQUE_REFERENCES = frozenset([("run", "idempotency_key"), ("run", None)])
_EXPORTABLE_ROOTS = SETTING_NAMES | RUN_NAMES | {"index", "input"}
# Callers inherit their callees' keys, which must not multiply or grow with each level.
_MAX_EXPORTED_KEYS = 32
_MAX_TEMPLATE_LENGTH = 2000
_MAX_INLINE_DEPTH = 8


class IdempotencyCheck:
    """Collects the keys of one trigger, step by step."""

    def __init__(self, flow: Flow, exported_keys: list[IdempotencyKey]) -> None:
        self._steps = flow.steps
        self._exported_keys = exported_keys  # receives the keys whose value a caller's arguments determine
        self._keys: dict[tuple[str, frozenset[str]], IdempotencyKey] = {}

    def check_step(self, step_id: str, effects: Effects, callee_keys: list[IdempotencyKey]) -> Iterator[Problem]:
        step = self._steps[step_id]
        key_path = ("steps", step_id, step.kind.name)
        if call := step.kind.call(step.spec):
            keys = [bound for key in callee_keys if (bound := _bind_arguments(key, call.args, key_path))]
        else:
            keys = _find_own_keys(step, effects, key_path)
        subject = f"the idempotency key that `{call.flow}` sends" if call else "this idempotency key"
        for key in (self._resolve_key(key, step) for key in keys):
            is_unique = not _UNIQUE_REFERENCES.isdisjoint(iter_references(key.template))
            if is_unique or not _collect_roots(key.template) <= GLOBAL_NAMES | LOOP_NAMES:
                continue
            if reuse := _explain_reuse(key, step) or self._explain_collision(key, step):
                message, is_warning = f"{subject} {reuse[0]}", not (key.is_certain and reuse[1])
                yield Problem("idempotency-key", message, key.key_path, warning=is_warning, note=USE_RUN_KEY)

    def _resolve_key(self, key: IdempotencyKey, sender: Step) -> IdempotencyKey:
        """Add the sender's `when`, and inline each step that the key reads if it only renders a template."""
        if sender.when:
            condition = sender.when if sender.when.lstrip().startswith("{{") else f"{{{{ {sender.when} }}}}"
            key = key._replace(selector=key.selector + condition, conditions=(*key.conditions, condition))
        template = key.template
        for _ in range(_MAX_INLINE_DEPTH):
            values = {
                name: field.value
                for root, name in iter_references(template)
                if root == "steps" and name and (step := self._steps.get(name))
                if step.kind.name in ("value", "template") and not (step.when or step.for_each or step.repeat)
                for field in step.kind.list_fields(step.spec)
                # That step's `run.idempotency_key` differs from the write's own.
                if not field.is_file and _UNIQUE_REFERENCES.isdisjoint(iter_references(field.value))
            }
            if not values or len(template) > _MAX_TEMPLATE_LENGTH:
                break
            template = _substitute(template, "steps", values)
        return key._replace(template=template)

    def _explain_collision(self, key: IdempotencyKey, step: Step) -> tuple[str, bool] | None:
        """Record the key; if an earlier step sends it too, return the reason and whether that is certainly wrong."""
        roots, step_id = _collect_roots(key.template), key.key_path[1]
        scope = step_id if "result" in roots else step.for_each if "item" in roots else ""
        first = self._keys.setdefault((_normalize(f"{key.template}{scope}"), key.destination), key)
        if first is key and roots <= _EXPORTABLE_ROOTS and len(self._exported_keys) < _MAX_EXPORTED_KEYS:
            self._exported_keys.append(key)
        first_id, guard_roots = str(first.key_path[1]), _collect_roots(key.conditions[-1] if step.when else "")
        is_resend = "errors" in guard_roots or ("steps" in guard_roots and step.spec == self._steps[first_id].spec)
        if first_id == step_id or is_resend or _is_exclusive(first.conditions, key.conditions):
            return None
        both_run = not first.conditions or not key.conditions or first.conditions == key.conditions
        fields = {each.key_path[3] for each in (first, key) if each.key_path[3:]}  # as `headers` or `json`
        is_certain = both_run and first.is_certain and len(fields) <= 1
        return f"is also sent by step `{first_id}`, so the API would skip the second write", is_certain


def _find_own_keys(step: Step, effects: Effects, key_path: KeyPath) -> list[IdempotencyKey]:
    fields = list(step.kind.list_fields(step.spec))
    found = [each for field in fields for each in find_key_fields(field.value, field.path)]
    if not found:
        return []
    destination = {each.name for each in effects.resources if RESOURCE_TYPES[each.resource_type].is_destination}
    urls = [field.value for field in fields if field.path[:1] in (("url",), ("argv",))]
    hosts = [match[1] for url in urls if (match := re.match(r"\w+://([^/?]*)", url))]
    hosts = hosts or [url.partition("/")[0] for url in urls if url.startswith("{{")]
    if step.kind.command_line(step.spec):  # its resource is the program, which may reach any host
        destination.update(map(_normalize, hosts))
    selector = "".join(filter(has_runtime_values, hosts))
    # Beside a header, a key in the body is only data.
    found = [each for each in found if each.key_path[:1] == ("headers",)] or found
    return [
        IdempotencyKey(template, frozenset(destination), (*key_path, *path), is_certain, selector)
        for path, template, is_certain in found
    ]


def _bind_arguments(key: IdempotencyKey, arguments: Mapping[str, Json], key_path: KeyPath) -> IdempotencyKey | None:
    """Rewrite a callee's key in terms of the caller's variables; return None if its value is unknown."""
    names = (name or "" for root, name in iter_references(key.template) if root == "input")
    is_bound = all(arguments.get(name) is not None for name in names)
    if not is_bound or "input[" in key.template or len(key.template + key.selector) > _MAX_TEMPLATE_LENGTH:
        return None
    # The callee's loop variables are not the caller's.
    template, selector = (
        _substitute(re.sub(r"(?<![\w.])(?:index|item)\b(?=[^{]*\}\})", "none", source), "input", arguments)
        for source in (key.template, key.selector)
    )
    # The callee's conditions may hold for some arguments only.
    conditions = (f"{key_path[1]}:callee",) if key.conditions else ()
    return key._replace(template=template, key_path=key_path, selector=selector, conditions=conditions)


def _substitute(source: str, root: str, values: Mapping[str, Json]) -> str:
    """Replace each `root.NAME` so that the result reads the same variables, and equal results mean equal values."""
    operands: list[str] = []

    def replace_reference(match: re.Match[str]) -> str:
        if (value := values.get(match[1] or match[2])) is None:
            return match[0]
        if match[1] and isinstance(value, str | int):
            return str(value)
        operands.extend(text for _, text in iter_strings(value))
        return match[0].replace(f"{root}.{match[1] or match[2]}", f"'{compute_digest(value)[:16]}'")

    pattern = rf"\{{\{{\s*{root}\.(\w+)\s*\}}\}}|(?<![\w.]){root}\.(\w+)"
    return re.sub(pattern, replace_reference, source) + "".join(operands)


def _explain_reuse(key: IdempotencyKey, step: Step) -> tuple[str, bool] | None:
    """If the step sends one key many times, return the reason and whether that is certainly wrong."""
    roots, suffix = _collect_roots(key.template), "so the API would skip all writes but the first"
    if roots <= SETTING_NAMES | {"trigger", "index"}:
        return f"is the same in every run, {suffix}", roots.isdisjoint(SETTING_NAMES)
    if step.for_each is not None and roots.isdisjoint(("item", "index")):
        is_certain = _collect_roots(key.selector).isdisjoint(("item", "index"))
        return f"is the same for every item of `for_each`, {suffix}", is_certain
    if step.repeat and roots.isdisjoint(("result", "index")):
        request = [field.value for field in step.kind.list_fields(step.spec)]
        if not _collect_roots(request).isdisjoint(("result", "index")):  # an identical request polls for its outcome
            return f"is the same in every iteration of `repeat`, {suffix}", True
    return None


def _collect_roots(templates: Json) -> set[str]:
    return {root for root, _ in iter_references(templates)}


def _normalize(source: str) -> str:
    return "".join(source.split())


def _is_exclusive(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Return whether a condition on one side is the negation of one on the other."""
    pairs = ((_normalize(one).strip("{}"), _normalize(other).strip("{}")) for one in first for other in second)
    return any(one == f"not{other}" or other == f"not{one}" for one, other in pairs)

"""Assigns each trigger a tool name, without changing a name that it already has."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from flowops._utils.casing import to_snake_case
from flowops.bundle.lockfile import VALID_TOOL_NAME, TriggerKey
from flowops.diagnostics import KeyPath, RuleId
from flowops.model.trigger import Trigger

MAX_LENGTH = 64


class NameProblem(NamedTuple):
    """A problem with a trigger's tool name."""

    key: TriggerKey
    path: KeyPath  # relative to the trigger
    message: str
    rule: RuleId = "tool-name"


class NameAssignment(NamedTuple):
    """The tool name of each served trigger, and the problems found while assigning them."""

    names: dict[TriggerKey, str]
    problems: list[NameProblem]


def assign_names(
    triggers: Mapping[TriggerKey, Trigger],
    claims: Iterable[tuple[str, TriggerKey]],
    *,
    served: Mapping[str, TriggerKey] | None = None,
    incomplete_flows: Collection[str] = (),
) -> NameAssignment:
    """Name `triggers`, given in flow and file order, keeping the lock's `claims` and the server's `served` names."""
    assigner = _NameAssigner(triggers)
    recorded = list(claims)
    if served:
        names, keys = {name for name, _ in recorded}, {key for _, key in recorded}
        live = {name for name, key in recorded if key in triggers}
        recorded += [
            (n, key) for n, key in served.items() if n not in (live if key in triggers else names) and key not in keys
        ]
    assigner.assign_exact_names()
    assigner.restore_recorded_names(recorded, incomplete_flows)
    assigner.assign_derived_names()
    for name, key in (served or {}).items():
        owner = assigner.owners.get(name, key)
        if owner != key and key in triggers and owner in triggers:
            message = (
                f"`{name}` is being served for {key}, which still exists; restart the server to give it to another"
            )
            assigner.reject(owner, ("name",), message)
    return assigner.naming


class _NameAssigner:
    def __init__(self, triggers: Mapping[TriggerKey, Trigger]) -> None:
        self.naming = NameAssignment({}, [])
        self.owners: dict[str, TriggerKey] = {}
        self._triggers = triggers
        self._exact: dict[str, KeyPath] = {}
        self._rejected: set[TriggerKey] = set()

    def reject(self, key: TriggerKey, path: KeyPath, message: str) -> None:
        self._rejected.add(key)
        self.naming.problems.append(NameProblem(key, path, message))

    def _assign(self, key: TriggerKey, name: str) -> None:
        self.naming.names[key] = name
        self.owners[name] = key

    def _is_unnamed(self, key: TriggerKey) -> bool:
        return key not in self.naming.names and key not in self._rejected

    def assign_exact_names(self) -> None:
        for key, trigger in self._triggers.items():
            if trigger.tool is not None and self._claim_exact_name(key, trigger.tool, ("tool",)):
                self._assign(key, trigger.tool)
        for key, trigger in self._triggers.items():
            for index, alias in enumerate(trigger.aliases):
                self._claim_exact_name(key, alias, ("aliases", index))

    def _claim_exact_name(self, key: TriggerKey, name: str, path: KeyPath) -> bool:
        if not VALID_TOOL_NAME.fullmatch(name):
            rule = f"up to {MAX_LENGTH} letters, digits, `_`, `.` and `-`, starting with a letter or `_`"
            self.reject(key, path, f"`{name}` cannot be a tool name: use {rule}")
        elif name in self.owners:
            self.reject(key, path, f"`{name}` is already a name of {self.owners[name]}")
        else:
            self.owners[name] = key
            self._exact[name] = path
            return True
        return False

    def restore_recorded_names(self, recorded: list[tuple[str, TriggerKey]], incomplete_flows: Collection[str]) -> None:
        removed: dict[str, list[tuple[str, TriggerKey]]] = defaultdict(list)
        for name, key in recorded:
            if key in self._triggers:
                self._restore_name(key, name)
            elif key.flow in incomplete_flows:
                self.owners.setdefault(name, key)
            else:
                removed[key.trigger].append((name, key))
        added: dict[str, list[TriggerKey]] = defaultdict(list)
        for key in self._triggers if removed else ():
            if key.trigger in removed and self._is_unnamed(key):
                added[key.trigger].append(key)
        for trigger, keys in added.items():
            free = {name: old for name, old in removed[trigger] if name not in self.owners}
            if len(free) == len(keys) == 1:
                self._assign(keys[0], next(iter(free)))
            elif free:
                former = " or ".join(f"`{name}` (from `{old.flow}`)" for name, old in free.items())
                for key in keys:
                    self.reject(
                        key, ("name",), f"it is unclear whether this trigger was {former}; name it with `tool:`"
                    )

    def _restore_name(self, key: TriggerKey, name: str) -> None:
        owner = self.owners.get(name)
        if not self._is_unnamed(key) or owner == key:  # the old name is now its alias, so it needs a new one
            return
        if owner is None:
            self._assign(key, name)
        elif name in self._exact:
            self.reject(owner, self._exact[name], f"`{name}` is already the name of {key}")
            self._rejected.add(key)
        else:
            message = f"the two sides of the lock's merge conflict give `{name}` to this trigger and to {owner}"
            self.reject(key, ("name",), f"{message}; give one of them another name with `tool:`")

    def assign_derived_names(self) -> None:
        duplicates = []
        for key in filter(self._is_unnamed, self._triggers):
            name = to_snake_case(key.trigger)
            if reason := _explain_invalid_name(name):
                self.reject(key, ("name",), f'"{key.trigger}" gives {reason}; name the tool with `tool:`')
            elif name in self._exact:
                message = f"`{name}` is already an exact name or alias of {self.owners[name]}"
                self.reject(key, ("name",), f"{message}; name this tool with `tool:`")
            elif name in self.owners:
                duplicates.append((key, name))
            else:
                self._assign(key, name)
        next_suffix: dict[str, int] = defaultdict(lambda: 2)
        for key, name in duplicates:
            while (suffixed := f"{name}_{next_suffix[name]}") in self.owners:
                next_suffix[name] += 1
            if reason := _explain_invalid_name(suffixed):
                self.reject(
                    key, ("name",), f"`{name}` is taken, and a suffix gives {reason}; name the tool with `tool:`"
                )
                continue
            self._assign(key, suffixed)
            message = f"`{name}` is the name of {self.owners[name]}, so this tool is `{suffixed}`"
            self.naming.problems.append(NameProblem(key, ("name",), message, "duplicate-tool-name"))


def _explain_invalid_name(name: str) -> str | None:
    if not name:
        return "an empty tool name"
    if name[0].isdigit():
        return f"the tool name `{name}`, which starts with a digit"
    return f"a tool name of {len(name)} characters (maximum {MAX_LENGTH})" if len(name) > MAX_LENGTH else None

"""The global variables of expressions. The engine supplies their values."""

from typing import Literal, NamedTuple

from flowops.expr.types import STRING, Type, make_object


class GlobalVariable(NamedTuple):
    """A global variable's declaration."""

    # "settings": it is trusted in URLs, readable in connections and cannot be shadowed.
    # "flow": each called flow has its own. "run": callees share it, and only a flow that reads one gets a value.
    scope: Literal["settings", "flow", "run"]
    description: str
    type: Type | None = None  # None if the analysis infers it


_RUN = make_object({"id": STRING}, label="`run` (which has `idempotency_key` only inside a step's kind)")

GLOBALS = {
    "vars": GlobalVariable("settings", "The vars of the settings."),
    "secrets": GlobalVariable("settings", "The secrets that the settings declare."),
    "input": GlobalVariable("flow", "The trigger's arguments."),
    "steps": GlobalVariable("flow", "The value of each step, by id."),
    "errors": GlobalVariable("flow", "The failures of each step with `on_error: continue`, by id."),
    "trigger": GlobalVariable("flow", "The trigger's name."),
    "now": GlobalVariable("run", "The run's start time, as an ISO 8601 string in UTC.", STRING),
    "run": GlobalVariable("run", "The run's `id` and, inside a step's kind, its `idempotency_key`.", _RUN),
}

GLOBAL_NAMES = frozenset(GLOBALS)
SETTING_NAMES = frozenset(name for name, variable in GLOBALS.items() if variable.scope == "settings")
RUN_NAMES = frozenset(name for name, variable in GLOBALS.items() if variable.scope == "run")
FIXED_TYPES = {name: variable.type for name, variable in GLOBALS.items() if variable.type is not None}
LOOP_NAMES = frozenset(("item", "index", "result"))  # defined only in a step with `for_each` or `repeat`

"""Validation of a flow test's mock for a response with fixed keys."""

from flowops._utils.json import Json, JsonObject
from flowops._utils.suggestions import find_closest, format_choices
from flowops.expr.values import describe_value
from flowops.steps.kind import MockError


def merge_defaults(mock: Json, defaults: JsonObject) -> JsonObject:
    """Merge `mock` into `defaults`, which define the allowed keys and their types. A null default allows any."""
    if not isinstance(mock, dict):
        raise MockError(f"the mock is {describe_value(mock)}, not an object with any of: {format_choices(defaults)}")
    for key, value in mock.items():
        if key not in defaults:
            suggestion = find_closest(str(key), defaults)
            hint = f"did you mean `{suggestion}`?" if suggestion else f"it has: {format_choices(defaults)}"
            raise MockError(f"a response has no `{key}`; {hint}")
        if defaults[key] is not None and type(value) is not type(defaults[key]):
            raise MockError(f"`{key}` is {describe_value(value)}, not {describe_value(defaults[key])}")
    return {**defaults, **mock}

"""Comparison of a call's result and requests with its test's `expect`."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import unified_diff
from typing import NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.diagnostics import KeyPath
from flowops.engine.call_types import CallOutcome
from flowops.expr.values import to_text
from flowops.model.flow_test import Expectation
from flowops.source.yaml.writer import to_yaml
from flowops.steps.kinds.http.request import lower_keys

MAX_LINES = 60
DIFF_HEADING = "(- expected, + actual)"
_STRING_KEYS = ("query", "form", "headers", "argv", "env")


class CaseFailure(NamedTuple):
    """One unmet expectation."""

    path: KeyPath  # within the test
    message: str
    detail: str = ""


def extract_texts(result: JsonObject) -> list[str]:
    """Return a result's text blocks, without an error's JSON block, whose timings vary."""
    blocks = result["content"][:1] if result.get("isError") else result["content"]
    return [block["text"] for block in blocks if block["type"] == "text"]


def strip_warning(outcome: CallOutcome) -> JsonObject:
    """Return the result as the flow built it, without the engine's warning about unknown or partial writes."""
    if not outcome.warning or outcome.code:
        return outcome.result
    result = outcome.result | {"content": outcome.result["content"][:-1]}
    if output := result.get("structuredContent"):
        result["structuredContent"] = {key: value for key, value in output.items() if key != "flowops/warning"}
    return result


def check_expectations(
    expect: Expectation, outcome: CallOutcome, requests: Mapping[str, Sequence[JsonObject]]
) -> Iterator[CaseFailure]:
    if outcome.code == expect.error:
        yield from _check_result(expect, outcome)
    else:
        expected_outcome = f"fail with {expect.error}" if expect.error else "succeed"
        actual_outcome = f"failed with {outcome.code}" if outcome.code else "succeeded"
        details = truncate("\n".join(extract_texts(outcome.result)))
        path = ("expect", "error") if expect.error else ("name",)
        yield CaseFailure(path, f"the call should {expected_outcome}, but it {actual_outcome}", details)
    for step, expected in expect.calls.items():
        expected, actual = (list(map(_normalize_request, each)) for each in (expected, requests.get(step, ())))
        count = f"`{step}` sent {len(actual)} request{'s' * (len(actual) != 1)}, not {len(expected)}"
        message = count if len(actual) != len(expected) else f"`{step}` sent different requests"
        yield from _compare_values(("calls", step), message, expected, _filter_keys(expected, actual))


def _check_result(expect: Expectation, outcome: CallOutcome) -> Iterator[CaseFailure]:
    result = strip_warning(outcome)
    structured = result.get("structuredContent")
    actual = {
        "text": extract_texts(result),
        "content": _filter_keys(expect.content, result["content"]),
        "output": structured,
        "views": _filter_keys(expect.views, (structured or {}).get("views")),
    }
    for key, value in actual.items():
        if key in expect.model_fields_set:  # an explicit null is checked too
            yield from _compare_values((key,), f"`{key}` differs", getattr(expect, key), value)
    text = "\n".join(block.get("resource", block).get("text", "") for block in outcome.result["content"])
    for index, part in enumerate(expect.contains):
        if part not in text:
            yield CaseFailure(("expect", "contains", index), f"the result does not contain `{part}`", truncate(text))


def _normalize_request(request: JsonObject) -> JsonObject:
    """Convert query, form, header, argv and env values to strings, and lower-case header names."""

    def to_strings(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: to_strings(item) for key, item in value.items()}
        return list(map(to_strings, value)) if isinstance(value, list) else to_text(value)

    sent = {key: to_strings(value) if key in _STRING_KEYS else value for key, value in request.items()}
    if isinstance(sent.get("headers"), dict):
        sent["headers"] = lower_keys(sent["headers"])
    return sent


def _filter_keys(expected: Json, actual: Json) -> Json:
    """Project `actual` onto the keys of `expected`. An object that lacks one is kept whole, for the diff."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() <= actual.keys():
        # Under a key, `{}` would otherwise check nothing.
        return {
            key: actual[key] if value == {} else _filter_keys(value, actual[key]) for key, value in expected.items()
        }
    if isinstance(expected, list) and isinstance(actual, list):
        return [*map(_filter_keys, expected, actual, strict=False), *actual[len(expected) :]]
    return actual


def _normalize_json(value: Json) -> Json:
    """Sort object keys and convert integral floats to integers."""
    if isinstance(value, dict):
        return {key: _normalize_json(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_normalize_json, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _compare_values(path: KeyPath, message: str, expected: Json, actual: Json) -> Iterator[CaseFailure]:
    expected, actual = _normalize_json(expected), _normalize_json(actual)
    # `==` would treat true and 1 as equal.
    if repr(expected) != repr(actual):
        # Nest an array under its key, so that its dashes are not confused with the diff's.
        sides = [{path[-1]: value} if isinstance(expected, list) else value for value in (expected, actual)]
        expected_lines, actual_lines = (to_yaml(side).split("\n")[:-1] for side in sides)
        hunks = list(unified_diff(expected_lines, actual_lines, lineterm=""))[3:]
        diff = [DIFF_HEADING, *("  ..." if line[0] == "@" else f"{line[0]} {line[1:]}" for line in hunks)]
        yield CaseFailure(("expect", *path), message, truncate("\n".join(diff)))


def truncate(text: str) -> str:
    """Truncate `text` to `MAX_LINES` lines of bounded length."""
    lines = [line if len(line) <= 2000 else f"{line[:2000]}..." for line in text.rstrip("\n").split("\n")]
    more = [f"... and {len(lines) - MAX_LINES} more lines"] if len(lines) > MAX_LINES else []
    return "\n".join(lines[:MAX_LINES] + more)

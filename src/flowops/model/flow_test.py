"""The model of a flow test file: flows/**/*.test.yaml."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from flowops.model.base import Model, doc, require_one

DEFAULT_NOW = "2026-01-01T00:00:00Z"


def parse_timestamp(text: str) -> datetime:
    """Parse an ISO 8601 time. Without an offset it is UTC, as in expressions."""
    try:
        timestamp = datetime.fromisoformat(text)
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise ValueError(f"`{text}` is not a time such as {DEFAULT_NOW}") from None


def _validate_timestamp(text: str) -> str:
    parse_timestamp(text)
    return text


def _wrap_scalar(entry: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=entry | list[entry]
    )


Timestamp = Annotated[str, AfterValidator(_validate_timestamp)]
StringList = Annotated[list[str], _wrap_scalar(str)]
ObjectList = Annotated[list[dict[str, Any]], _wrap_scalar(dict[str, Any])]


class Expectation(Model):
    """Assertions on the result. Without `error`, the call must succeed."""

    text: StringList | None = doc("The text blocks of the result, exactly and in order.", None)
    contains: StringList = doc("Substrings that the result must contain.", list)
    content: ObjectList | None = doc("All the content blocks, in order, each matched on the keys given.", None)
    output: dict[str, Any] | None = doc("The structured content, exactly.", None)
    views: ObjectList | None = doc("The views, in order, each matched on the keys given.", None)
    error: Literal["INVALID_ARGUMENTS", "EXECUTION_ERROR", "TIMEOUT", "DECLINED", "LIMIT"] | None = doc(
        "The code that the call must fail with.", None
    )
    calls: dict[str, ObjectList] = doc(
        "By step: all the requests it must have made, in order, each matched on the keys given.", dict
    )

    @field_validator("contains")
    @classmethod
    def _reject_empty(cls, substrings: list[str]) -> list[str]:
        if "" in substrings:
            raise ValueError("every result contains the empty string, so this checks nothing")
        return substrings


class FlowTest(Model):
    """One call of one tool."""

    name: str = doc("What this test verifies.", min_length=1)
    tool: str | None = doc("The tool or prompt to call.", None)
    trigger: str | None = doc("Instead of `tool`: a trigger, by name, of the flow that this file is named for.", None)
    arguments: dict[str, Any] = doc("The arguments of the call.", dict)
    vars: dict[str, Any] = doc("Values that override the defaults of vars.", dict)
    now: Timestamp | None = doc("The value of `now`. Default: the file's.", None)
    mocks: dict[str, Any] = doc(
        "By step: the raw response to every call, or a list of the responses to successive calls. "
        "`{error: TEXT}` is a connection failure, `{timeout: true}` a timeout, "
        "and `{decline: true}` a declined `ask`. "
        "A step of a called flow is `CALLER.STEP`.",
        dict,
    )
    expect: Expectation = doc("Assertions on the result.", Expectation)

    @model_validator(mode="after")
    def _validate_target(self) -> Self:
        require_one(self, ("tool", "trigger"))
        return self


class FlowTests(Model):
    """Flow tests, which run on the real engine with all external I/O mocked."""

    format: Literal[1] = doc("The format of this file.", 1)
    now: Timestamp = doc("The value of `now` in these tests.", DEFAULT_NOW)
    tests: list[FlowTest] = doc("The tests.", min_length=1)

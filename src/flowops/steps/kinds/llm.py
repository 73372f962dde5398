"""`llm`: one reply from a model behind the chat-completions API."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

from pydantic_core import to_json

from flowops._utils.json import Json, JsonObject, parse_json
from flowops.expr.evaluate import RenderedPart, render
from flowops.expr.schemas import from_schema
from flowops.expr.types import NULL, STRING, make_object
from flowops.model.base import Model, doc
from flowops.model.pin import Pin
from flowops.schema.validation import JsonSchema, compile_schema, implies_types
from flowops.steps.kind import (
    CheckContext,
    ConnectionType,
    Effects,
    MockError,
    StepCheckResult,
    StepKind,
    TemplateField,
)
from flowops.steps.kinds.http.connection import Headers, WebUrl
from flowops.steps.kinds.http.request import (
    HttpRequest,
    build_mock_response,
    describe_violations,
    format_error_code,
    lower_keys,
    render_headers,
    to_status_error,
    validate_header,
)
from flowops.steps.kinds.http.url_checks import find_hosts
from flowops.steps.kinds.http.urls import join_url, require_url
from flowops.steps.mocks import merge_defaults
from flowops.steps.resources import ResourceRef, ResourceType
from flowops.steps.runtime import StepError, StepRun
lazy from flowops.schema.validation import SchemaValidator

# The `finish_reason` of a complete reply, at OpenAI and at compatible servers.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
_UNFINISHED = {
    "length": "was cut off at the limit on tokens; raise `max_tokens` or shorten the prompt",
    "content_filter": "was cut off by the provider's content filter",
}
# OpenAI's reasoning models reject `max_tokens`, while Ollama and others ignore `max_completion_tokens`.
_OPENAI_HOSTS = ("*.openai.com", "*.openai.azure.com")
_STRICT_KEYWORDS = {"type", "description", "title", "enum", "properties", "required", "additionalProperties", "items"}
_USAGE = {"type": "object", "properties": {"prompt_tokens": {}, "completion_tokens": {}, "total_tokens": {}}}


class LanguageModel(Model):
    """An endpoint of the chat-completions API."""

    url: WebUrl = doc("The base URL, such as https://api.openai.com/v1.")
    model: str = doc("The model's name at that endpoint.")
    api_key: str | None = doc("Sent as a bearer token.", None)
    headers: Headers = doc("Headers for every request.", dict)
    max_tokens_as: Literal["max_tokens", "max_completion_tokens"] | None = doc(
        "The field that carries `max_tokens`. Default: `max_completion_tokens` at OpenAI's own hosts only.", None
    )


MODELS = ConnectionType(
    "models", "OpenAI-compatible endpoints for `llm` steps.", LanguageModel, ResourceType("model"), order=3
)


class LlmSpec(Model):
    """A prompt for a language model."""

    prompt: str = doc("The user message.")
    system: str | None = doc("The system message.", None)
    model: str = doc("An entry of `models` in the settings.", "default")
    schema_: JsonSchema | None = doc("A JSON Schema for the reply, which is then read as `data`.", None, alias="schema")
    max_tokens: int | None = doc("Maximum tokens in the reply. A truncated one fails the step.", None, ge=1)
    temperature: float | None = doc("From 0, the most predictable, to 2.", None, ge=0, le=2)

    @cached_property
    def validator(self) -> SchemaValidator:
        return compile_schema(self.schema_)


def list_fields(spec: LlmSpec) -> Iterator[TemplateField]:
    yield TemplateField(("prompt",), spec.prompt)
    if spec.system is not None:
        yield TemplateField(("system",), spec.system)


def check(spec: LlmSpec, site: CheckContext) -> StepCheckResult:
    resources: set[ResourceRef] = set()
    if model := site.get_connection(MODELS, spec.model, ("model",)):
        resources = MODELS.collect_resources(spec.model, model) | find_hosts(model.url, site.settings)
    data = NULL if spec.schema_ is None else from_schema(spec.schema_, upstream=True)
    result = make_object({"text": STRING, "data": data, "usage": from_schema(_USAGE, upstream=True)})
    return StepCheckResult(
        result, Effects(external=True, resources=frozenset(resources), unchecked=implies_types(spec.schema_))
    )


def _can_be_strict(schema: Json) -> bool:
    """Return whether OpenAI accepts `schema` in strict mode: every object is closed and requires all its keys."""
    if not isinstance(schema, dict) or "type" not in schema or not schema.keys() <= _STRICT_KEYWORDS:
        return False
    if "object" in schema["type"]:
        fields = schema.get("properties", {})
        is_closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(fields)
        return is_closed and bool(fields) and all(map(_can_be_strict, fields.values()))
    return "array" not in schema["type"] or _can_be_strict(schema.get("items"))


def _build_request(spec: LlmSpec, step: StepRun) -> HttpRequest:
    context, model, peer = step.context, MODELS.get_entries(step.settings)[spec.model], f"the model `{spec.model}`"
    url = join_url(
        require_url(render(model.url, context), f"the URL of {peer}"), [RenderedPart("/chat/completions", "literal")]
    )
    headers = {"content-type": "application/json", **lower_keys(render_headers(model.headers, context))}
    if key := model.api_key and render(model.api_key, context):
        headers["authorization"] = validate_header("Authorization", f"Bearer {key}")
    prompt, system = render(spec.prompt, context), spec.system and render(spec.system, context)
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": prompt})
    limit = model.max_tokens_as or ("max_completion_tokens" if url.is_within(_OPENAI_HOSTS) else "max_tokens")
    options: JsonObject = {limit: spec.max_tokens, "temperature": spec.temperature}
    if spec.schema_ is not None:
        json_schema = {"name": "reply", "schema": spec.schema_, "strict": _can_be_strict(spec.schema_)}
        options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    body: JsonObject = {"model": render(model.model, context), "messages": messages}
    body |= {name: value for name, value in options.items() if value is not None}
    fields: JsonObject = {"model": spec.model, "prompt": prompt, "system": system}
    fields |= {"max_tokens": spec.max_tokens, "temperature": spec.temperature}
    return HttpRequest(peer, "POST", url, headers, None, fields, connection=(MODELS.section, spec.model), prompt=body)


def _create_api_error(peer: str, response: JsonObject) -> StepError:
    """Build the error for a failed request. The API's message is withheld: it may quote the prompt or the key."""
    match response["body"]:
        case {"error": dict(fault)}:
            codes = [code for code in (fault.get("code"), fault.get("type")) if isinstance(code, str)]
        case _:
            codes = []
    error = to_status_error(peer, response, format_error_code(codes[0]) if codes else "")
    error.transient &= "insufficient_quota" not in codes  # a 429 that is permanent
    return error


def _extract_reply(peer: str, body: Json) -> str:
    def create_error(problem: str, *, transient: bool = False) -> StepError:
        return StepError(problem, delivery="answered", transient=transient, withheld=body)

    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            reason = str(choice.get("finish_reason", "stop"))
        case _:
            raise create_error(f"the response of {peer} is not a chat completion")
    if message.get("refusal"):
        raise create_error(f"{peer} refused to reply")
    if reason not in _FINISHED:
        detail = _UNFINISHED.get(reason, "was not finished")
        raise create_error(f"the reply of {peer} {detail}", transient=reason not in _UNFINISHED)
    if not isinstance(text := message.get("content"), str):
        raise create_error(f"the reply of {peer} contains no text", transient=True)
    return text


def _parse_reply(spec: LlmSpec, text: str) -> Json:
    """Parse and validate the reply. Raise `ValueError` with a message that continues "the reply"."""
    if spec.schema_ is None:
        return None
    try:
        data = parse_json(text)
    except ValueError:
        raise ValueError("is not JSON, which the step's `schema` asks for") from None
    if detail := describe_violations(spec.validator, data):
        raise ValueError(f"does not fit the step's `schema`: {detail}")
    return data


async def run(spec: LlmSpec, step: StepRun) -> JsonObject:
    request = _build_request(spec, step)
    response = await step.send(request)
    if response["status"] >= 300:
        raise _create_api_error(request.peer, response)
    text = _extract_reply(request.peer, response["body"])
    try:
        data = _parse_reply(spec, text)
    except ValueError as error:
        message = f"the reply of {request.peer} {error}"
        raise StepError(message, delivery="answered", transient=True, withheld=text) from None
    usage = response["body"].get("usage")
    return {"text": text, "data": data, "usage": usage if isinstance(usage, dict) else {}}


def mock(spec: LlmSpec, mock_value: Json, pins: Mapping[str, Pin]) -> JsonObject:
    """Convert a mock, which is either a raw HTTP response or only the reply."""
    if isinstance(mock_value, dict) and mock_value.keys() & {"status", "headers", "body"}:
        return build_mock_response(mock_value)
    reply = merge_defaults(mock_value, {"text": "", "data": None, "usage": {}, "finish_reason": "stop"})
    if "data" in mock_value:
        if spec.schema_ is None:
            raise MockError("the step has no `schema`, so its reply has no `data`")
        if detail := describe_violations(spec.validator, reply["data"]):
            raise MockError(f"`data` does not fit the step's `schema`: {detail}")
        reply["text"] = to_json(reply["data"]).decode()
    choice = {"message": {"role": "assistant", "content": reply["text"]}, "finish_reason": reply["finish_reason"]}
    return build_mock_response({"body": {"choices": [choice], "usage": reply["usage"]}})


KIND = StepKind(
    "llm",
    "Asks a language model. The step's value is `{text, data, usage}`; `data` is the reply read by `schema`.",
    LlmSpec,
    list_fields,
    check,
    run,
    mock=mock,
    connection=MODELS,
)

"""`llm` steps, against a mock of the chat completions API."""

import pytest
from support.mock_server import DROP, MockResponse

CHAT = "/v1/chat/completions"
USAGE = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
OPEN = "type: object, properties: {mood: {type: string, enum: [good, bad]}}, required: [mood]"


def build_completion(content, finish_reason="stop", rejection=None):
    message = {"role": "assistant", "content": content, "refusal": rejection}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": USAGE}


def build_error_response(status, kind, code):
    return MockResponse(status, {"error": {"message": "private", "type": kind, "param": None, "code": code}})


@pytest.fixture
def llm(flow, monkeypatch):
    def write(options="", modifiers="", model=""):
        monkeypatch.setenv("KEY", "sk-secret")
        entry = f"{{url: $API/v1/, model: small, api_key: '{{{{ secrets.KEY }}}}', {model}}}"
        step = f"llm: {{prompt: 'Say {{{{ input.x }}}}', {options}}}, {modifiers}"
        return flow.write_step(
            step, "", "x: {type: string, default: hi}", f"secrets: [KEY]\nmodels: {{default: {entry}}}"
        )

    return write


def test_request_and_completion(llm, api):
    api.on(CHAT, build_completion("Hi é"))
    result = llm("system: Be brief., max_tokens: 5, temperature: 0").call()
    assert result.json == {"text": "Hi é", "data": None, "usage": USAGE}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say hi"}]
    assert api.requests[0].json == {"model": "small", "messages": messages, "max_tokens": 5, "temperature": 0}
    assert api.requests[0].headers["authorization"] == "Bearer sk-secret"


def test_token_limit_field_is_configurable_and_unset_fields_are_omitted(llm, api):
    llm("max_tokens: 5", model="max_tokens_as: max_completion_tokens").call()
    assert api.requests[0].json.keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(("schema", "strict"), [(OPEN, False), (f"{OPEN}, additionalProperties: false", True)])
def test_schema_is_sent_and_gives_data(llm, api, schema, strict):
    api.on(CHAT, build_completion('{"mood": "good"}'))
    assert llm(f"schema: {{{schema}}}").call().json["data"] == {"mood": "good"}
    response_format = api.requests[0].json["response_format"]
    assert (response_format["type"], response_format["json_schema"]["strict"]) == ("json_schema", strict)
    assert response_format["json_schema"]["schema"]["required"] == ["mood"]


@pytest.mark.parametrize(
    ("response", "expected_message", "attempt_count"),
    [
        (build_completion('{"mood": "good"}', "length"), "cut off at the limit on tokens", 1),
        (build_completion("private", "content_filter"), "content filter", 1),
        (build_completion("private", None), "was not finished", 2),
        (build_completion("private", "abort"), "was not finished", 2),
        (build_completion(None, "tool_calls"), "was not finished", 2),
        (build_completion(None, rejection="private"), "refused to reply", 1),
        (build_completion(None), "contains no text", 2),
        (build_completion("private"), "is not JSON", 2),
        (build_completion('{"mood": "private"}'), "does not fit the step's `schema`: `mood`", 2),
        ({"choices": []}, "not a chat completion", 1),
        ({"error": {"message": "private"}}, "not a chat completion", 1),
        ("private", "not a chat completion", 1),
        (
            build_error_response(400, "invalid_request_error", "context_length_exceeded"),
            "400 Bad Request (context_length_exceeded)",
            1,
        ),
        (
            build_error_response(401, "invalid_request_error", "invalid_api_key"),
            "401 Unauthorized (invalid_api_key)",
            1,
        ),
        (build_error_response(404, "invalid_request_error", None), "404 Not Found (invalid_request_error)", 1),
        (build_error_response(429, "requests", "rate_limit_exceeded"), "(rate_limit_exceeded)", 2),
        (build_error_response(429, "insufficient_quota", "credit_balance_exhausted"), "(credit_balance_exhausted)", 1),
        (build_error_response(500, "server_error", "a private sentence"), "500 Internal Server Error", 2),
        (MockResponse(503, "private"), "503 Service Unavailable", 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failures_are_errors_and_only_transient_ones_are_retried(llm, api, response, expected_message, attempt_count):
    api.on(CHAT, response)
    result = llm(f"schema: {{{OPEN}}}", "retry: {attempts: 2, wait: 0}").call()
    assert expected_message in result.error
    assert "the model `default`" in result.error
    assert ("private" in result.serialized, len(api.requests), result.writes) == (False, attempt_count, [])


@pytest.mark.anyio
async def test_prompt_is_not_resent(llm, api):
    api.on(CHAT, build_completion("a"), DROP, build_completion("b"))
    async with llm().open_session() as call:
        assert [(await call()).is_error for _ in range(2)] == [False, True]
    assert len(api.requests) == 2

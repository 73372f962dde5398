"""Responses and command output are decoded strictly, as `response` and `charset` say."""

import pytest
from support.mock_server import MockResponse, RawResponse

PARQUET = {"Content-Type": "application/vnd.apache.parquet"}


@pytest.mark.parametrize("content_type", ["application/vnd.apache.parquet", "text/csv", "text/csv; charset=unknown"])
@pytest.mark.parametrize(("method", "writes"), [("GET", []), ("POST", [("it", "done")])])
def test_undecodable_body_fails_and_names_the_remedy(flow, api, content_type, method, writes):
    api.on("/", MockResponse(200, b"PAR1\xff", {"Content-Type": content_type}))
    result = flow.write_step(f"http: {{url: $API, method: {method}}}").call()
    assert all(text in result.error for text in (content_type.split(";")[0], "`charset`", "`response: bytes`"))
    assert result.writes == writes


@pytest.mark.parametrize(
    ("keys", "content_type", "content", "expected"),
    [
        ("response: bytes", "application/json", b"\xff", "/w=="),
        ("response: bytes", "application/json", b"", ""),
        ("response: text", "application/json", b"[1]", "[1]"),
        ("response: text", "application/octet-stream", b"plain", "plain"),
        ("response: json", "text/html", b"[1]", [1]),
        ("charset: windows-1252", "text/csv; charset=utf-8", b"\x80 caf\xe9", "€ café"),
        ("charset: utf-16, response: json", "application/octet-stream", '["é"]'.encode("utf-16"), ["é"]),
    ],
)
def test_response_and_charset_override_the_content_type(flow, api, keys, content_type, content, expected):
    api.on("/", MockResponse(200, content, {"Content-Type": content_type}))
    assert flow.write_step(f"http: {{url: $API, {keys}}}").call().json["body"] == expected


def test_undecodable_error_page_reports_its_status_and_a_redirect_is_followed(flow, api):
    api.on("/", MockResponse(302, b"\xff", {"Location": "/next"}))
    api.on("/next", MockResponse(503, b"caf\xe9", PARQUET))
    error = flow.write_step("http: {url: $API, response: json}, share: true").call().error
    assert error.endswith("503 Service Unavailable: caf\\xe9")


def test_header_that_is_not_utf8_is_read_as_latin1(flow, api):
    api.on("/", RawResponse(b"HTTP/1.1 200 OK\r\nX-Name: caf\xe9\r\n\r\n"))
    assert flow.write_step("http: {url: $API}", ".headers['x-name']").call().text == "café"


@pytest.mark.parametrize(("code", "outcome"), [(0, "done"), (3, "failed")])
def test_stdout_that_is_not_utf8_fails_the_step(flow, code, outcome):
    result = flow.write_step(f"command: {{argv: [sh, -c, 'printf \"caf\\351\"; exit {code}']}}").call()
    assert f"exited with code {code}, and its stdout is not valid UTF-8 at byte 3" in result.error
    assert result.writes == [("it", outcome)]


def test_invalid_byte_on_stderr_is_escaped(flow):
    assert flow.write_step("command: {argv: [sh, -c, 'printf \"caf\\351\" >&2']}", ".stderr").call().text == "caf\\xe9"


@pytest.mark.parametrize(
    ("keys", "path", "message"),
    [
        ("charset: utf-9", "", "`utf-9` is not a known charset"),
        ("charset: base64", "", "`base64` is not a known charset"),
        ("response: bytes, charset: utf-8", "", "cannot be used together"),
        ("response: text, schema: {type: object}", "", "`response: text` gives a string"),
        ("response: text", ".body.title", "title"),
    ],
)
def test_lint_checks_response_and_charset(flow, keys, path, message):
    [(_, severity, text)] = flow.write_step(f"http: {{url: $API, {keys}}}", path).lint()
    assert (severity, message in text) == ("error", True)


def test_recording_replays_and_a_mock_must_fit_response(flow, project, api):
    api.on("/", MockResponse(200, b"\xff", PARQUET))
    flow.write_step("http: {url: $API, response: bytes}", ".body")
    assert project.run_cli("run", "go", "--record").exit_code == 0
    assert project.run_cli("test").exit_code == 0
    project.write({"flows/main.test.yaml": project.read("flows/main.test.yaml").replace("/w==", "not base64")})
    assert "`body` must be base64" in project.run_cli("test").output


def test_charset_that_decodes_to_a_lone_surrogate_fails_the_step(flow, api):
    api.on("/", MockResponse(200, b"+2AA-", {"Content-Type": "text/plain; charset=utf-7"}))
    assert "is not valid utf-7" in flow.write_step("http: {url: $API}").call().error


@pytest.mark.parametrize("literal", [rb'"cut \ud83d"', b"-1e400"])
@pytest.mark.parametrize(
    "keys",
    [
        "json: \"{{ steps.read.body | combine({'n': 2}) }}\"",
        'json: "{{ steps.text.body | from_json }}"',
        'body: "{{ steps.read.body | to_json }}"',
        'query: {q: "{{ steps.read.body.value }}"}',
    ],
)
def test_value_that_parsing_changed_is_not_sent(flow, api, literal, keys):
    api.on("/", MockResponse(200, b'{"value": %s}' % literal, {"Content-Type": "application/json"}))
    steps = "read: {http: {url: $API}}\ntext: {http: {url: $API, response: text}}\n"
    result = flow.write(steps + f"write: {{http: {{url: $API/put, method: PUT, {keys}}}}}").call()
    assert "a lone surrogate or a number past 1e308" in result.error
    assert (result.writes, api.get_requests("/put")) == ([], [])


def test_value_that_parsing_changed_can_be_returned_or_sent_explicitly(flow, api):
    api.on("/", MockResponse(200, rb'["\ufffd", "\ud83d", 1e400]', {"Content-Type": "application/json"}))
    value = r"[steps.read.body[0], steps.read.body[1] | regex_replace('[\ufdde\ufddf]', '')]"
    steps = f'read: {{http: {{url: $API}}}}\nwrite: {{http: {{url: $API/put, json: "{{{{ {value} }}}}"}}}}'
    assert flow.write(steps, "{{ steps.read.body }}").call().json == ["\ufffd", "\ufffd", "1e400"]
    assert api.get_requests("/put")[0].json == ["\ufffd", "\ufffd"]

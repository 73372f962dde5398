"""A secret is sent only to its upstream, and is redacted everywhere else."""

import html
import json
import socket
import subprocess
from base64 import b64decode
from urllib.parse import quote, quote_plus

import pytest
from support.mock_server import DROP, MockResponse
from support.project import FLOWOPS

SECRET = 'zq9 "é/&+\\zq9'
SETTINGS = "secrets: [S]\nmodels: {default: {url: $API, model: m}}"
ECHOES = [SECRET, json.dumps(SECRET), json.dumps(SECRET, ensure_ascii=False), quote(SECRET), quote_plus(SECRET)]
SENDS = """http: {url: $API, query: {k: '{{ secrets.S }}'}, form: {k: '{{ secrets.S }}'},
    headers: {X-Key: '{{ secrets.S }}'}}"""


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("S", SECRET)


@pytest.mark.parametrize("status", [200, 500])
def test_echoed_secret_is_in_no_result_trace_or_log(flow, project, api, status):
    api.on(
        "/",
        lambda request: MockResponse(
            status, {"as": ECHOES, SECRET: [request.target, request.body.decode()]}, {"X-Key": SECRET}
        ),
    )
    flow.write_step(f"{SENDS}, share: true", settings=SETTINGS)
    result = subprocess.run(
        [*FLOWOPS, "run", "go", "--trace", "--json"], cwd=project.root, capture_output=True, text=True
    )
    assert api.requests[0].query == api.requests[0].form == {"k": [SECRET]}
    assert "[redacted]" in result.stdout
    assert "zq9" not in result.stdout + result.stderr


def test_secret_is_redacted_however_each_of_its_characters_is_escaped(flow, api):
    mixed = ["zq9+%22%c3%A9/\\u0026+%5Czq9", 'zq9%20\\"\\u00E9\\/&%2b\\\\zq9', json.dumps(SECRET)[1:-1]]
    for echo in mixed:
        api.on("/", {"deep": [f"<{echo}>"]})
        assert flow.write_step(SENDS, ".body.deep[0]", settings=SETTINGS).call().text == "<[redacted]>"


def test_secret_is_redacted_when_it_is_escaped_twice(flow, api):
    def escape_json(text):
        return json.dumps(text)[1:-1].replace("/", "\\/").replace("&", "\\u0026")

    def escape_html(text):
        return html.escape(text).replace("+", "&#43;").replace("/", "&#x2F;").replace("é", "&eacute;")

    escapers = [str, quote, quote_plus, escape_json, escape_html]
    echoes = [f"<{outer(inner(SECRET))}>" for outer in escapers for inner in escapers]
    api.on("/", {"echoes": echoes})
    output = flow.write_step(SENDS, ".body.echoes | join", settings=SETTINGS).call().text
    assert output == "<[redacted]>" * len(echoes)


@pytest.mark.parametrize("escape", [quote_plus, json.dumps])
@pytest.mark.parametrize("start", ["a/é+" * 50, "a" + "\\" * 50, json.dumps(json.dumps(["a/b"] * 50))])
def test_prefix_of_secret_with_many_special_characters_is_returned(flow, api, monkeypatch, start, escape):
    monkeypatch.setenv("S", start + "z")
    api.on("/", {"cut": (cut := escape(start))})
    assert flow.write_step(SENDS, ".body.cut", settings=SETTINGS).call().text == cut


@pytest.mark.parametrize("status", [200, 500])
def test_deeply_nested_response_is_redacted_and_failure_is_reported(flow, api, status):
    body = "[" * 700 + json.dumps(SECRET) + "]" * 700
    api.on("/", MockResponse(status, body.encode(), {"Content-Type": "application/json"}))
    result = flow.write(
        f"a: {{{SENDS}, share: true}}\nb: {{fail: stop}}".replace("\n    ", " "), settings=SETTINGS
    ).call()
    assert result.code == "EXECUTION_ERROR"
    assert "[redacted]" in result.serialized
    assert "zq9" not in result.serialized


def test_deeply_nested_value_does_not_break_the_report_of_a_failure(flow):
    flow.write("a: {value: '{{ input.x | from_json }}'}\nb: {fail: stop}", "", "x: string", SETTINGS)
    assert flow.call(x="[" * 700 + "]" * 700).error == "stop"


def test_secret_in_a_path_is_redacted_as_it_was_sent(flow, api):
    assert (
        flow.write_step("http: {url: '$API/{{ secrets.S }}'}", ".body.target", settings=SETTINGS).call().text
        == "/[redacted]"
    )


@pytest.mark.parametrize("obfuscation", ["upper", "b64encode", "reverse", "replace('z', '')"])
def test_filter_cannot_obfuscate_echoed_secret(flow, api, obfuscation):
    api.on("/", SECRET, "[redacted]")
    flow.write_step(SENDS, f".body | {obfuscation}", settings=SETTINGS)
    assert flow.call().text == flow.call().text


@pytest.mark.parametrize("stored", ["zq9-key\n", " zq9-key "])
def test_secret_is_redacted_after_header_whitespace_trimming(flow, api, monkeypatch, stored):
    monkeypatch.setenv("S", stored)
    assert flow.write_step(SENDS, ".body.headers['x-key']", settings=SETTINGS).call().text == "[redacted]"


def test_secret_in_binary_response_is_redacted(flow, api):
    api.on("/", MockResponse(200, b"\xff" + SECRET.encode(), {"Content-Type": "application/octet-stream"}))
    assert b64decode(flow.write_step(SENDS, ".body", settings=SETTINGS).call().text)[2:11] == b"redacted]"


@pytest.mark.parametrize(("target", "output"), [("/hook/zq9abcdef?k=1", "[redacted]"), ("/api/v2", "/api/v2")])
def test_path_of_a_secret_url_is_redacted_if_it_could_hold_a_token(flow, api, monkeypatch, target, output):
    monkeypatch.setenv("S", api.url + target)
    assert flow.write_step("http: {url: '{{ secrets.S }}'}", ".body.target", settings=SETTINGS).call().text == output


def test_url_that_is_a_secret_is_not_named_in_an_error(flow, api, monkeypatch):
    monkeypatch.setenv("S", f"{api.url}/hook/zq9")
    api.on("/hook/zq9", DROP, MockResponse(404))
    flow.write_step("http: {url: '{{ secrets.S }}', json: {}}", settings=SETTINGS)
    for result in (flow.call(), flow.call()):
        assert result.error.startswith("the server ")
        assert "zq9" not in result.serialized
    assert len(api.requests) == 2


@pytest.mark.parametrize(("in_step", "in_api"), [("{k: '{{ secrets.S }}'}", "{}"), ("{}", "{k: '{{ secrets.S }}'}")])
def test_next_page_link_that_echoes_the_key_still_works(flow, api, in_step, in_api):
    api.on("/a", lambda request: f"{api.url}{request.target}&page=2")
    step = f"http: {{api: crm, url: \"{{{{ result.body or 'a' }}}}\", query: {in_step}}}, repeat: {{until: index}}"
    flow.write_step(step, settings=f"secrets: [S]\napis: {{crm: {{url: $API, query: {in_api}}}}}").call()
    assert api.requests[1].query == {"k": [SECRET], "page": ["2"]}


@pytest.mark.parametrize("short", ["x", "t"])
@pytest.mark.parametrize("step", [SENDS, "command: {argv: ['true']}"])
def test_short_secret_does_not_break_the_shape_of_a_steps_value(flow, monkeypatch, step, short):
    monkeypatch.setenv("S", short)
    assert flow.write_step(step, " | length", settings=SETTINGS).call().json == 3


def test_callers_text_is_never_rendered(flow, api):
    flow.write_step(
        "http: {url: '$API/{{ input.x }}', headers: {X: '{{ input.x }}'}, json: ['{{ input.x }}']}",
        "",
        "x: string",
        SETTINGS,
    )
    flow.call(x="{{ secrets.S }}")
    assert api.requests[0].json == ["{{ secrets.S }}"]
    assert "zq9" not in str(api.requests[0])


def test_secret_file_has_trailing_newline_stripped(flow, api, monkeypatch, tmp_path):
    (tmp_path / "s").write_bytes(b"\xef\xbb\xbf" + SECRET.encode() + b"\r\n")
    monkeypatch.delenv("S")
    monkeypatch.setenv("S_FILE", str(tmp_path / "s"))
    assert "zq9" not in flow.write_step(SENDS, ".body.target", settings=SETTINGS).call().text
    assert api.requests[0].query == {"k": [SECRET]}


def test_without_its_secret_a_request_is_not_sent(flow, api, monkeypatch):
    monkeypatch.delenv("S")
    assert "the secret S is not set" in flow.write_step(SENDS, settings=SETTINGS).call().error
    assert api.requests == []


@pytest.mark.parametrize(
    "step",
    [
        "value: '{{ secrets.S }}'",
        "llm: {prompt: '{{ secrets.S }}'}",
        "llm: {prompt: Hi, system: '{{ secrets.S }}'}",
        "command: {argv: [echo, '{{ secrets.S }}']}",
        "command: {argv: [cat], stdin: '{{ secrets.S }}'}",
        "command: {argv: [ls], cwd: '{{ secrets.S }}'}",
        "command: {argv: [env], env: {A: '{{ secrets.S | upper }}'}}",
        "http: {url: $API, headers: {A: '{{ secrets.S | b64encode }}'}}",
        "http: {url: $API, headers: {A: '{{ secrets.S[0] }}'}}",
        "http: {url: $API, json: '{{ secrets }}'}",
        "http: {url: '$API/{% if secrets.S > \"m\" %}late{% endif %}'}",
    ],
)
def test_misplaced_or_transformed_secret_is_lint_error(flow, step):
    assert [finding[:2] for finding in flow.write_step(step, settings=SETTINGS).lint()] == [("secret-leak", "error")]


def test_checking_needs_no_secret_opens_no_socket_starts_nothing_and_stores_no_secret(flow, project, api, monkeypatch):
    flow.write(
        f"a: {{{SENDS}}}\nb: {{command: {{argv: [touch, ran]}}}}\nc: {{llm: {{prompt: Hi}}}}",
        "{{ steps.c.text }}",
        "",
        SETTINGS,
    )
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a socket was opened"))
    assert project.run_cli("compile").exit_code == 0
    assert "zq9" not in project.read("flowops.lock") + project.read(".flowops/bundle.json")
    monkeypatch.delenv("S")
    assert [project.run_cli(*command).exit_code for command in (["lint"], ["compile", "--check"], ["graph"])] == [
        0,
        0,
        0,
    ]
    assert (api.requests, (project.root / "ran").exists()) == ([], False)

"""An echoed credential is masked on arrival and restored for its connection; no request carries a mask."""

import json
from base64 import b64decode, b64encode, encodebytes
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fake_upstream import FakeUpstream
from support.mock_server import MockResponse

from flowops.engine.call_types import ResumeRequest
from flowops.steps.runtime import Answer

SETTINGS = """
    secrets: [PASSWORD, UNUSED]
    apis:
      wiki: {url: $API, headers: {X-Key: "{{ secrets.PASSWORD }}"}}
      chat: {url: "http://$OTHER"}
    models: {default: {url: "http://$OTHER", model: m}}
"""
DOCUMENT = {"text": "runs on postgres 16", "postgres": ["postgres:postgres", "hunter22", "[redacted]"], "n": 1}
READ = "read: {http: {api: wiki, path: /doc}}\n"
BINARY = {"Content-Type": "application/octet-stream"}


@pytest.fixture(autouse=True)
def secrets(monkeypatch, api):
    monkeypatch.setenv("PASSWORD", "postgres")
    monkeypatch.setenv("UNUSED", "hunter22")
    api.on("/doc", DOCUMENT)


def write_back(flow, value, api_name="wiki", key="json", returns="done"):
    step = f'write: {{http: {{api: {api_name}, method: PUT, path: /put, {key}: "{{{{ {value} }}}}"}}}}'
    return flow.write(READ + step, returns, settings=SETTINGS)


def assert_unsent(result, *servers):
    assert "contains a masked credential" in result.error
    assert result.writes == []
    assert not any(server.get_requests("/put") for server in servers)


def test_document_is_written_back_unchanged_and_redacted_in_the_result(flow, api):
    result = write_back(flow, "steps.read.body | combine({'n': 2})", returns="{{ steps.write.body.body }}").call()
    assert api.get_requests("/put")[0].json == DOCUMENT | {"n": 2}
    assert result.json == {
        "text": "runs on [redacted] 16",
        "[redacted]": ["[redacted]:[redacted]", *["[redacted]"] * 2],
        "n": 2,
    }


def test_secret_that_the_connection_did_not_carry_is_data(flow, api, other_api):
    api.on("/doc", ["hunter22", "[redacted]"])
    assert write_back(flow, "steps.read.body | map('upper')", "chat").call().text == "done"
    assert other_api.requests[0].json == ["HUNTER22", "[REDACTED]"]


def test_mask_is_restored_in_every_part_of_a_request(flow, api, monkeypatch):
    monkeypatch.setenv("PASSWORD", password := 'Pa"s/s &é')
    api.on("/doc", {"text": password})
    flow.names["TEXT"] = "{{ steps.read.body.text }}"
    step = "{api: wiki, path: '/put/$TEXT', query: {q: '$TEXT'}, headers: {H: '$TEXT'}, form: {f: '$TEXT'}}"
    assert flow.write(f"{READ}write: {{http: {step}}}", settings=SETTINGS).call().text == "done"
    sent = api.requests[1]
    assert (sent.path, sent.query, sent.form) == (f"/put/{quote(password, '')}", {"q": [password]}, {"f": [password]})
    assert sent.headers["h"] == sent.headers["x-key"]


@pytest.mark.parametrize("key", ["json", "body", "query", "form"])
def test_mask_is_not_sent_to_another_connection(flow, other_api, key):
    assert_unsent(write_back(flow, "steps.read.body", "chat", key).call(), other_api)


def test_read_does_not_carry_a_mask_either(flow, other_api):
    search = "search: {http: {api: chat, path: /put, query: {q: '{{ steps.read.body.text }}'}}}"
    assert_unsent(flow.write(READ + search, settings=SETTINGS).call(), other_api)


@pytest.mark.parametrize(
    "change",
    [
        *(" | upper", " | lower", " | reverse", " | to_json", " | escape", " | urlencode", " | b64encode", "[:9]"),
        *("[16:22]", " | b64encode | b64encode", " | b64encode | b64decode", " | urlencode | b64encode | truncate(9)"),
        *(" | regex_replace('[^ -~]', '')", " | lower | regex_replace('[^a-z0-9]+', '-')", "[12::2]", "[13:32:2]"),
        *(" | regex_findall('[a-z]') | join", " | list | select('matching', '[a-z]') | join"),
        *(" | lines | map('regex_replace', '[^ -~]', '')", " | regex_replace('[^ -~]', '') | truncate(12, true)"),
        " | regex_replace('[^ -~]', '') | regex_replace('[^a-z]', '')",
    ],
)
def test_mask_that_a_filter_changed_is_not_sent(flow, api, monkeypatch, change):
    monkeypatch.setenv("PASSWORD", 'Post"gres')
    api.on("/doc", {"text": 'runs on Post"gres 16'})
    assert_unsent(write_back(flow, f"steps.read.body.text{change}").call(), api)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("regex_search('[0-9]+')", "16"),
        ("regex_findall('[0-9]+')", ["16"]),
        ("regex_replace('on [^ ]+ ', '')", "runs 16"),
        ("split(' ') | last", "16"),
    ],
)
def test_text_around_a_mask_is_sent_to_any_connection(flow, other_api, change, expected):
    write_back(flow, f"steps.read.body.text | {change}", "chat").call()
    assert other_api.get_requests("/put")[0].json == expected


def test_truncated_or_line_wrapped_echo_is_masked_and_restored(flow, api, monkeypatch):
    monkeypatch.setenv("PASSWORD", token := "sk_live_abcDEF1234567890xyz")
    content = encodebytes(f"{'x' * 45} {token}".encode()).decode()
    api.on("/doc", document := {"message": f"bad {token[:22]}... {token[:13]}...{token[-13:]}.", "content": content})
    returns = "{{ steps.read.body.message | upper }} {{ steps.read.body.content | b64decode | upper }}"
    text = write_back(flow, "steps.read.body", returns=returns).call().text
    assert text.startswith("BAD [REDACTED]... [REDACTED]...[REDACTED]. XXX")
    assert ("REDACTED" in text[50:], "123" in text) == (True, False)
    assert api.get_requests("/put")[0].json == document


@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b"\n    "])
def test_secret_in_line_wrapped_base64_is_redacted(flow, api, line_break):
    api.on("/doc", [encodebytes(b"x" * 54 + b"hunter22").replace(b"\n", line_break).decode()])
    (content,) = flow.write(READ, "{{ steps.read.body }}", settings=SETTINGS).call().json
    assert b64decode(content)[54:61] == b"[redact"


def test_to_json_keeps_a_mask_whose_original_needs_no_escape(flow, api):
    write_back(flow, "steps.read.body | to_json", key="body").call()
    assert api.get_requests("/put")[0].json == DOCUMENT


def test_number_is_restored_as_a_number(flow, api, monkeypatch):
    monkeypatch.setenv("PASSWORD", "5432")
    api.on("/doc", document := {"port": 5432, "text": "5432", "other": 54321})
    result = write_back(flow, "steps.read.body", returns="{{ steps.read.body.port }}").call()
    assert (api.get_requests("/put")[0].json, result.text) == (document, "[redacted]")


@pytest.mark.anyio
async def test_binary_content_is_restored_at_any_alignment(flow, api):
    write_back(flow, "steps.read.body", key="body", returns="{{ steps.read.body }}")
    async with flow.open_session() as call:
        for start in (b"", b"\xff", b"\xff\xfe"):
            api.on("/doc", MockResponse(200, content := start + b"postgres\x00hunter22", BINARY))
            output = b64decode((await call()).text, validate=True)
            assert b64decode(api.requests[-1].body, validate=True) == content
            assert (len(output), output.count(b"redac")) == (len(content), 2)


def test_decoded_base64_keeps_its_mask(flow, api):
    api.on("/doc", MockResponse(200, b'{"key": "postgres", "n": 1}', BINARY))
    assert_unsent(write_back(flow, "(steps.read.body | b64decode | from_json).key").call(), api)
    assert write_back(flow, "(steps.read.body | b64decode | from_json).n").call().text == "done"


@pytest.mark.anyio
async def test_mask_survives_a_called_flow_a_loop_and_a_resume_in_another_process(flow, project, api):
    callee = "triggers: [{name: Read}]\nsteps:\n  " + READ + "output: {document: '{{ steps.read.body }}'}"
    project.write({"flows/read.yaml": callee})
    steps = """
        read: {flow: read}
        confirm: {ask: "{{ steps.read.data.document.text }}?"}
        write:
          idempotent: true
          for_each: "[steps.read.data.document]"
          http: {api: wiki, method: PUT, path: /put, json: "{{ item }}"}
    """
    flow.write(steps, settings=SETTINGS)
    async with flow.open_session() as call:
        paused = (await call(pauses=True)).outcome.paused
    assert paused.question.message == "runs on [redacted] 16?"
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest(json.loads(json.dumps(paused.state)), Answer(True)), pauses=True)
    assert (result.text, api.get_requests("/put")[0].json) == ("done", DOCUMENT)


@pytest.mark.anyio
async def test_mask_of_an_oauth_token_is_restored_by_another_process(flow, api):
    api.on("/token", {"access_token": "first4eC39HqLy"}, {"access_token": "second4eC39HqLy"})
    api.on("/doc", lambda request: {"auth": request.headers["authorization"]})
    settings = """
        secrets: [PASSWORD]
        apis:
          wiki: {url: $API, oauth: {token_url: $API/token, client_id: c, client_secret: "{{ secrets.PASSWORD }}"}}
    """
    steps = "confirm: {ask: Save?}\nwrite: {http: {api: wiki, path: /put, json: '{{ steps.read.body }}'}}"
    flow.write(READ + steps, "{{ steps.write.body.body | upper }}", settings=settings)
    async with flow.open_session() as call:
        paused = (await call(pauses=True)).outcome.paused
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest(json.loads(json.dumps(paused.state)), Answer(True)), pauses=True)
    assert api.get_requests("/put")[0].json == {"auth": "Bearer first4eC39HqLy"}
    assert result.json == {"AUTH": "BEARER [REDACTED]"}


def test_prompt_is_redacted_and_a_reply_that_repeats_the_redaction_is_not_written(flow, api, other_api):
    other_api.on("/chat/completions", lambda request: {"choices": [{"message": request.json["messages"][0]}]})
    steps = "reply: {llm: {prompt: '{{ steps.read.body.text }} hunter22'}}\n"
    steps += "write: {http: {api: wiki, path: /put, body: '{{ steps.reply.text }}'}}"
    assert_unsent(flow.write(READ + steps, settings=SETTINGS).call(), api)
    assert other_api.requests[0].json["messages"][0]["content"] == "runs on [redacted] 16 [redacted]"


@pytest.mark.parametrize(
    ("command", "is_sent"),
    [
        ("argv: [tee, out], stdin: $VALUE, env: $ENV", True),
        ("argv: [tee, out], stdin: $VALUE", False),
        ("argv: [tee, --, out, $VALUE], env: $ENV", False),
    ],
)
def test_command_gets_the_original_only_with_the_same_secrets(flow, project, command, is_sent):
    flow.names |= {"VALUE": "'{{ steps.read.stdout }}'", "ENV": "{KEY: '{{ secrets.PASSWORD }}'}"}
    steps = f"read: {{command: {{argv: [printf, on postgres], env: $ENV}}}}\nwrite: {{command: {{{command}}}}}"
    result = flow.write(steps, settings=SETTINGS).call()
    if is_sent:
        assert project.read("out") == "on postgres"
    else:
        assert ("masked credential" in result.error, (project.root / "out").exists()) == (True, False)


def test_mcp_server_gets_its_own_credential_back_and_no_other_does(project, api):
    server = FakeUpstream(project)
    server.configure_stdio(env={"TOKEN": "{{ secrets.PASSWORD }}"}, secrets=["PASSWORD"])
    steps = f"""
        triggers: [{{name: Copy}}]
        steps:
          read: {{mcp: {{server: fake, tool: echo, args: {{text: on postgres}}}}}}
          write: {{mcp: {{server: fake, tool: write, args: {{how: "{{{{ steps.read.text }}}}"}}}}}}
          post: {{http: {{url: {api.url}, body: "{{{{ steps.write.text }}}}"}}}}
        returns: [done]
    """
    result = project.write({"flows/copy.yaml": steps}).call("copy")
    assert "masked credential" in result.error
    assert (server.read_events("call write"), api.requests) == (['call write {"how": "on postgres"}'], [])


@pytest.mark.parametrize(("word", "is_secret"), [("postgres", True), ("hunter22", True), ("sqlite", False)])
def test_attachment_is_returned_intact_or_rejected(flow, project, api, word, is_secret):
    api.on("/doc", MockResponse(200, content := b"\xff" + word.encode() + b"\xfe", BINARY))
    returns = "returns: [{image: {data: '{{ steps.read.body }}', mime_type: image/png}}]"
    flow.write(READ, settings=SETTINGS)
    project.write({"flows/main.yaml": f"triggers: [{{name: Go}}]\nsteps:\n  {READ}{returns}"})
    block = project.call("go")["content"][0]
    assert "its data contains a secret" in block["text"] if is_secret else b64decode(block["data"]) == content


def test_view_redacts_a_secret_that_markdown_escapes(flow, project, api, monkeypatch):
    monkeypatch.setenv("UNUSED", "zq9|*zq9*")
    api.on("/doc", [{"value": "zq9|*zq9*"}])
    flow.write(READ, settings=SETTINGS)
    views = "views: [{layout: table, rows: '{{ steps.read.body }}'}]"
    result = project.write({"flows/main.yaml": f"triggers: [{{name: Go}}]\nsteps:\n  {READ}{views}"}).call("go")
    assert "redacted" in result.texts[0]
    assert "zq9" not in json.dumps(result)


def test_any_document_is_written_back_unchanged(flow, api):
    write_back(flow, "steps.read.body")
    words = ["postgres", "hunter22", "[redacted]", b64encode(b"postgres").decode(), '"', "\\", " ", "é", "%", "A"]
    strings = st.lists(st.sampled_from(words), max_size=5).map("".join)

    @given(st.dictionaries(strings, st.lists(strings | st.integers(), max_size=3), max_size=3))
    def check_round_trip(document):
        api.on("/doc", document)
        assert flow.call().text == "done"
        assert api.requests[-1].json == document

    check_round_trip()

"""The fast path and the SDK respond alike: each request goes to one server with the fast path and one without."""

import copy
import itertools
import json
import re
import subprocess
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import FLOWOPS
from support.serving import (
    INITIALIZE_PARAMS,
    VERSIONS,
    WITHOUT_FAST_PATH,
    build_patched_command,
    build_rpc,
    connect_stdio,
    serve_http,
    wait_until,
)
from support.strategies import build_json_values

FLOWS = {
    "flows/echo.yaml": """
        triggers:
          - {name: Echo, parameters: {value: {description: Anything}}}
          - {name: Guarded, scopes: [admin], parameters: {value: {description: Anything}}}
          - {name: Dashed, tool: with-dash.and-dot, parameters: {value: {description: Anything}}}
        steps: {a: {value: "{{ input.value }}"}}
        output: {value: "{{ steps.a }}"}
    """,
    "flows/others.yaml": """
        triggers: [{name: Broken}, {name: Blocks}, {name: Review, as: prompt}]
        steps: {stop: {only: [Broken], fail: It broke.}}
        returns:
          - Text
          - {only: [Blocks], image: {data: AAAA, mime_type: image/png}}
          - {only: [Blocks], resource: {uri: "notes://one", text: A note}}
    """,
    "flows/planets.yaml": "triggers: [{name: Planets}]\nviews: [{layout: table, rows: [{name: Venus, moon: null}]}]",
}
SETTINGS = "secrets: [TOKEN]\nauth: {tokens: [{secret: TOKEN}]}\nlimits: {request_bytes: 10KiB}"
ENVIRONMENT = {"TOKEN": "a-token-for-tests"}
PROGRAMS = (FLOWOPS, build_patched_command(WITHOUT_FAST_PATH))
WITHOUT_HANDLERS = "from mcp.server import Server; Server.add_request_handler = lambda *handler: None"
META = "io.modelcontextprotocol/"

values = build_json_values(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    st.text(max_size=3),
    max_leaves=6,
    max_size=3,
)
calls = st.one_of(
    st.tuples(st.sampled_from(["echo", "guarded", "with-dash.and-dot"]), st.fixed_dictionaries({"value": values})),
    st.tuples(st.sampled_from(["greet", "say_hello"]), st.fixed_dictionaries({"who": st.text() | values})),
    st.tuples(st.sampled_from(["broken", "blocks", "planets", "slow_read", "review", "nothing", ""]), st.just({})),
    st.just(("remove", {"id": "7"})),
    st.just(("echo", {"value": "x" * 20_000})),
    st.just(("=?base64?Z3JlZXQ=?=", {})),
)
KEY_PATHS = [
    *([key] for key in ("jsonrpc", "id", "method", "params", "result")),
    *(["params", key] for key in ("name", "arguments", "_meta", "cursor", "requestState", "task", "unknown")),
    *(["params", "_meta", key] for key in ("progressToken", "traceparent", "unknown")),
    *(["params", "_meta", META + key] for key in ("protocolVersion", "clientCapabilities", "clientInfo", "logLevel")),
]
DELETED = object()
LIKELY_VALUES = [DELETED, None, 1, "a", {}, {"elicitation": {}}, "tools/list", *VERSIONS.values()]
HEADERS = {
    "accept": ["application/json", "text/event-stream", "*/*", "text/html", None],
    "content-type": ["application/json; charset=utf-8", "Application/JSON", "application/jsonl", "text/plain", None],
    "mcp-protocol-version": [*VERSIONS.values(), "2024-11-05", "2099-01-01", "", None],
    "mcp-method": ["tools/list", "tools/call", None],
    "mcp-name": ["greet", "=?base64?Z3JlZXQ=?=", None],
    "mcp-session-id": ["stale"],
    "authorization": ["Bearer wrong", None],
    "host": ["elsewhere.example.com"],
    "origin": ["https://elsewhere.example.com", "http://localhost:1"],
}
HEADER_CHANGES = [
    (name, value, position)
    for name in HEADERS
    for value in HEADERS[name]
    for position in (["instead"] if value is None or name == "host" else ["instead", "before", "after"])
]


def mutate_body(body, key_path, value):
    inner = body = copy.deepcopy(body)
    for step in key_path[:-1]:
        inner = inner.setdefault(step, {})
    inner[key_path[-1]] = value
    if value is DELETED:
        del inner[key_path[-1]]
    return body


def build_header_lines(headers, name=None, value=None, position="instead"):
    lines = [*headers.items(), ("content-type", "application/json"), ("authorization", "Bearer a-token-for-tests")]
    if position == "instead":
        lines = [line for line in lines if line[0] != name]
    added = [] if value is None else [(name, value)]
    return added + lines if position == "before" else lines + added


def iter_single_mutations(era):
    """Yield a valid call and a valid list request with each single mutation of the body or headers."""
    for body, headers in (build_rpc(era, "tools/call", {"name": "blocks"}), build_rpc(era, "tools/list")):
        for key_path, value in itertools.product(KEY_PATHS, LIKELY_VALUES):
            yield mutate_body(body, key_path, value), build_header_lines(headers)
        for change in HEADER_CHANGES:
            yield body, build_header_lines(headers, *change)


@st.composite
def generate_request(draw, era):
    """Draw a call or a list request, with at most one mutation of its body and one of its headers."""
    name, arguments = draw(calls)
    is_list = draw(st.integers(0, 7)) == 7
    body, headers = build_rpc(
        era,
        "tools/list" if is_list else "tools/call",
        {} if is_list else {"name": name, "arguments": arguments},
        capabilities=draw(st.sampled_from([{}, {"elicitation": {}}])),
        request_id=draw(st.integers() | st.text(max_size=4)),
    )
    if draw(st.integers(0, 2)) == 2:
        body = mutate_body(body, draw(st.sampled_from(KEY_PATHS)), draw(st.sampled_from(LIKELY_VALUES) | values))
    return body, build_header_lines(
        headers, *(draw(st.sampled_from(HEADER_CHANGES)) if draw(st.integers(0, 3)) == 3 else ())
    )


def normalize_message(message):
    """Remove the values that differ between runs: timestamps, durations and `requestState`."""
    text = json.dumps(json.loads(message), sort_keys=True)
    return re.sub(r'(startedAt|durationMs|requestState)\\?": ?(\\?"[^"]*"|[\d.e-]+)', r"\1", text)


def normalize_response(response):
    media_type = response.headers.get("content-type", "").partition(";")[0]
    if media_type == "text/event-stream":
        content = [normalize_message(line[5:]) for line in response.text.split("\n") if line.startswith("data:")]
    else:
        content = (
            normalize_message(response.text) if media_type == "application/json" and response.text else response.text
        )
    return response.status_code, media_type, response.headers.get("www-authenticate"), content


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    shared_shop.released.set()
    return shared_project.write(shared_shop.build_files(SETTINGS) | FLOWS).root


@pytest.fixture(scope="module")
def servers(root):
    with ExitStack() as stack:
        yield [stack.enter_context(serve_http(root, env=ENVIRONMENT, program=program)) for program in PROGRAMS]


def check_all_requests(era, compare):
    for request in iter_single_mutations(era):
        compare(request)
    settings(max_examples=200)(given(generate_request(era))(compare))()


def list_logged_calls(server):
    return [(line["tool"], line["caller"], line["outcome"]) for line in server.records if line.get("event") == "call"]


def test_http_responses_logs_and_metrics_are_identical(servers, era):
    def compare(request):
        body, lines = json.dumps(request[0]), request[1]
        fast_path_response, sdk_response = (
            server.http.post(server.url, content=body, headers=lines) for server in servers
        )
        assert normalize_response(fast_path_response) == normalize_response(sdk_response), request

    check_all_requests(era, compare)
    counts = [
        sorted(re.findall(r"flowops_calls_total{.*", server.get("/metrics", token=ENVIRONMENT["TOKEN"]).text))
        for server in servers
    ]
    assert counts[0] == counts[1] and len(counts[0]) > 8
    total = sum(float(line.rpartition(" ")[2]) for line in counts[0])
    wait_until(lambda: all(len(list_logged_calls(server)) == total for server in servers))
    assert list_logged_calls(servers[0]) == list_logged_calls(servers[1])
    assert not any("Traceback" in server.log for server in servers)


def test_stdio_responses_are_identical(root, era, monkeypatch):
    def read_responses(process, message):
        """Send `message`, then `prompts/list` as a sentinel, and return the normalized responses."""
        for sent in (message, build_rpc(era, "prompts/list", request_id="the end")[0]):
            process.stdin.write(json.dumps(sent).encode() + b"\n")
        process.stdin.flush()
        awaited = {
            "the end",
            message.get("id") if "method" in message and type(message.get("id")) in (int, str) else "the end",
        }
        lines = []
        while awaited:
            lines.append(line := process.stdout.readline())
            awaited.discard(json.loads(line).get("id"))
        return sorted(map(normalize_message, lines))

    monkeypatch.setenv("TOKEN", ENVIRONMENT["TOKEN"])
    with ExitStack() as stack:
        options = {"cwd": root, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        processes = [stack.enter_context(subprocess.Popen([*program, "serve"], **options)) for program in PROGRAMS]
        handshake = (
            build_rpc(era, "initialize", INITIALIZE_PARAMS | {"capabilities": {}})
            if era == "legacy"
            else build_rpc(era, "server/discover")
        )
        for process in processes:
            stack.callback(process.kill)
            read_responses(process, handshake[0])

        def compare(request):
            assert read_responses(processes[0], request[0]) == read_responses(processes[1], request[0]), request

        check_all_requests(era, compare)


def test_fast_path_handles_a_well_formed_request(root, era):
    """Without this, the tests above could be comparing the SDK with itself."""
    with serve_http(root, env=ENVIRONMENT, program=build_patched_command(WITHOUT_HANDLERS)) as server:
        for method, params in (("tools/list", {}), ("tools/call", {"name": "slow_read"})):
            assert "result" in server.post(era, method, params, token=ENVIRONMENT["TOKEN"]).json()
            unknown = server.post(era, method, params | {"unknown": 1}, token=ENVIRONMENT["TOKEN"]).json()
            assert unknown["error"]["message"] == "Method not found"


@pytest.mark.anyio
async def test_fast_path_handles_requests_on_stdio(root, era):
    program = build_patched_command(WITHOUT_HANDLERS)
    async with connect_stdio(root, era, env=ENVIRONMENT, program=program) as client:
        assert "greet" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("greet", {"who": "Ada"})).content[0].text == "Hello, Ada!"
        assert (await client.call_tool("slow_read")).content[0].text == "finished"

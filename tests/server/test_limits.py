"""Requests that are too large, too many, or not well formed."""

import json
import re
import socket
import subprocess

import pytest
from support.project import FLOWOPS
from support.serving import INITIALIZE_PARAMS, TIMEOUT_SECONDS, build_patched_command, build_rpc, serve_http, wait_until


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    shared_project.write(shared_shop.build_files("limits: {request_bytes: 10KiB, runs_in_flight: 4}"))
    return shared_project.root


@pytest.fixture(scope="module")
def server(root):
    with serve_http(root) as server:
        yield server


def build_greet_request(era, who, **options):
    return build_rpc(era, "tools/call", {"name": "greet", "arguments": {"who": who}}, **options)


@pytest.mark.parametrize("chunked", [False, True])
def test_size_limit_is_exact(server, era, chunked):
    body, headers = build_greet_request(era, "Ada")
    for size, status in ((10_241, 413), (10_240, 200)):
        content = json.dumps(body).ljust(size).encode()
        content = iter([content[:5000], content[5000:]]) if chunked else content
        response = server.http.post(server.url, content=content, headers=headers | {"content-type": "application/json"})
        assert response.status_code == status
        assert ("limits.request_bytes" in response.text) == (status == 413)


def test_unbounded_headers_are_rejected(server):
    with (
        socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.sendall(b"POST /mcp HTTP/1.1\r\nx-filler: " + b"x" * 30_000_000)
    assert server.get("/healthz").status_code == 200


def test_idle_connection_is_closed_and_a_busy_one_is_not(root, shop, run_in_background):
    short_timeout_program = build_patched_command(
        "from flowops.server.transports.http import listener; listener._IDLE_TIMEOUT_SECONDS = 0.2"
    )
    with serve_http(root, program=short_timeout_program) as server:
        slow = run_in_background(server.call, "slow_read")
        wait_until(lambda: shop.requests)
        for sent in (b"", b"GET /healthz HTTP/1.1\r\nhost: loc", b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS) as idle:
                idle.sendall(sent)
                assert (b"200 OK" in idle.makefile("rb").read()) == sent.endswith(b"\r\n")
        shop.released.set()
        assert not slow.result()["isError"]


def test_pipelined_requests_are_handled_in_order(server):
    def request(who, *more_headers):
        body, headers = build_greet_request("modern", who)
        headers |= {"host": "localhost", "content-type": "application/json", "content-length": len(json.dumps(body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in (*headers.items(), *more_headers))
        return f"POST /mcp HTTP/1.1\r\n{head}\r\n{json.dumps(body)}".encode()

    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECONDS) as connection:
        connection.sendall(
            request("A") + request("B", ("expect", "100-continue")) + request("C", ("connection", "close"))
        )
        replies = connection.makefile("rb").read()
    assert re.findall(rb"(?s)HTTP/1.1 200 OK.*?Hello, (.)!", replies) == [b"A", b"B", b"C"]


def test_calls_over_limit_are_rejected_while_others_are_pending(server, shop, era, run_in_background):
    held = [run_in_background(server.call, "slow_read", era=era) for _ in range(4)]
    wait_until(lambda: len(shop.requests) == 4)
    for _ in range(20):
        refused = server.call("slow_read", era=era)
        assert refused["isError"] and "limits.runs_in_flight" in refused["content"][0]["text"]
    assert len(shop.requests) == 4 and server.get("/readyz").status_code == 200
    shop.released.set()
    assert not any(call.result()["isError"] for call in held)
    assert not server.call("slow_read", era=era)["isError"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda body: [body], -32600),
        (lambda body: body | {"jsonrpc": "1.0"}, -32600),
        (lambda body: body | {"id": True}, -32600),
        (lambda body: body | {"method": ["tools/call"]}, -32600),
        (lambda body: body | {"params": body["params"] | {"arguments": ["Ada"]}}, -32602),
        (lambda body: body | {"params": body["params"] | {"_meta": 1}}, -32602),
        (lambda body: body | {"params": body["params"] | {"name": None}}, -32602),
    ],
)
def test_malformed_request_gets_its_error(server, era, change, code):
    body, headers = build_greet_request(era, "Ada")
    assert "result" in server.http.post(server.url, json=body, headers=headers).json()
    assert server.http.post(server.url, json=change(body), headers=headers).json()["error"]["code"] == code
    assert "Traceback" not in server.log


@pytest.mark.parametrize("content", [b"", b"{", b"\xff\xfe", b"[" * 5000, b'"\\ud800"'])
def test_non_json_body_is_rejected(server, era, content):
    headers = build_greet_request(era, "")[1] | {"content-type": "application/json"}
    response = server.http.post(server.url, content=content, headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32700)


def test_headers_must_match_body(server):
    body, headers = build_greet_request("modern", "Ada")
    for wrong in (headers | {"mcp-name": "remove"}, [("mcp-name", "remove"), *headers.items()]):
        response = server.http.post(server.url, json=body, headers=wrong)
        assert response.status_code == 400 and "header" in response.json()["error"]["message"]


def test_form_post_is_not_a_call(server, era):
    body, headers = build_greet_request(era, "Ada")
    response = server.http.post(server.url, content=json.dumps(body), headers=headers | {"content-type": "text/plain"})
    assert response.status_code == 400


def test_unknown_session_or_path_is_rejected(server):
    assert server.post("legacy", "tools/list", headers={"mcp-session-id": "stale"}).status_code == 404
    assert "/mcp" in server.get("/sse").text


@pytest.mark.parametrize("through", ["pipes", "files"])
def test_stdio_responds_to_every_request_and_survives_invalid_lines(root, era, shop, through, tmp_path):
    shop.released.set()
    messages = [
        build_rpc(era, "initialize", INITIALIZE_PARAMS)[0] if era == "legacy" else build_rpc(era, "server/discover")[0],
        build_greet_request(era, "x" * 1_000_000, request_id=2)[0],
        {"jsonrpc": "2.0", "id": 3, "method": 3},
        build_greet_request(era, "Zoë", request_id=4)[0],
        build_rpc(era, "tools/call", {"name": "slow_read"}, request_id=5)[0],
    ]
    messages.append(build_greet_request(era, "\ud800", request_id=6)[0])
    sent = "not JSON\n\n" + "\r\n".join(map(json.dumps, messages))
    options = {"cwd": root, "timeout": TIMEOUT_SECONDS, "check": True}
    if through == "pipes":
        output = subprocess.run([*FLOWOPS, "serve"], input=sent.encode(), stdout=subprocess.PIPE, **options).stdout
    else:
        (tmp_path / "in").write_text(sent)
        with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout:
            subprocess.run([*FLOWOPS, "serve"], stdin=stdin, stdout=stdout, **options)
        output = (tmp_path / "out").read_bytes()
    replies = {reply["id"]: reply for reply in map(json.loads, output.splitlines())}
    assert replies[None]["error"]["code"] == replies[6]["error"]["code"] == -32700 and len(output.splitlines()) == 7
    assert "limits.request_bytes" in replies[2]["error"]["message"] and replies[3]["error"]["code"] == -32600
    assert [replies[number]["result"]["content"][0]["text"] for number in (4, 5)] == ["Hello, Zoë!", "finished"]

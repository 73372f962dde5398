"""A hand-written MCP server that can violate the protocol. It runs as a script: `upstream_server.py [OPTIONS]`.

It speaks the legacy era over stdio, or with `--http PORT` over HTTP. `--modern` speaks only the modern era.
In its working directory, tools.json overrides its tool list and events.log gets one line for each event.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

lazy from mock_server import DROP, MockResponse, MockServer, encode_head  # importable only when run as a script

READ_ONLY = {"readOnlyHint": True}
TOOLS = {
    "echo": {
        "description": "Gives its arguments back.",
        "inputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string"}, "count": {"type": "integer"}},
            "required": ["text"],
        },
        "outputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string"}, "count": {"type": "integer"}, "pid": {"type": "integer"}},
            "required": ["text", "pid"],
            "additionalProperties": False,
        },
        "annotations": READ_ONLY,
    },
    "act": {
        "inputSchema": {"type": "object", "properties": {"how": {"type": "string"}}},
        "annotations": READ_ONLY,
    },
    "write": {"inputSchema": {"type": "object", "properties": {"how": {"type": "string"}}}},
}
DAEMON = "import subprocess as s; print(s.Popen(['sleep', '600'], stdout=s.DEVNULL, start_new_session=True).pid)"
# Streams that end before the response, so that the client must resume them.
UNFINISHED = {
    "later": b"",
    "keep alive": b"event: ping\ndata: 2027-01-01 09:00\n\n",
    "cut": b'id: 999\ndata: {"jsonrpc": "2.0", "res',
    "broken off": b"",
}
EVENT_STREAM = {"content-type": "text/event-stream"}
MODERN = "--modern" in sys.argv
CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


def log_event(event):
    with open("events.log", "a") as log:
        log.write(f"{event}\n")


def wait_for_file(name):
    while not Path(name).exists():
        time.sleep(0.01)


def build_text_result(value, **extra):
    return {"content": [{"type": "text", "text": value}], **extra}


def call_tool(name, arguments, request_id, send):
    """Return the result, or raw bytes to send instead of the response."""
    log_event(f"call {name} {json.dumps(arguments)}")
    if name == "echo":
        data = arguments | {"pid": "x" if arguments["text"] == "mistyped" else os.getpid()}
        return build_text_result(arguments["text"], structuredContent=data)
    match behavior := arguments.get("how"):
        case "hang" | "freeze":
            time.sleep(600)
        case "wait":
            wait_for_file("go")
        case "die":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        case "garbage":
            return b'{"jsonrpc": "2.0", "id": %d, "result": {"content": [\xff' % request_id
        case "babble":
            return b"<html>"
        case "noise":
            send(b"Working on it...")
        case "log":
            send(b'{"level": "warn", "id": %d, "error": "slow disk"}' % request_id)
            send(b'got {"jsonrpc": "2.0", "method": "tools/call", "id": %d}' % request_id)
        case "stray":
            return json.dumps(
                {"jsonrpc": "2.0", "id": request_id + 1, "result": build_text_result("not yours")}
            ).encode()
        case "huge":
            return b'{"result":{"content":[{"type":"text","text":"%s"}]},"jsonrpc":"2.0","id":%d}' % (
                b"x" * 100_000_000,
                request_id,
            )
        case "large":
            return build_text_result("x" * 3_000_000)
        case "shapeless":
            return {"content": "not a list"}
        case "fail":
            return build_text_result("No such order.", isError=True)
        case "reject":
            return json.dumps(
                {"jsonrpc": "2.0", "id": request_id, "error": {"code": -32602, "message": "No."}}
            ).encode()
        case "announce":
            send(json.dumps(CHANGED).encode())
        case "print token":
            print(
                os.environ["TOKEN"], "x" * 100_000 + os.environ["TOKEN"].replace("\n", " "), file=sys.stderr, flush=True
            )
        case "environment":
            return build_text_result(json.dumps(dict(os.environ)))
        case "spawn":
            return build_text_result(str(subprocess.Popen(["sleep", "600"]).pid))
        case "daemon":
            return build_text_result(subprocess.check_output([sys.executable, "-Sc", DAEMON], text=True))
    return build_text_result(f"did {behavior}")


def list_tools(cursor):
    """Return the page at `cursor`; each page has one tool."""
    tools = json.loads(Path("tools.json").read_text()) if Path("tools.json").exists() else TOOLS
    if int(cursor) and Path("second-page-fails").exists():
        return {}
    page = {"tools": [{"name": name, **tool} for name, tool in list(tools.items())[int(cursor) :][:1]]}
    if "--empty-cursor" in sys.argv and cursor == 0:
        return page | {"nextCursor": ""}
    return page | ({"nextCursor": str(int(cursor) + 1)} if int(cursor) + 1 < len(tools) else {})


def handle_message(message, send):
    method, params, request_id = message.get("method"), message.get("params", {}), message.get("id")
    capabilities = {"capabilities": {"tools": {"listChanged": True}}}
    if request_id is None:
        log_event(method)
        return
    if ("_meta" in params) != MODERN:
        result = None
    elif method == "initialize":
        result = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "fake", "version": "1"}, **capabilities}
    elif method == "server/discover":
        result = {"supportedVersions": ["2026-07-28"], **capabilities}
    elif method == "subscriptions/listen":
        send(json.dumps({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged"}).encode())
        return
    elif method == "tools/list":
        result = list_tools(params.get("cursor", 0) if params.get("cursor") != "" else 1)
    elif method == "tools/call":
        result = call_tool(params["name"], params["arguments"], request_id, send)
    else:
        result = {}
    outcome = {"error": {"code": -32601, "message": "Unknown"}} if result is None else {"result": result}
    send(result if isinstance(result, bytes) else json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}).encode())


def serve_stdio():
    write_lock = threading.Lock()

    def send(line):
        with write_lock:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()

    for line in sys.stdin.buffer:
        if b'"freeze"' in line:
            handle_message(json.loads(line), send)
        threading.Thread(target=handle_message, args=(json.loads(line), send), daemon=True).start()
    if "--stubborn" in sys.argv:
        time.sleep(600)
    os._exit(0)


def start_response(request, headers):
    """Send the head of a 200 response whose body ends when the connection closes."""
    request.socket.sendall(encode_head(200, {"connection": "close", **headers}))


def send_event(request, data):
    request.socket.sendall(b": a comment\r\nevent: message\r\ndata: " + data + b"\r\n\r\n")


def handle_post(request):
    message, session = request.json, str(os.getpid())
    if request.path == "/old":
        return MockResponse(307, headers={"location": "/mcp"})
    if (token := os.environ.get("EXPECTED_TOKEN")) and request.headers.get("authorization") != f"Bearer {token}":
        return MockResponse(401)
    if Path("busy").exists():
        Path("busy").unlink()
        return MockResponse(429, headers={"retry-after": "0"})
    if message.get("method") != "initialize" and request.headers.get("mcp-session-id") != session:
        return MockResponse(404 if "mcp-session-id" in request.headers else 400)
    if "id" not in message:
        log_event(message.get("method"))
        return MockResponse(202)
    if (behavior := message.get("params", {}).get("arguments", {}).get("how")) in UNFINISHED:
        start_response(request, EVENT_STREAM | ({"content-length": 999} if behavior == "broken off" else {}))
        request.socket.sendall(b"id: %d\nretry: 1\ndata:\n\n" % message["id"] + UNFINISHED[behavior])
        time.sleep(0.1)  # aiohttp discards unread data when the connection breaks
    elif "--json" in sys.argv:
        start_response(request, {"content-type": "application/json", "mcp-session-id": session})
        handle_message(message, request.socket.sendall)
    else:
        start_response(request, EVENT_STREAM | {"mcp-session-id": session})
        handle_message(message, lambda data: send_event(request, data))
    return DROP


def handle_http_request(request):
    if request.method == "POST":
        return handle_post(request)
    if request.method == "DELETE":
        log_event("session ended" if "mcp-protocol-version" in request.headers else "no version")
        return MockResponse()
    if not (event_id := request.headers.get("last-event-id")):
        return MockResponse(405)
    start_response(request, EVENT_STREAM)
    send_event(
        request, json.dumps({"jsonrpc": "2.0", "id": int(event_id), "result": build_text_result("did later")}).encode()
    )
    return DROP


if __name__ == "__main__":
    log_event(f"start {os.getpid()}")
    if Path("broken").exists():
        sys.exit(f"cannot open the database with {os.environ.get('TOKEN')}")
    if "--stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "--http" in sys.argv:
        with MockServer(port=int(sys.argv[sys.argv.index("--http") + 1]), default=handle_http_request) as server:
            print(server.port, flush=True)
            signal.pause()
    serve_stdio()

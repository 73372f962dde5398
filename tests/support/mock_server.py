"""The mock HTTP server of all tests: it listens on loopback, records requests and sends configured responses.

with MockServer() as api:
    api.on("/products/7", {"title": "Lamp"})               # JSON; a string is sent as text/plain
    api.on("/flaky", MockResponse(503), DROP, "at last")   # in order; the last response repeats
    api.on("/sum", lambda request: sum(request.json))
    held = api.hold("/slow", "done")                       # sent after held.release()

A path with no route gets the `default` response, which echoes the request.
"""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

TIMEOUT_SECONDS = 20


@dataclass
class RecordedRequest:
    """One request that the mock server received."""

    method: str
    target: str  # exactly as sent
    headers: dict  # names in lower case
    body: bytes
    client_port: int  # identifies the connection
    socket: socket.socket = field(repr=False)  # for a responder that streams, or detects a disconnect

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qs(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return parse_qs(self.body.decode(), keep_blank_values=True)


def encode_head(status, headers):
    """Encode the status line and the headers of a response."""
    lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


@dataclass
class MockResponse:
    """A well-formed response. `body` is bytes, a string, or a value to send as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)

    def encode(self):
        """Return `(head, body)` as bytes."""
        body, headers = self.body, {}
        if isinstance(body, str):
            body, headers = body.encode(), {"Content-Type": "text/plain; charset=utf-8"}
        elif not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        return encode_head(self.status, headers | {"Content-Length": len(body), **self.headers}), body


@dataclass
class RawResponse:
    """Bytes, or an iterable of bytes, to write unchanged before the connection is closed."""

    content: object


DROP = RawResponse(b"")


class HeldResponse:
    """A responder that blocks until `release()` is called."""

    def __init__(self, response):
        self._response = response
        self._released = threading.Event()
        self.release = self._released.set

    def __call__(self, request):
        self._released.wait()
        return self._response


def _build_echo(request):
    return {
        "method": request.method,
        "target": request.target,
        "headers": request.headers,
        "body": request.body.decode(),
    }


class _MockHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        target = self.requestline.split()[1]
        request = RecordedRequest(self.command, target, headers, body, self.client_address[1], self.connection)
        response = self.server.mock._dispatch(request)
        if isinstance(response, RawResponse):
            self.close_connection = True
            self.wfile.writelines([response.content] if isinstance(response.content, bytes) else response.content)
        else:
            head, body = (response if isinstance(response, MockResponse) else MockResponse(body=response)).encode()
            self.wfile.write(head if self.command == "HEAD" else head + body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = respond

    def handle(self):
        self.server.mock._connections.append(self.connection)
        with suppress(OSError):
            super().handle()


class _MockListener(ThreadingHTTPServer):
    request_queue_size = 1024


class MockServer:
    """An HTTP server with a list of responses for each path; a callable response is passed the request."""

    def __init__(self, host="127.0.0.1", port=0, tls=None, default=_build_echo):
        self.requests = []
        self._default = default
        self._routes, self._held_responses, self._connections = {}, [], []
        self._changed = threading.Condition()
        self._listener = _MockListener((host, port), _MockHandler)
        self._listener.mock = self
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.port = self._listener.server_port
        self.host = f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()
        self.close_connections()
        for held in self._held_responses:
            held.release()

    def on(self, path, *responses):
        """Route `path` to `responses`, which are sent in order; the last one repeats."""
        self._routes[path] = list(responses)

    def hold(self, path, response="done", *later_responses):
        """Route `path` like `on`, but withhold `response` until the returned object is released."""
        self._held_responses.append(held := HeldResponse(response))
        self.on(path, held, *later_responses)
        return held

    def close_connections(self):
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def get_requests(self, path):
        return [request for request in self.requests if request.path == path]

    @property
    def paths(self):
        return [request.path for request in self.requests]

    @property
    def request_lines(self):
        """The method and target of each request, such as `GET /items/7`."""
        return [f"{request.method} {request.target}" for request in self.requests]

    def wait_for(self, path, count=1):
        """Block until `path` has received `count` requests; async tests call this through `asyncio.to_thread`."""
        with self._changed:
            has_arrived = self._changed.wait_for(lambda: len(self.get_requests(path)) >= count, TIMEOUT_SECONDS)
        assert has_arrived, f"{path} received {len(self.get_requests(path))} of {count} requests"

    def _dispatch(self, request):
        with self._changed:
            self.requests.append(request)
            responses = self._routes.get(request.path, [self._default])
            response = responses.pop(0) if len(responses) > 1 else responses[0]
            self._changed.notify_all()
        return response(request) if callable(response) else response

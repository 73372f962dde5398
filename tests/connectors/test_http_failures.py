"""An upstream that hangs, disconnects or sends malformed data fails one call, and nothing is resent."""

import asyncio
import tracemalloc
import zlib

import pytest
from support.mock_server import DROP, MockResponse, MockServer, RawResponse

pytestmark = pytest.mark.anyio
JSON = {"Content-Type": "application/json"}
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (DROP, "closed the connection without a response"),
        (RawResponse(b"\x00\xffprivate\r\n\r\n"), "is not valid HTTP"),
        (RawResponse(OK + b"Content-Le"), "closed the connection"),
        (RawResponse(OK + b"X: " + b"private" * 20_000 + b"\r\n\r\n"), "is not valid HTTP"),
        (RawResponse(OK + b"Content-Length: 100\r\n\r\nprivate"), "was truncated"),
        (RawResponse(OK + b"Transfer-Encoding: chunked\r\n\r\n7\r\nprivate\r\n"), "was truncated"),
        (MockResponse(200, b"private", {"Content-Encoding": "gzip"}), "response of"),
        (MockResponse(200, b'{"private": ', JSON), "invalid JSON"),
        (MockResponse(200, b"[NaN]", JSON), "invalid JSON"),
        (MockResponse(200, b"[" * 100_000, JSON), "invalid JSON"),
        (MockResponse(200, b"private", {"Content-Type": "text/plain; charset=private"}), "unknown charset"),
        (MockResponse(502, b"<html>private", JSON), "returned 502 Bad Gateway"),
        (MockResponse(302, headers={"Location": "http://["}), "returned 302"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_malformed_response_fails_only_its_call(flow, api, response, expected_message):
    api.on("/", response, "fine")
    async with flow.write_step("http: {url: $API}", ".body").open_session() as call:
        result = await call()
        assert expected_message in result.error
        assert ("private" in result.serialized, len(api.requests)) == (False, 1)
        assert (await call()).text == "fine"


@pytest.mark.parametrize("is_mid_response", [False, True])
async def test_unresponsive_upstream_times_out(flow, api, is_mid_response):
    held = api.hold("/", b"", "fine")
    if is_mid_response:
        api.on("/", RawResponse(part(None) for part in (lambda _: OK + b"Content-Length: 9\r\n\r\nhalf", held)), "fine")
    async with flow.write_step("http: {url: $API}, timeout: 500ms", ".body").open_session() as call:
        assert (await call()).code == "TIMEOUT"
        assert (await call()).text == "fine"


def stream_100_mb(header, *, compressed=False):
    yield OK + header + b"\r\n\r\n"
    if compressed:
        compressor = zlib.compressobj(1, wbits=31)
        yield b"".join(compressor.compress(bytes(10**6)) for _ in range(100)) + compressor.flush()
    else:
        yield from [bytes(10**6)] * 100


@pytest.mark.parametrize("header", [b"Content-Length: 100000000", b"Connection: close", b"Content-Encoding: gzip"])
async def test_100_mb_response_is_rejected_without_buffering(flow, api, header):
    api.on("/", "fine", RawResponse(stream_100_mb(header, compressed=b"gzip" in header)), "fine")
    async with flow.write_step("http: {url: $API}", ".body").open_session() as call:
        await call()
        tracemalloc.start()
        try:
            result = await call()
            held = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert (result.code, "limits.result_bytes" in result.error, held < 50 * 10**6) == ("LIMIT", True, True)
        assert (await call()).text == "fine"


async def test_call_succeeds_after_upstream_recovers(flow):
    with MockServer() as first:
        flow.write_step(f"http: {{url: {first.url}}}", ".status")
    async with flow.open_session() as call:
        assert (await call()).error == f"could not connect to {first.host}: connection refused"
        for _ in range(2):
            with MockServer(port=first.port):
                assert (await call()).text == "200"


@pytest.mark.parametrize("method", ["DELETE", "PUT", "POST", "PATCH"])
async def test_dropped_connection_does_not_resend_a_write(flow, api, method):
    api.on("/", "fine", DROP, "again")
    async with flow.write_step(f"http: {{method: {method}, url: $API}}", ".body").open_session() as call:
        await call()
        assert (await call()).writes == [("it", "unknown")]
    assert len(api.requests) == 2


@pytest.mark.parametrize("method", ["GET", "DELETE", "POST"])
async def test_stale_connection_fails_no_call(flow, api, method):
    used_ports = []

    def respond_once_per_connection(request):
        """Simulate closing an idle connection while a request is in transit."""
        if request.client_port in used_ports:
            return DROP
        used_ports.append(request.client_port)
        return "fine"

    api.on("/", respond_once_per_connection)
    async with flow.write_step(f"http: {{method: {method}, url: $API}}", ".body").open_session() as call:
        results = [*await asyncio.gather(call(), call(), call()), await call(), await call()]
    assert [result.text for result in results] == ["fine"] * 5
    assert len(used_ports) == 5


async def test_reads_share_a_connection(flow, api):
    async with flow.write_step("http: {url: $API}").open_session() as call:
        for _ in range(3):
            await call()
    assert len({request.client_port for request in api.requests}) == 1


async def test_calls_do_not_queue_behind_a_pool(flow, api):
    held = api.hold("/")
    async with flow.write_step("http: {url: $API}", ".body").open_session() as call:
        calls = asyncio.gather(*(call() for _ in range(150)))
        try:
            await asyncio.to_thread(api.wait_for, "/", 150)
        finally:
            held.release()
        assert {result.text for result in await calls} == {"done"}

"""Several workers on one port, and replicas with no affinity, serve clients of both eras."""

import asyncio
import http.client
import json
import signal
from contextlib import contextmanager

import psutil
import pytest
from support.processes import has_exited
from support.serving import (
    INITIALIZE_PARAMS,
    TIMEOUT_SECONDS,
    build_rpc,
    serve_http,
    subscribe_to_list_changes,
    wait_until,
    wait_until_async,
)


@pytest.fixture(scope="module")
def root(shared_project, shared_shop):
    shared_project.write(shared_shop.build_files())
    return shared_project.root


@pytest.fixture(scope="module")
def server(root):
    with serve_http(root, "--workers", 2) as server:
        yield server


def list_workers(server):
    return [child for child in psutil.Process(server.process.pid).children() if not has_exited(child)]


@contextmanager
def route_to_worker(server, index):
    """Suspend the other worker, so that new connections go to worker `index`."""
    other = list_workers(server)[1 - index]
    other.suspend()
    wait_until(lambda: other.status() == psutil.STATUS_STOPPED)
    try:
        yield
    finally:
        other.resume()


def open_session(server):
    return {"mcp-session-id": server.post("legacy", "initialize", INITIALIZE_PARAMS).headers["mcp-session-id"]}


def start_call(server, session, params):
    """Start a legacy call, and yield the messages of its stream."""
    body, headers = build_rpc("legacy", "tools/call", params)
    with server.http.stream("POST", server.url, json=body, headers=headers | session) as response:
        yield from (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def post_to(server, index, session, message):
    """Send `message` to worker `index`, and resume the other worker once the connection is accepted."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    with route_to_worker(server, index):
        connection.request("GET", "/healthz")
        connection.getresponse().read()
    headers = build_rpc("legacy", "ping")[1] | session | {"content-type": "application/json"}
    connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}), headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status


def test_modern_approval_is_valid_once_on_any_worker(server, shop):
    def send(index, **extra):
        params = {"name": "remove", "arguments": {"id": "7"}, **extra}
        with route_to_worker(server, index):
            return server.post("modern", "tools/call", params, capabilities={"elicitation": {}}).json()

    answer = {"requestState": send(0)["result"]["requestState"], "inputResponses": {"sure": {"action": "accept"}}}
    assert not send(1, **answer)["result"]["isError"]
    assert "answered already" in send(0, **answer)["error"]["message"]
    assert shop.request_lines == ["GET /items/7", "DELETE /items/7"]


def test_legacy_answer_is_routed_to_asking_worker(server, shop):
    with route_to_worker(server, 1):
        session = open_session(server)
    with route_to_worker(server, 0):
        messages = start_call(server, session, {"name": "remove", "arguments": {"id": "7"}})
        answer = {"id": next(messages)["id"], "result": {"action": "accept"}}
    assert post_to(server, 1, open_session(server), answer) == 400
    assert post_to(server, 1, session, answer) == 202
    assert next(messages)["result"]["content"][0]["text"] == "Removed the lamp: none"


def test_legacy_cancellation_is_routed_to_running_worker(server, shop, run_in_background):
    session = open_session(server)
    with route_to_worker(server, 0):
        call = run_in_background(server.post, "legacy", "tools/call", {"name": "slow_read"}, headers=session)
        wait_until(lambda: shop.requests)
    assert post_to(server, 1, session, {"method": "notifications/cancelled", "params": {"requestId": 1}}) == 202
    assert call.result().headers["content-type"] == "text/event-stream" and "data:" not in call.result().text
    wait_until(lambda: shop.aborted)


def test_replica_serves_foreign_legacy_session_except_elicitation_answers(server, root, shop):
    session = open_session(server)
    with serve_http(root) as replica:
        assert not replica.call("greet", {"who": "Ada"}, era="legacy", headers=session)["isError"]
        messages = start_call(replica, session, {"name": "remove", "arguments": {"id": "7"}})
        assert post_to(server, 0, session, {"id": next(messages)["id"], "result": {"action": "accept"}}) == 400
        messages.close()
        replica.wait_for_log("DECLINED")
    assert shop.request_lines == ["GET /items/7"]


def test_dead_worker_is_replaced_never_without_auth_and_none_outlives_its_parent(project, shop):
    guarded = shop.build_files("secrets: [TOKEN]\nauth: {tokens: [{secret: TOKEN}]}")
    project.write(guarded)
    with serve_http(project.root, "--workers", 2, "--watch", env={"TOKEN": "the-token"}) as server:
        project.write(shop.build_files())
        server.wait_for_log("this change would remove `auth`")
        killed, survivor = list_workers(server)
        killed.kill()
        survivor.suspend()
        try:
            wait_until(lambda: has_exited(killed) and survivor.status() == psutil.STATUS_STOPPED)
            assert server.get("/metrics").status_code == 401
            assert not server.call("greet", {"who": "Ada"}, token="the-token")["isError"]
        finally:
            survivor.resume()
        workers = list_workers(server)
        assert len(workers) == 2
        server.stop(signal.SIGKILL)
        wait_until(lambda: all(map(has_exited, workers)))


@pytest.mark.anyio
async def test_client_is_notified_only_after_every_worker_reloads(project, shop):
    project.write(shop.build_files())
    with serve_http(project.root, "--workers", 2, "--watch") as server:
        behind = list_workers(server)[1]
        with route_to_worker(server, 0):
            async with server.connect("modern") as client, subscribe_to_list_changes(client) as changes:
                project.write({"flows/new.yaml": "triggers: [{name: New}]\nreturns: [new]"})
                await wait_until_async(lambda: "reloaded" in server.log)
                assert not (await client.call_tool("new", {})).is_error and changes.empty()
                behind.resume()
                assert await asyncio.wait_for(changes.get(), TIMEOUT_SECONDS) == "tools"


def test_without_watch_replacement_worker_serves_original_bundle(project, shop):
    project.write(shop.build_files())
    with serve_http(project.root, "--workers", 2) as server:
        project.write({"flows/greet.yaml": "triggers: [broken"})
        first = list_workers(server)
        for worker in first:
            worker.kill()
        wait_until(lambda: all(map(has_exited, first)))
        assert server.call("greet", {"who": "Ada"})["content"][0]["text"] == "Hello, Ada!"

"""The sealed state of a modern client's paused run, and clients without elicitation."""

import base64
import time

import pytest
from support.result import CallResult
from support.serving import serve_http, wait_until

SETTINGS = """
secrets: [ADA, BOB, STATE_KEY]
auth: {tokens: [{secret: ADA}, {secret: BOB}], state_key: STATE_KEY}
limits: {runs_in_flight: 2}
"""
SECRETS = {"ADA": "token-of-ada", "BOB": "token-of-bob", "STATE_KEY": "k" * 32}
SHORT_TIMEOUT_FLOW = """
    triggers: [{name: Hasty, parameters: {id: string}}]
    steps:
      sure:
        timeout: 1ms
        ask:
          message: "Remove {{ input.id }}?"
          parameters: {ticket: {type: string, format: uuid}, day: {type: string, format: date}}
      removed: {http: {url: "{{ vars.api }}/items/1", method: DELETE}}
    returns: [removed]
"""
KEYED = """
    triggers: [{name: Keyed, parameters: {id: string}}]
    steps:
      noted: {http: {url: "{{ vars.api }}/notes", method: POST}}
      sure: {ask: Remove it?}
      removed: {http: {url: "{{ vars.api }}/items/7", method: DELETE}, idempotent: true}
      key: {value: "{{ run.idempotency_key }}"}
    returns: ["{{ steps.key }}"]
"""


@pytest.fixture(scope="module")
def server(shared_project, shared_shop):
    shared_project.write(
        shared_shop.build_files(SETTINGS) | {"flows/hasty.yaml": SHORT_TIMEOUT_FLOW, "flows/keyed.yaml": KEYED}
    )
    with serve_http(shared_project.root, env=SECRETS) as server:
        yield server


def send(server, state=None, *, name="remove", item="7", token=SECRETS["ADA"], answer="accept", elicitation=()):
    params = {"name": name, "arguments": {"id": item}}
    if state:
        params["requestState"] = state
    if answer:
        params["inputResponses"] = {"sure": {"action": answer}}
    capabilities = {"elicitation": dict(elicitation)}
    return server.post("modern", "tools/call", params, token=token, capabilities=capabilities).json()


def pause(server, **options):
    return send(server, answer=None, **options)["result"]["requestState"]


def count_deletes(shop):
    return shop.request_lines.count("DELETE /items/7")


def test_state_is_encrypted(server, shop):
    encoded = pause(server).partition(".")[2]
    assert b"private" not in base64.urlsafe_b64decode(encoded + "==")


def test_answer_without_a_state_approves_nothing(server, shop):
    assert send(server)["result"]["resultType"] == "input_required" and not count_deletes(shop)


def test_state_without_an_answer_asks_again(server, shop):
    again = send(server, pause(server), answer=None)["result"]
    assert again["inputRequests"]["sure"]["params"]["message"] == "Remove the lamp?"
    assert shop.request_lines == ["GET /items/7"]


@pytest.mark.parametrize("change", [{"token": SECRETS["BOB"]}, {"item": "8"}, {"name": "hasty"}], ids=str)
def test_state_is_bound_to_its_call(server, shop, change):
    state = pause(server)
    error = send(server, state, **change)["error"]
    assert error["code"] == -32602 and "another caller, tool or set of arguments" in error["message"]
    assert shop.request_lines == ["GET /items/7"]
    assert not send(server, state)["result"]["isError"]


def test_tampered_state_is_rejected(server, shop):
    state = pause(server)
    changed = state[:50] + ("A" if state[50] != "A" else "B") + state[51:]
    assert send(server, changed)["error"]["code"] == -32602 and not count_deletes(shop)


@pytest.mark.parametrize(("first", "writes"), [("accept", 1), ("decline", 0)])
def test_state_is_single_use(server, shop, first, writes):
    state = pause(server)
    assert "result" in send(server, state, answer=first)
    assert "answered already" in send(server, state)["error"]["message"]
    assert count_deletes(shop) == writes


def test_answer_rejected_by_busy_server_can_be_resent(server, shop, run_in_background):
    state = pause(server)
    held = [run_in_background(server.call, "slow_read", token=SECRETS[name]) for name in ("ADA", "BOB")]
    wait_until(lambda: shop.request_lines.count("GET /held") == 2)
    assert CallResult(send(server, state)["result"]).code == "LIMIT"
    shop.released.set()
    assert not any(call.result()["isError"] for call in held)
    assert not send(server, state)["result"]["isError"] and count_deletes(shop) == 1


def test_form_uses_only_formats_that_clients_support(server):
    form = send(server, name="hasty")["result"]["inputRequests"]["sure"]["params"]["requestedSchema"]
    fields = {"ticket": {"type": "string"}, "day": {"type": "string", "format": "date"}}
    assert form == {"type": "object", "properties": fields, "required": ["ticket", "day"]}


def test_late_answer_ends_the_run(server, shop):
    state = pause(server, name="hasty")
    expired = time.time() + 0.001
    wait_until(lambda: time.time() > expired)
    assert CallResult(send(server, state, name="hasty")["result"]).code == "TIMEOUT" and not shop.requests


def test_replica_with_another_key_cannot_read_the_state(server, shared_project, shop):
    with serve_http(shared_project.root, env=SECRETS | {"STATE_KEY": "x" * 32}) as replica:
        assert "auth.state_key" in send(replica, pause(server))["error"]["message"] and not count_deletes(shop)


def test_replica_resumes_a_run_only_if_its_remaining_writes_are_idempotent(server, shared_project, shop):
    with serve_http(shared_project.root, env=SECRETS) as replica:
        state = pause(server)
        assert "another replica" in send(replica, state)["error"]["message"] and not count_deletes(shop)
        assert not send(server, state)["result"]["isError"]
        assert "another replica" in send(replica, state)["error"]["message"] and count_deletes(shop) == 1

        state = pause(server, name="keyed")
        keys = [send(each, state, name="keyed")["result"]["content"][0]["text"] for each in (replica, server)]
        assert keys[0] == keys[1] and count_deletes(shop) == 3
        assert "answered already" in send(replica, state, name="keyed")["error"]["message"]


def test_workers_reject_a_state_that_they_cannot_record(server, shared_project, shop, tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("t")
    environment = SECRETS | {"TMPDIR": str(temporary_directory)}
    with serve_http(shared_project.root, "--workers", 2, env=environment) as workers:
        shared_directory = next(temporary_directory.glob("*/*.sock")).parent
        (shared_directory / "answered.sqlite").mkdir()
        state = pause(workers)
        assert "cannot be recorded" in send(workers, state)["error"]["message"] and not count_deletes(shop)
        (shared_directory / "answered.sqlite").rmdir()
        assert ["result" in send(workers, state) for _ in range(8)] == [True] + [False] * 7 and count_deletes(shop) == 1


def test_one_token_cannot_take_every_slot(server, shop, run_in_background):
    held = run_in_background(server.call, "slow_read", token=SECRETS["ADA"])
    wait_until(lambda: "GET /held" in shop.request_lines)
    assert CallResult(server.call("greet", {"who": "Ada"}, token=SECRETS["ADA"])).code == "LIMIT"
    assert not server.call("greet", {"who": "Bob"}, token=SECRETS["BOB"])["isError"]
    shop.released.set()
    assert not held.result()["isError"]


def test_url_only_client_is_not_asked(server, shop):
    assert CallResult(send(server, elicitation={"url": {}})["result"]).code == "DECLINED" and not count_deletes(shop)


@pytest.mark.anyio
async def test_client_that_cannot_elicit_ends_the_run(server, shop, era):
    async with server.connect(era, token=SECRETS["ADA"]) as client:
        result = await client.call_tool("remove", {"id": "7"})
    assert result.is_error and "cannot ask" in result.content[0].text and not count_deletes(shop)

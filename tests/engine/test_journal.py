"""A run that is stopped after any journal entry continues from the entries so far."""

import asyncio
from copy import deepcopy
from datetime import UTC, datetime
from textwrap import dedent
from typing import NamedTuple
from uuid import uuid4

import pytest

from flowops.api import load_project
from flowops.engine.call_types import CallOptions
from flowops.engine.engine import Engine
from flowops.engine.environment import Environment
from flowops.engine.journal import Journal, WriteEntry
from flowops.flowtests.mocks import MockRuntime
from flowops.steps.runtime import Answer, StepError

FLOWS = {
    "main": """
        triggers: [{name: Main}]
        steps:
          start: {http: {url: "https://shop.test/start", method: POST, json: {at: "{{ now }}", run: "{{ run.id }}"}}}
          approval: {flow: approve}
          orders:
            for_each: "['lamp', 'flaky', 'skipped', 'rejected', 'desk']"
            when: item != 'skipped'
            concurrency: CONCURRENCY
            retry: {attempts: 2}
            on_error: continue
            flow: {id: order, args: {name: "{{ item }}"}}
          poll:
            repeat: {until: index == 2, max: 5}
            http: {url: "https://shop.test/poll/{{ index }}"}
          optional: {http: {url: "https://shop.test/rejected", method: POST}, on_error: continue}
        output:
          is_same_run: "{{ steps.start.body.json == {'at': now, 'run': run.id} }}"
          approval: "{{ steps.approval.text }}"
          orders: "{{ steps.orders }}"
          rounds: "{{ steps.poll | length }}"
          errors: "{{ errors.orders + errors.optional }}"
    """,
    "approve": """
        triggers: [{name: Approve, as: internal}]
        steps:
          limit: {http: {url: "https://shop.test/limit"}}
          form: {ask: {message: "{{ steps.limit.status }}?", parameters: {count: integer}}}
        returns: ["{{ steps.form.count }}"]
    """,
    "order": """
        triggers: [{name: Order, as: internal, parameters: {name: string}}]
        steps:
          stock: {http: {url: "https://shop.test/stock/{{ input.name }}"}}
          pay: {for_each: range(2), http: {url: "https://shop.test/pay/{{ item }}/{{ input.name }}", method: POST}}
        returns: ["{{ steps.pay | join(' ', attribute='body.url') }}"]
    """,
}


class Request(NamedTuple):
    target: str
    is_write: bool
    entry_count: int  # the length of the journal when it was sent


class ShopRuntime(MockRuntime):
    """Echoes requests, and logs them with the journal's entries. Each instance has its own time and run id."""

    def __init__(self, year, earlier_requests=()):
        super().__init__({}, datetime(year, 1, 1, tzinfo=UTC))
        self.entries, self.sent = [], []
        self._seen_targets = {request.target for request in earlier_requests}

    def generate_run_id(self):
        return str(uuid4())

    async def ask(self, question):
        self.sent.append(Request(question.step, False, len(self.entries)))
        return Answer(True, {"count": 3})

    async def send(self, request, step):
        url = (fields := request.to_json())["url"]
        self.sent.append(Request(url, step.writes, len(self.entries)))
        is_first = url not in self._seen_targets
        self._seen_targets.add(url)
        await asyncio.sleep(0)
        if url.endswith("stock/flaky") and is_first:
            raise StepError("busy", transient=True)
        status = 400 if step.writes and url.endswith("rejected") else 200
        return step.mock_response({"status": status, "body": fields})


def build_environment(root, concurrency=1, flows=FLOWS):
    (root / "flows").mkdir()
    for name, text in flows.items():
        (root / f"flows/{name}.yaml").write_text(dedent(text).replace("CONCURRENCY", str(concurrency)))
    return Environment(load_project(root).bundle, root)


def run_main(environment, runtime, replay=()):
    options = CallOptions(runtime.ask, on_entry=lambda entry: runtime.entries.append(deepcopy(entry)), replay=replay)
    return asyncio.run(Engine(environment, runtime).call(environment.bundle.callable["main"].key, {}, options))


def list_unknown_writes(entries):
    outcomes = {key: value.write.outcome for key, value in entries if type(value) is WriteEntry}
    return [key for key, outcome in outcomes.items() if outcome == "unknown"]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_run_resumed_after_any_entry_repeats_nothing_that_finished(tmp_path, concurrency):
    environment = build_environment(tmp_path, concurrency)
    expected = run_main(environment, first := ShopRuntime(2030))
    output = expected.result["structuredContent"]
    assert (output["is_same_run"], len(output["orders"]), len(output["errors"])) == (True, 3, 2)

    for entry_count in range(len(first.entries) + 1):
        entries = first.entries[:entry_count]
        # A write is sent after its first entry, and a read before its only one.
        earlier = [request for request in first.sent if request.entry_count < entry_count + request.is_write]
        outcome = run_main(environment, resumed := ShopRuntime(2031, earlier), entries)

        resent = {request.target for request in resumed.sent} & {each.target for each in earlier if each.is_write}
        assert not resent, entry_count
        unknown_count = sum(write.outcome == "unknown" for write in outcome.writes)
        assert unknown_count == len(list_unknown_writes(entries)), entry_count
        if not unknown_count:
            assert outcome.result == expected.result, entry_count
        if not unknown_count and concurrency == 1:
            targets = [request.target for request in earlier + resumed.sent]
            assert targets == [request.target for request in first.sent], entry_count


def test_a_replayed_write_prevents_a_retry_of_the_flow_that_sent_it(tmp_path):
    callee = """
        triggers: [{name: Order, as: internal}]
        steps:
          pay: {http: {url: "https://shop.test/pay", method: POST}}
          stock: {http: {url: "https://shop.test/stock/flaky"}}
        returns: [done]
    """
    caller = "triggers: [{name: Main}]\nsteps: {order: {flow: order, retry: {attempts: 2}}}\nreturns: [done]"
    environment = build_environment(tmp_path, flows={"main": caller, "order": callee})
    run_main(environment, first := ShopRuntime(2030))
    outcome = run_main(environment, resumed := ShopRuntime(2031), first.entries)
    assert [request.target for request in resumed.sent] == ["https://shop.test/stock/flaky"]
    assert [(write.step, write.outcome) for write in outcome.writes] == [("order.pay", "done")]


def test_a_write_is_recorded_before_it_is_sent_and_then_with_its_item_and_result(tmp_path):
    run_main(build_environment(tmp_path), runtime := ShopRuntime(2030))
    url = "https://shop.test/pay/1/flaky"
    (request,) = (request for request in runtime.sent if request.target == url)
    before, after = runtime.entries[request.entry_count - 1 : request.entry_count + 1]
    assert before.key == after.key == ("orders", 1, 2, "pay", 1, "$write")
    assert (before.value.write.outcome, after.value.write.outcome) == ("unknown", "done")
    assert (after.value.item, after.value.result["body"]["url"]) == (1, url)


def test_a_result_replaces_the_entries_below_it(tmp_path):
    run_main(build_environment(tmp_path), runtime := ShopRuntime(2030))
    journal = Journal(None)
    for key, value in runtime.entries:
        journal.load(key, value)
    assert [record.path for record in journal.iter_steps()] == ["start", "approval", "orders", "poll", "optional"]
    assert len(journal.writes) == sum(request.is_write for request in runtime.sent)

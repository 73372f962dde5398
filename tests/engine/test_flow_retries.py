"""A `flow` step with `retry` is retried only if that attempt of its callee performed no write."""

import asyncio

from flowops.engine.engine import Engine
from flowops.flowtests.placeholders import PlaceholderFactory
from flowops.steps.runtime import StepError

FILES = {
    "flows/go.yaml": """
        triggers: [{name: Go, parameters: {names: {type: array, items: string}}}]
        steps:
          order:
            for_each: input.names
            concurrency: 2
            retry: {attempts: 2, wait: 1ms}
            on_error: continue
            flow: {id: order, args: {name: "{{ item }}"}}
        returns: [done]
    """,
    "flows/order.yaml": """
        triggers: [{name: Order, as: internal, parameters: {name: string}}]
        steps:
          stock: {http: {url: "https://shop.example/stock"}}
          place: {http: {url: "https://shop.example/orders", method: POST}}
          status: {http: {url: "https://shop.example/status"}}
        returns: ["{{ input.name }}"]
    """,
}


class ScriptedRuntime:
    """Blocks each request in `waits` until another has been sent, and fails the requests in `faults`."""

    def __init__(self, waits, faults):
        self.waits, self.faults, self.requests = waits, faults, []

    async def send(self, request, step):
        name = f"{step.context.variables['input']['name']}.{step.path.removeprefix('order.')}"
        self.requests.append(name)
        while self.waits.get(name, name) not in self.requests:
            await asyncio.sleep(0)
        if name in self.faults:
            raise self.faults[name]
        return step.mock_response({"status": 200})

    def get_timestamp(self):
        return 0.0

    def generate_jitter(self):
        return 1.0

    async def sleep(self, seconds):
        pass


def run_and_list_requests(project, names, runtime):
    async def call():
        async with project.write(FILES).open_engine() as manager:
            engine = Engine(PlaceholderFactory(manager.bundle, project.root).get_environment({}), runtime)
            await asyncio.wait_for(engine.call(manager.bundle.callable["go"].key, {"names": names}), 10)

    asyncio.run(call())
    return runtime.requests


def test_write_is_not_resent_when_another_item_discards_its_record(project):
    waits = {"b.stock": "a.place", "a.place": "c.stock", "c.stock": "d.stock"}
    faults = {
        "a.place": StepError("refused", delivery="unsent"),
        "b.stock": StepError("gone"),
        "c.status": StepError("busy", transient=True),
        "d.stock": StepError("gone"),
    }
    assert run_and_list_requests(project, list("abcd"), ScriptedRuntime(waits, faults)).count("c.place") == 1


def test_write_of_another_item_does_not_prevent_retry(project):
    runtime = ScriptedRuntime({"a.stock": "b.place"}, {"a.stock": StepError("busy", transient=True)})
    assert run_and_list_requests(project, list("ab"), runtime).count("a.stock") == 2

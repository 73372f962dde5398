"""A server stays responsive under repeated reloads and expensive calls."""

import asyncio
from contextlib import AsyncExitStack

import psutil
import pytest
from support.serving import ERAS, serve_http, wait_until_async
from support.shop_api import ShopApi
from support.traffic import build_text_flow, build_upstream_settings, call_continuously, filter_log_events

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(600)]

BUSY = """
    triggers: [{name: Busy}]
    steps:
      api: {http: {url: "{{ vars.api }}/items/1"}}
      upstream: {mcp: {server: own, tool: who}}
      child: {command: {argv: ["true"]}}
    returns: ["%d {{ steps.api.status }} {{ steps.upstream.text | split | first }} {{ steps.child.exit_code }}"]
"""


async def measure_idle_usage(process):
    """Return the minimum of several samples, since calls in flight hold descriptors and child processes."""
    samples = []
    for _ in range(40):
        samples.append((process.memory_info().rss, process.num_fds(), len(process.children()), process.num_threads()))
        await asyncio.sleep(0.05)
    return map(min, zip(*samples, strict=True))


async def test_200_reloads_fail_no_call_and_leak_nothing(project):
    def build_files(number):
        # Every 20th changes the upstream's settings, and every 10th adds one watched directory and removes another.
        settings = f'vars: {{api: "{shop.url}"}}\n' + build_upstream_settings(f"v{number // 20}")
        # This text makes each bundle 256 KiB, so that a leaked bundle is measurable.
        large_flow = build_text_flow(f"{number} " * (2**18 // len(f"{number} ")), "Ballast")
        changed = {"flows/ballast.yaml": large_flow, "flows/busy.yaml": BUSY % number}
        return ({"flowops.yaml": settings} if number % 20 == 0 else {}) | changed

    with ShopApi() as shop:
        project.write(build_files(0) | {"flows/0/say.yaml": build_text_flow("steady")})
        assert (await asyncio.to_thread(project.run_cli, "mcp", "sync")).exit_code == 0
        with serve_http(project.root, "--watch") as server:
            process, usage = psutil.Process(server.process.pid), {}
            async with AsyncExitStack() as stack:
                clients = [await stack.enter_async_context(server.connect(era)) for era in ERAS]
                busy = [await stack.enter_async_context(call_continuously(client, "busy", 0.02)) for client in clients]
                for client in clients:
                    await stack.enter_async_context(call_continuously(client, "say", 0.02))
                for number in range(1, 201):
                    if number % 10 == 0:
                        (project.root / f"flows/{number - 10}").rename(project.root / f"flows/{number}")
                    project.write(build_files(number))
                    await busy[number % 2].wait_for_text(f"{number} 200 v{number // 20} 0")
                    if number in (70, 200):
                        usage[number] = list(await measure_idle_usage(process))
            assert len(filter_log_events(server, "reload")) >= 200
            assert not filter_log_events(server, "reload_failed")
    print("memory, files, children and threads:", usage)
    memory, files_open, children, threads = (late - early for early, late in zip(usage[70], usage[200], strict=True))
    assert memory < 12 * 2**20
    assert files_open <= 6
    assert children <= 1
    assert threads <= 4


HEAVY = {
    "loops": "{% for a in input.items %}{% for b in input.items %}{% for c in input.items %}"
    "{% endfor %}{% endfor %}{% endfor %}",
    "output": "{% for a in input.items %}{% for b in input.items %}{{ input.text }}{% endfor %}{% endfor %}",
    "filters": "{% for a in input.items %}{{ input.items | sort | unique | join | length }}{% endfor %}",
    "searches": "{% for a in input.items %}{% if -1 in input.items %}!{% endif %}{% endfor %}",
    "growth": "{{ input.text | replace('x', input.text) | length }}",
}


@pytest.mark.parametrize("template", HEAVY.values(), ids=HEAVY)
async def test_huge_template_is_aborted(project, template):
    parameters = "{items: {type: array, items: {type: integer}}, text: string}"
    heavy = f'triggers: [{{name: Heavy, parameters: {parameters}}}]\nreturns: ["{template}"]'
    project.write({"flows/heavy.yaml": heavy, "flows/say.yaml": build_text_flow("1")})
    arguments = {"items": list(range(200_000)), "text": "x" * 500_000}
    with serve_http(project.root) as server:
        async with server.connect() as client, call_continuously(client, interval=0.05) as traffic:
            process = psutil.Process(server.process.pid)
            before = process.cpu_times().user
            result = await asyncio.to_thread(server.call, "heavy", arguments)
            cpu_seconds = process.cpu_times().user - before
            await traffic.wait_for_calls()
    print(f"{cpu_seconds:.2f} s of processor time")
    assert '"LIMIT"' in result["content"][1]["text"]
    assert cpu_seconds < 5  # each would take minutes or gigabytes if it ran to its end


async def test_long_computation_yields_to_other_callers(project):
    heavy = """
        triggers: [{name: Heavy, parameters: {items: {type: array, items: {type: integer}}}}]
        steps:
          each:
            for_each: input.items
            template: "{% for a in input.items %}{% if a == item %}{{ a }}{% endif %}{% endfor %}"
        returns: ["{{ steps.each | length }}"]
    """
    project.write({"flows/heavy.yaml": heavy, "flows/say.yaml": build_text_flow("1")})
    with serve_http(project.root) as server:
        async with server.connect() as client, call_continuously(client) as traffic, server.connect() as other:
            slow = asyncio.create_task(other.call_tool("heavy", {"items": list(range(10_000))}))
            await wait_until_async(lambda: "flowops_runs_in_flight 1.0" in server.get("/metrics").text)
            await traffic.wait_for_calls(10)
            assert not slow.done()
            slow.cancel()

"""Continuous client traffic, and the flows and commits that reload tests share."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from support.serving import wait_until_async

SMALL_UPSTREAM = Path(__file__).with_name("small_upstream.py")


def build_text_flow(text, trigger="Say"):
    """Return a flow whose only trigger returns `text`."""
    return f'triggers: [{{name: {trigger}}}]\nreturns: ["{text}"]\n'


def publish(project, files, *, compile_first=True):
    """Write `files`, compile if `compile_first`, commit, and return the commit hash."""
    project.write(files)
    if compile_first:
        result = project.run_cli("compile")
        assert result.exit_code == 0, result.stdout + result.stderr
    if not (project.root / ".git").exists():
        project.run_git("init", "--initial-branch=main")
        project.write({".gitignore": ".flowops/\n"})
    return project.commit()


def filter_log_events(server, name):
    return [record for record in server.records if record.get("event") == name]


async def wait_for_reload_failure(server, reason):
    """Wait for a `reload_failed` event that contains `reason`, and return its log record."""
    (*_, record) = await wait_until_async(
        lambda: [r for r in filter_log_events(server, "reload_failed") if reason in str(r)], reason
    )
    assert server.get("/readyz").json()["last_reload_failed"]
    return record


async def call_for_text(client, tool, arguments=None):
    result = await client.call_tool(tool, arguments or {})
    assert not result.is_error, result.content
    return " ".join(block.text for block in result.content)


class TrafficLog:
    """The responses and exceptions of continuous calls."""

    def __init__(self):
        self.responses = []
        self.failures = []

    @property
    def versions(self):
        """The responses without consecutive duplicates."""
        return [
            response
            for index, response in enumerate(self.responses)
            if index == 0 or response != self.responses[index - 1]
        ]

    async def wait_for_text(self, text):
        await wait_until_async(lambda: self.failures or self.responses[-1:] == [text], f"the response {text!r}")
        assert not self.failures

    async def wait_for_calls(self, count=5):
        expected_count = len(self.responses) + count
        await wait_until_async(lambda: self.failures or len(self.responses) >= expected_count, "more calls")
        assert not self.failures


@asynccontextmanager
async def call_continuously(client, tool="say", interval=0.005):
    """Call `tool` in a loop and yield the `TrafficLog`; any failed call fails the test."""
    traffic, stop = TrafficLog(), asyncio.Event()

    async def call():
        while not stop.is_set():
            try:
                traffic.responses.append(await call_for_text(client, tool))
            except Exception as error:
                traffic.failures.append(error)
            await asyncio.sleep(interval)

    task = asyncio.create_task(call())
    try:
        await traffic.wait_for_calls(1)
        yield traffic
    finally:
        stop.set()
        await task
    assert not traffic.failures


def build_upstream_settings(word, script=SMALL_UPSTREAM):
    """Return the `servers` setting for a server `own`, whose tool `who` returns `word` and its process id."""
    return f"servers: {{own: {json.dumps({'command': sys.executable, 'args': [str(script), word]})}}}\n"

"""Renders a tool's views in a browser page, hosted by the official AppBridge."""

import asyncio
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from flowops.engine.manager import EngineManager
from flowops.views.resources import build_tool_meta, read_resource


@cache
def _bundle_host_script():
    esbuild = shutil.which("esbuild")
    assert esbuild, "esbuild is not on PATH; `make e2e` installs it"
    node_modules = Path(esbuild).parent.parent
    command = [esbuild, "--bundle", "--log-level=error", Path(__file__).with_suffix(".js")]
    environment = {**os.environ, "NODE_PATH": str(node_modules)}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


class AppHost:
    """An MCP Apps host in a Playwright page, which calls the tools of one bundle."""

    def __init__(self, page, bundle, root):
        self.page, self._bundle, self._root = page, bundle, root
        self.view = page.frame_locator("iframe")
        page.expose_function("callTool", lambda tool, arguments: json.dumps(self.call(tool, json.loads(arguments))))
        page.add_script_tag(content=_bundle_host_script())

    def call(self, tool, arguments):
        async def call_once():
            manager = EngineManager(self._bundle, self._root)
            try:
                return (await manager.call(self._bundle.callable[tool].key, arguments)).result
            finally:
                await manager.aclose()

        # Playwright's event loop occupies this thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, call_once()).result()

    def mount(self, tool, **context):
        """Load the view resource of `tool` into the frame, with `context` as the host context."""
        entry = self._bundle.callable[tool]
        resource = read_resource(self._bundle, [entry], build_tool_meta(self._bundle, entry)["ui"]["resourceUri"])
        context = {"theme": "light", "locale": "en-GB", "timeZone": "UTC", **context}
        self.page.evaluate("([resource, context]) => mount(resource, context)", [resource, context])

    def show(self, tool, arguments=None, **context):
        """Mount the view, send it the input and result of one call, and return its frame locator."""
        self.mount(tool, **context)
        self.page.evaluate("text => bridge.sendToolInput({arguments: JSON.parse(text)})", json.dumps(arguments or {}))
        self.page.evaluate("text => bridge.sendToolResult(JSON.parse(text))", json.dumps(self.call(tool, arguments)))
        self.view.get_by_text("Loading…").wait_for(state="detached")
        return self.view

    def wait_for_resize(self):
        """Wait until the height of the frame equals the height of its content."""
        frame = self.page.locator("iframe").element_handle().content_frame()
        frame.wait_for_function(
            "() => innerHeight === Math.ceil(document.documentElement.getBoundingClientRect().height)"
        )

    def save_screenshot(self, path):
        self.wait_for_resize()
        self.page.locator("iframe").screenshot(path=path)

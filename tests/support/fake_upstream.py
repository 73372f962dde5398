"""A project whose flows call the server in upstream_server.py."""

import json
import subprocess
import sys

from support import upstream_server

PROGRAM = [sys.executable, "-S", upstream_server.__file__]
FLOW = """
    triggers:
      - {name: Echo, parameters: {text: string, count: {type: integer, optional: true}}}
      - {name: Act, parameters: {how: string}}
      - {name: Hurry, parameters: {how: string}}
      - {name: Write, parameters: {how: string}}
    steps:
      echo:
        only: [Echo]
        mcp: {server: fake, tool: echo, args: {text: "{{ input.text }}", count: "{{ input.count }}"}}
      act:
        only: [Act]
        mcp: {server: fake, tool: act, args: {how: "{{ input.how }}"}}
      hurry:
        only: [Hurry]
        timeout: 300ms
        mcp: {server: fake, tool: act, args: {how: "{{ input.how }}"}}
      write:
        only: [Write]
        retry: {attempts: 3, wait: 1ms}
        mcp: {server: fake, tool: write, args: {how: "{{ input.how }}"}}
    output:
      said: "{{ steps.echo.data or (steps.act or steps.hurry or steps.write).text }}"
"""


class FakeUpstream:
    """Configures a project to call upstream_server.py as the server `fake`, and controls that server."""

    def __init__(self, project):
        self.project = project
        self.process = None
        self.port = 0
        self.options = ()
        pin = {"version": 1, "tools": upstream_server.TOOLS}
        project.write({"flows/calls.yaml": FLOW, "schemas/servers/fake.json": json.dumps(pin)})
        self.configure_stdio()

    def write_settings(self, server, **other_settings):
        self.project.write({"flowops.yaml": json.dumps({"servers": {"fake": server}, **other_settings})})

    def configure_stdio(self, *options, env=None, **other_settings):
        self.write_settings(
            {"command": PROGRAM[0], "args": [*PROGRAM[1:], *options], "env": env or {}}, **other_settings
        )

    def serve_http(self, *options, env=None):
        self.options, self.env = options, env
        self.restart()
        self.write_settings({"url": self.url})

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    def restart(self):
        self.stop()
        command = [*PROGRAM, *self.options, "--http", str(self.port)]
        self.process = subprocess.Popen(command, cwd=self.project.root, env=self.env, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def stop(self):
        if self.process:
            with self.process:
                self.process.kill()

    def set_tools(self, **changed):
        """Merge `changed` into the tools that the server lists; None removes a tool."""
        tools = upstream_server.TOOLS
        listed = {name: tools.get(name, {}) | edit for name, edit in (tools | changed).items() if edit is not None}
        self.project.write({"tools.json": json.dumps(listed)})

    def read_events(self, start):
        """Return the lines of events.log that begin with `start`."""
        log = self.project.root / "events.log"
        return [line for line in (log.read_text() if log.exists() else "").splitlines() if line.startswith(start)]

    @property
    def pids(self):
        return [int(line.split()[1]) for line in self.read_events("start")]

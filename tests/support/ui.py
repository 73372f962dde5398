"""Runs a real `flowops ui`, and defines the flows that its tests share."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import httpx2

from support.project import FLOWOPS

TIMEOUT_SECONDS = 60

WEATHER = """\
# The forecast.
name: Weather
description: Says how warm it is in a café.
triggers:
  - name: Get weather  # the main way in
    parameters:
      city: string
      days: {type: number, default: 1.0, maximum: 7}
  - name: Lookup weather
    parameters:
      code: integer
steps:
  by_city:
    only: [Get weather]
    template: "Warm in {{ input.city }} for {{ input.days }}"
  by_code:
    only: [Lookup weather]  # stations have codes
    template: "Cold at {{ input.code }}"
returns:
  # The answer comes first.
  - "{{ steps.by_city or steps.by_code }}"
  - 'Have a nice day'  # manners
"""

REFUND = """\
triggers:
  - name: Refund
    description: Pays an order back.
    parameters: {order: integer}
steps:
  order:
    http: {url: "API/orders/{{ input.order }}"}
  approval:
    ask: "Refund {{ steps.order.body.total }}?"
  pay:
    http: {method: POST, url: "API/refunds", json: {order: "{{ input.order }}"}}
returns:
  - "Refunded: {{ steps.pay.status }}"
"""

TABLE = """\
triggers:
  - name: List people
    description: Shows people.
views:
  - layout: table  # the main view
    title: People
    rows: [{name: Ada, age: 36.0}, {name: Alan, age: 41}]
    actions:
      - {label: Greet, trigger: List people}
"""


class UiProcess:
    """A running `flowops ui` process, with an authenticated client of its API."""

    def __init__(self, process):
        self.process = process
        self.link = process.stdout.readline().strip()
        self.origin, _, self.token = self.link.partition("/#token=")
        assert self.token, "flowops ui did not start"
        headers = {"authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(
            base_url=self.origin, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False, verify=False
        )

    def get_flow(self, flow_id):
        return self.http.get("/api/flow", params={"id": flow_id}).raise_for_status().json()

    def edit(self, flow_id, *, version=None, allow_errors=False, **edit):
        version = version or self.get_flow(flow_id)["version"]
        request = {"flow": flow_id, "version": version, "edit": edit, "allow_errors": allow_errors}
        return self.http.post("/api/edit", json=request)

    def run(self, **request):
        """Start a run, and return its events."""
        response = self.http.post("/api/run", json={"arguments": {}} | request).raise_for_status()
        return list(map(json.loads, response.text.splitlines()))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(TIMEOUT_SECONDS)


@contextmanager
def start_ui(root, arguments=("--no-open",), env=None):
    """Yield a `UiProcess` for `root`, then assert that it stops cleanly and logs no traceback."""
    with tempfile.TemporaryFile("w+") as log:
        options = {"cwd": root, "env": os.environ | (env or {}), "stdout": subprocess.PIPE, "stderr": log, "text": True}
        with subprocess.Popen([*FLOWOPS, "ui", *arguments], **options) as process:
            try:
                ui = UiProcess(process)
                with ui.http:
                    yield ui
                    assert ui.stop() == 0
            finally:
                process.kill()
                log.seek(0)
                sys.stderr.write(logged := log.read())
    assert "Traceback" not in logged

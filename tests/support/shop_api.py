"""The API and the flows that tests of a running server share."""

import select
import threading

from support.mock_server import DROP, MockServer

ITEM = {"name": "the lamp", "cost": "kept private"}
FLOWS = {
    "flows/greet.yaml": """
        triggers:
          - name: Greet
            description: Says hello.
            aliases: [say_hello]
            parameters: {who: string}
        returns: ["Hello, {{ input.who }}!"]
    """,
    "flows/slow.yaml": """
        triggers: [{name: Slow read}, {name: Slow write}]
        steps:
          read: {only: [Slow read], http: {url: "{{ vars.api }}/held"}}
          write: {only: [Slow write], http: {url: "{{ vars.api }}/held", method: POST}}
        returns: [finished]
    """,
    "flows/remove.yaml": """
        triggers:
          - name: Remove
            parameters: {id: string}
        steps:
          found: {http: {url: "{{ vars.api }}/items/{{ input.id }}"}}
          sure:
            ask:
              message: "Remove {{ steps.found.body.name }}?"
              parameters: {reason: {type: string, default: none}}
          removed: {http: {url: "{{ vars.api }}/items/{{ input.id }}", method: DELETE}}
        returns: ["Removed {{ steps.found.body.name }}: {{ steps.sure.reason }}"]
    """,
}


class ShopApi(MockServer):
    """A mock server that responds with `ITEM`, and to `/held` only once the `released` event is set."""

    def __init__(self):
        super().__init__(default=ITEM)
        self.released = threading.Event()
        self.aborted, self.completed = [], []  # the request lines of `/held`, by outcome
        self.on("/held", self._respond_when_released)

    def reset(self):
        self.released.clear()
        for log in (self.requests, self.aborted, self.completed):
            log.clear()

    def build_files(self, settings=""):
        """Return the files of a project whose flows call this API."""
        return FLOWS | {"flowops.yaml": f'vars: {{api: "{self.url}"}}\n{settings}'}

    def _respond_when_released(self, request):
        request_line = f"{request.method} {request.target}"
        while not self.released.is_set():
            if select.select([request.socket], [], [], 0.02)[0]:  # readable once either side has closed it
                self.aborted.append(request_line)
                return DROP
        self.completed.append(request_line)
        return ITEM

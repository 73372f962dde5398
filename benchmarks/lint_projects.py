"""Projects for the lint benchmark, shaped unlike the one that the other benchmarks share."""

import json
from pathlib import Path

CALL_DEPTH = 20

_SETTINGS = """\
name: shop
vars: {region: eu, search: {env: SEARCH_URL, default: "https://search.example.com"}}
secrets: [SHOP_TOKEN, LLM_KEY]
apis:
  shop: {url: "https://shop.example.com/v2", headers: {Authorization: "Bearer {{ secrets.SHOP_TOKEN }}"}}
servers:
  desk: {url: "https://desk.example.com/mcp"}
models:
  default: {url: "https://llm.example.com/v1", model: small, api_key: "{{ secrets.LLM_KEY }}"}
"""

_HTTP = """\
triggers:
  - name: Find orders NNN
    description: Find the orders of shop NNN.
    parameters:
      customer: {type: string, pattern: "^c-[0-9]+$", description: The customer's id}
      state: {type: string, enum: [open, paid, sent], optional: true}
steps:
  found:
    retry: {attempts: 3}
    http:
      api: shop
      path: /shops/NNN/customers/{{ input.customer }}/orders
      query: {state: "{{ input.state }}", region: "{{ vars.region }}"}
      schema:
        type: array
        items: {type: object, required: [id, total_NNN], properties: {id: {type: string}, total_NNN: {type: number}}}
  none: {when: not steps.found.body, fail: Shop NNN has no such orders.}
  notes:
    for_each: steps.found.body | selectattr('total_NNN', 'gt', NNN) | list
    on_error: continue
    http: {url: "{{ vars.search }}/notes/NNN/{{ item.id }}"}
returns:
  - |
    {% for order in steps.found.body %}
    {{ loop.index }}. {{ order.id }}: {{ order.total_NNN | round(2) }}
    {% endfor %}
    {{ steps.notes | length }} notes
"""

_MCP = """\
triggers:
  - name: Triage ticket NNN
    description: Sort a ticket of queue NNN.
    parameters: {id: integer}
steps:
  ticket: {mcp: {server: desk, tool: read_NNN, args: {id: "{{ input.id }}", fields: [title, body]}}}
  verdict:
    llm:
      prompt: "Queue NNN. How urgent is this? {{ steps.ticket.data.title }}"
      schema: {type: object, required: [urgency], properties: {urgency: {type: integer, maximum: NNN}}}
  sure: {when: steps.verdict.data.urgency > NNN, ask: {message: "Escalate {{ input.id }} in queue NNN?"}}
output: {title: "{{ steps.ticket.data.title }}", urgency: "{{ steps.verdict.data.urgency }}"}
"""

_CALLER = """\
triggers: [{name: Review ticket NNN, description: Review in queue NNN., parameters: {id: integer}}]
steps:
  inner: {flow: {id: CALLEE, args: {id: "{{ input.id + NNN }}"}}}
output: {title: "NNN: {{ steps.inner.data.title }}", urgency: "{{ steps.inner.data.urgency }}"}
"""

_VIEW = """\
triggers: [{name: Show stock NNN, description: Show the stock of shop NNN.}]
steps:
  stock: {http: {api: shop, path: /shops/NNN/stock}}
views:
  - layout: table
    title: Stock of shop NNN
    rows: "{{ steps.stock.body.items_NNN }}"
    columns: [name, {key: count, type: number}]
    actions: [{label: Review, flow: CALLEE, args: {id: "{{ item.ticket }}"}}]
"""


def _make_pinned_tool(n: int) -> dict:
    fields = {f"field_{k}": {"type": "string", "description": f"Field {k} of queue {n}."} for k in range(20)}
    arguments = {"id": {"type": "integer"}, "fields": {"type": "array", "items": {"type": "string"}}}
    return {
        "description": f"Read a ticket of queue {n}.",
        "inputSchema": {"type": "object", "required": ["id"], "properties": arguments},
        "outputSchema": {"type": "object", "required": ["title"], "properties": {"title": {"type": "string"}} | fields},
        "annotations": {"readOnlyHint": True},
    }


def _write(root: Path, files: dict[str, str]) -> Path:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def generate_mixed_project(root: Path, flows: int) -> Path:
    """A quarter each of HTTP flows, MCP and LLM flows, chains of flows that call flows, and views."""
    pin = {"version": 1, "tools": {f"read_{n}": _make_pinned_tool(n) for n in range(flows)}}
    files = {"flowops.yaml": _SETTINGS, "schemas/servers/desk.json": json.dumps(pin, indent=2)}
    for n in range(flows // 4):
        callee = f"review/{n - 1}" if n % CALL_DEPTH else f"triage/{n}"
        for directory, text in (("orders", _HTTP), ("triage", _MCP), ("review", _CALLER), ("stock", _VIEW)):
            files[f"flows/{directory}/{n}.yaml"] = text.replace("NNN", str(n)).replace("CALLEE", callee)
    return _write(root, files)


def generate_long_flow_project(root: Path, steps: int) -> Path:
    """One flow, with a trigger for every five steps: a read, a guard, a loop, a write and a template."""
    triggers, parts, returns = [], {}, []
    for n in range(steps // 5):
        triggers.append({"name": f"Job {n}", "description": f"Job {n}.", "parameters": {f"id_{n}": "string"}})
        own = {
            f"read_{n}": {"http": {"url": f"https://example.com/{n}/{{{{ input.id_{n} }}}}"}},
            f"guard_{n}": {"when": f"not steps.read_{n}.body", "fail": f"Job {n} is empty."},
            f"names_{n}": {"for_each": f"steps.read_{n}.body", "value": "{{ item.name }}"},
            f"write_{n}": {
                "http": {"method": "PUT", "url": "https://a.example/", "json": f"{{{{ steps.names_{n} }}}}"}
            },
            f"text_{n}": {"template": f"Job {n}: {{{{ steps.write_{n}.status }}}}"},
        }
        parts |= {step_id: {"only": [f"Job {n}"], **step} for step_id, step in own.items()}
        returns.append({"only": [f"Job {n}"], "text": f"{{{{ steps.text_{n} }}}}"})
    flow = {"triggers": triggers, "steps": parts, "returns": returns}
    return _write(root, {"flows/long.yaml": json.dumps(flow, indent=1)})

"""The `idempotency-key` rule, reported by `analysis/idempotency.py` and the settings check."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "idempotency-key",
    "error",
    "Two writes would send the same idempotency key.",
    """
An API applies the first request with a given key and replays its response for the rest, so the other writes are lost
while the run reports success. Send `{{ run.idempotency_key }}`, which differs for each step, item and iteration, and
stays the same across retries.

The rule checks `Idempotency-Key` and its variants in headers, query strings, bodies and MCP arguments. It reports a key
that is constant (as any key in `apis` is), that does not vary in a loop, or that two steps send to one host, including
through the flows that they call. It is a warning where sharing may be harmless: under different `when` conditions, with
a host that varies, or in a nested field that may be data. Polling with an identical request, and resending under
`when: errors.ID`, are accepted.
""",
    """
triggers: [{name: Refund, parameters: {orders: {type: array, items: string}}}]
steps:
  refund:
    for_each: input.orders
    http:
      url: https://pay.example.com/refunds
      headers: {Idempotency-Key: "{{ run.id }}"}
      json: {order: "{{ item }}"}
returns: [Refunded.]
""",
    prevents_compilation=False,
)

format: 1
name: Orders
description: Look at orders, and refund them.
triggers:
  - name: Show order
    when_to_use: The user gives an id.
    aliases: [get_order]
    parameters:
      id: {type: integer, minimum: 1, description: The order's id}
  - name: Refund order
    tool: refund
    scopes: [orders]
    parameters: {id: integer}
  - {name: Old refund, active: false, parameters: {id: integer}}
steps:
  order:
    http: {url: "{{ vars.catalogue }}/orders/{{ input.id }}", query: {region: "{{ vars.region }}"}}
    retry: {attempts: 2, wait: 1s}
    timeout: 5s
    share: true
  stock:
    for_each: steps.order.body.items
    concurrency: 2
    on_error: continue
    mcp: {server: stock, tool: count, args: {sku: "{{ item }}"}}
  summary:
    llm: {prompt: "Summarise {{ steps.order.body }}", max_tokens: 50}
  closed:
    when: steps.order.body.closed
    fail: The order is closed.
  sure:
    only: [Refund order]
    ask: {message: Refund it?, parameters: {reason: string}}
  refunded:
    only: [Refund order]
    http: {api: crm, path: /refunds, method: POST, json: {id: "{{ input.id }}", reason: "{{ steps.sure.reason }}"}}
  logged:
    command: {argv: [git, log, "-1"]}
    read_only: true
    repeat: {until: result.exit_code == 0, max: 2}
  listed:
    flow: {id: shared/bullets, args: {lines: "{{ steps.stock | map(attribute='text') }}"}}
returns:
  - "{{ steps.summary.text }}"
  - {text: "{{ steps.listed.text }}", when: steps.logged}

tests:
  - name: shows an order
    tool: get_order
    arguments: {id: 7}
    mocks:
      order: [{status: 503}, {status: 200, body: {items: [lamp], closed: false}}]
      stock: {content: [{type: text, text: 3 left}]}
      summary: {text: One lamp.}
      logged: {stdout: done}
    expect:
      text: [One lamp., "- 3 left\n"]
      calls: {stock: [{args: {sku: lamp}}]}
  - name: a refusal refunds nothing
    tool: refund
    arguments: {id: 7}
    mocks:
      order: {status: 200, body: {items: [], closed: false}}
      summary: {text: Nothing.}
      sure: {decline: true}
    expect: {error: DECLINED}

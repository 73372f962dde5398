tests:
  - name: sums up the orders of one status, and gives each a button
    tool: list_orders
    arguments: {status: delivered}
    expect:
      views:
        - stats: [{value: 2}, {value: 9}, {value: 2107}]
        - title: Recent orders
          rows: [{id: A-1043}, {id: A-1042}]
          itemActions:
            - [{tool: show_order, args: {id: A-1043}}]
            - [{tool: show_order, args: {id: A-1042}}]
  - name: reads as a Markdown table where there is no app
    tool: list_orders
    expect:
      contains: "| A-1047 | Juniper Café | 2026-03-14 | pending | 184.5 |"
  - name: shows one order
    tool: show_order
    arguments: {id: A-1042}
    expect:
      views:
        - title: Maple Bakery
          stats: [{value: 2}, {value: "57.80"}, {value: Delivered}]
  - name: says when there is no such order
    tool: show_order
    arguments: {id: A-1}
    expect:
      error: EXECUTION_ERROR
      contains: There is no order A-1.

# A table, with a button on each row that calls this flow's other trigger.
name: Orders
description: Look through a shop's recent orders.
triggers:
  - name: List orders
    description: Show recent orders in a table.
    parameters:
      status: {type: string, enum: [pending, shipped, delivered, cancelled], optional: true}
  - name: Show order
    description: Show the figures of one order.
    parameters:
      id: {type: string, description: "The order's number, such as A-1042"}
steps:
  orders:
    value:
      - {id: A-1047, customer: Juniper Café, placed: 2026-03-14, status: pending, items: 3, total: 184.5}
      - {id: A-1046, customer: Harbour Books, placed: 2026-03-13, status: shipped, items: 12, total: 1260.75}
      - {id: A-1045, customer: Atlas Cycles, placed: 2026-03-11, status: shipped, items: 1, total: 92.25}
      - {id: A-1044, customer: Fern & Field, placed: 2026-03-09, status: cancelled, items: 4, total: 310.4}
      - {id: A-1043, customer: Studio Norte, placed: 2026-03-06, status: delivered, items: 7, total: 2048.9}
      - {id: A-1042, customer: Maple Bakery, placed: 2026-03-02, status: delivered, items: 2, total: 57.8}
  listed:
    only: [List orders]
    for_each: steps.orders
    when: not input.status or item.status == input.status
    value: "{{ item }}"
  found:
    only: [Show order]
    for_each: steps.orders
    when: item.id == input.id
    value: "{{ item }}"
  unknown:
    only: [Show order]
    when: not steps.found
    fail: "There is no order {{ input.id }}."
views:
  - layout: stat-card
    only: [List orders]
    stats:
      - {label: Orders, value: "{{ steps.listed | length }}"}
      - {label: Items, value: "{{ steps.listed | sum(attribute='items') }}"}
      - {label: Sales (€), value: "{{ steps.listed | sum(attribute='total') | round | int }}"}
  - layout: table
    only: [List orders]
    title: Recent orders
    rows: "{{ steps.listed }}"
    columns:
      - {key: id, header: Order}
      - {key: customer, header: Customer}
      - {key: placed, header: Placed, type: date}
      - {key: status, header: Status, type: badge}
      - {key: total, header: Total (€), type: number}
    actions:
      - {label: Details, trigger: Show order, args: {id: "{{ item.id }}"}}
  - layout: stat-card
    only: [Show order]
    title: "{{ steps.found[0].customer }}"
    stats:
      - {label: Items, value: "{{ steps.found[0].items }}"}
      - {label: Total (€), value: "{{ '%.2f' | format(steps.found[0].total) }}"}
      - {label: Status, value: "{{ steps.found[0].status | capitalize }}"}

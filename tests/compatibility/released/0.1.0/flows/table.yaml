triggers: [{name: Order table, description: Orders as a table.}]
views:
  - layout: table
    rows: [{id: 7, state: open}]
    columns: [{key: id, header: Order, type: number}, {key: state, type: badge}]
    actions: [{label: Show, flow: orders, trigger: Show order, args: {id: "{{ item.id }}"}}]

tests:
  - name: shows the day, with a button for the week
    tool: service_health
    expect:
      contains: "- Requests: 48210 (+12%)"
      views:
        - title: The last day
          actions: [{tool: service_health, args: {period: week}}]
  - name: shows the week, with no button
    tool: service_health
    arguments: {period: week}
    expect:
      views: [{title: The last week, actions: []}]

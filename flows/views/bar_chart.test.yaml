tests:
  - name: hands the bars to the page
    tool: draw_bar_chart
    arguments: {title: Tickets, bars: [{label: Billing, value: 12}]}
    expect:
      views:
        - {layout: html, title: Tickets, data: {bars: [{label: Billing, value: 12}]}}

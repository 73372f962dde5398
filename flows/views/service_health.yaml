# Stat cards, with a button that asks for the figures again.
name: Service health
triggers:
  - name: Service health
    description: Show how the service did in the last day or week.
    parameters:
      period: {type: string, enum: [day, week], default: day}
steps:
  figures:
    value:
      day:
        - {label: Requests, value: 48210, change: +12%}
        - {label: Cache hits, value: 91.4%, change: -2.1%}
        - {label: Uptime, value: 99.98%, change: 0%}
        - {label: Deploys, value: 7, change: 2}
      week:
        - {label: Requests, value: 301554, change: +4%}
        - {label: Cache hits, value: 93.0%, change: +0.6%}
        - {label: Uptime, value: 99.95%, change: -0.02%}
        - {label: Deploys, value: 31, change: -3}
views:
  - layout: stat-card
    title: "The last {{ input.period }}"
    stats: "{{ steps.figures[input.period] }}"
    actions:
      - {label: Compare with the week, when: "input.period == 'day'", args: {period: week}}

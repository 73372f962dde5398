# Your own page as a view. It is never templated: it reads `flowops.data`.
name: Bar chart
triggers:
  - name: Draw bar chart
    description: Show some labelled numbers as a bar chart.
    parameters:
      title: string
      bars:
        type: array
        minItems: 1
        items:
          type: object
          properties:
            label: string
            value: {type: number, minimum: 0}
views:
  - layout: html
    title: "{{ input.title }}"
    file: bar_chart.html
    data: {bars: "{{ input.bars }}"}

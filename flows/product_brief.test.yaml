tests:
  - name: chains the templates, with the default audience and tone
    tool: draft_launch_brief
    arguments: {product: Lamp}
    expect:
      contains:
        - "# Launch brief: Lamp"
        - Position Lamp for developers.
        - in a plain tone
  - name: serves the same text as a prompt
    tool: launch_brief
    arguments: {product: Lamp, audience: students, tone: bold}
    expect:
      contains: [Position Lamp for students., in a bold tone]

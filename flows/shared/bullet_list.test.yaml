# An internal trigger has no tool name, so its tests name the trigger.
tests:
  - name: puts each item on its own line
    trigger: Bullet list
    arguments: {items: [one, two]}
    expect:
      text: "- one\n- two\n"

# A sub-flow: `as: internal` keeps it out of the tool list.
name: Bullet list
description: Lay lines of text out as a Markdown list.
triggers:
  - name: Bullet list
    as: internal
    parameters:
      items: {type: array, items: string}
returns:
  - |
    {% for line in input.items %}
    - {{ line }}
    {% endfor %}

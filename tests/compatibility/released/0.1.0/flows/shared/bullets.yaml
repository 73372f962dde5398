triggers:
  - {name: Bullets, as: internal, parameters: {lines: {type: array, items: string}}}
steps:
  text: {template: {file: bullets.md}}
returns: ["{{ steps.text }}"]

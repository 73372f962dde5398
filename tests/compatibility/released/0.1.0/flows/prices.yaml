triggers:
  - {name: Café prices, description: Prices with tax., parameters: {rate: {type: number, default: 0.5}}}
  - {name: Ask about prices, as: prompt}
steps:
  prices:
    for_each: "[2, 4]"
    value: "{{ item * (1 + input.rate | default(0)) }}"
  listed:
    flow: {id: shared/bullets, args: {lines: "{{ steps.prices | map('string') }}"}}
returns: ["{{ steps.listed.text }}"]
output: {prices: "{{ steps.prices }}"}

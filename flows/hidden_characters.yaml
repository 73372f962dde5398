# Calls a tool of the upstream server `unicode`. Lint checks the argument and the fields of the
# result against its pin, schemas/servers/unicode.json, without starting it.
name: Hidden characters
triggers:
  - name: Find hidden characters
    description: Find the invisible characters in a text, such as zero-width spaces and direction marks.
    when_to_use: Two texts look the same but do not match, or pasted text behaves oddly.
    parameters:
      text: {type: string, maxLength: 10000, description: The text to look through}
steps:
  described:
    mcp:
      server: unicode
      tool: describe_characters
      args: {text: "{{ input.text }}"}
  hidden:
    for_each: steps.described.data.characters
    when: item.category == 'Cf'
    template: "{{ item.code }} {{ item.name }} at position {{ item.position }}"
returns:
  - "{{ steps.hidden | join('\\n') or 'No invisible formatting characters.' }}"

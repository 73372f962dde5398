# yaml-language-server: $schema=../schemas/flow.schema.json
name: Hello
description: Greet someone by name.
triggers:
  - name: Say hello # the tool say_hello
    parameters:
      name: {type: string, description: Who to greet, default: world}
steps:
  greeting:
    template: "Hello, {{ input.name }}!"
returns:
  - "{{ steps.greeting }}"

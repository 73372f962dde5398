# yaml-language-server: $schema=../schemas/test.schema.json
tests:
  - name: greets by name
    tool: say_hello
    arguments: {name: Ada}
    expect:
      text: ["Hello, Ada!"]

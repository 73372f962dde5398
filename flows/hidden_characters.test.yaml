tests:
  - name: names a zero-width space
    tool: find_hidden_characters
    arguments: {text: "a\u200B"}
    mocks:
      described:
        data:
          characters:
            - {position: 1, code: U+0061, name: LATIN SMALL LETTER A, category: Ll}
            - {position: 2, code: U+200B, name: ZERO WIDTH SPACE, category: Cf}
    expect:
      text: [U+200B ZERO WIDTH SPACE at position 2]
      calls:
        described: [{args: {text: "a\u200B"}}]
  - name: says so when there is none
    tool: find_hidden_characters
    arguments: {text: ""}
    mocks:
      described: {data: {characters: []}}
    expect:
      text: [No invisible formatting characters.]

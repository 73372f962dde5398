tests:
  - name: gives a heading and the list as two blocks
    tool: review_checklist
    arguments: {language: Go}
    expect:
      text:
        - Review checklist for Go
        - |
          - The change does what its description says.
          - A test fails without it.
          - It reads like the Go around it.
  - name: asks for a second reviewer when sign-in changes
    tool: review_checklist
    arguments: {language: Go, touches_auth: true}
    expect:
      contains: Ask a second person

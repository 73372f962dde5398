# Several return values: each is its own content block, in this order. The list comes from a sub-flow.
name: Review checklist
description: A checklist for reviewing a pull request.
triggers:
  - name: Review checklist
    parameters:
      language: {type: string, description: The language of the change}
      touches_auth: {type: boolean, description: Whether it changes sign-in or permissions, default: false}
steps:
  basics:
    flow:
      id: shared/bullet_list
      args:
        items:
          - The change does what its description says.
          - A test fails without it.
          - It reads like the {{ input.language }} around it.
returns:
  - "Review checklist for {{ input.language }}"
  - "{{ steps.basics.text }}"
  - when: input.touches_auth
    text: Ask a second person to review the permission checks.

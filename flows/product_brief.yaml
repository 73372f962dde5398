# A chain of prompt templates: each step builds on the text of the one before.
name: Product brief
description: Build a prompt for writing a launch brief.
triggers:
  - name: Draft launch brief
    when_to_use: The user wants launch copy for a product.
    when_not_to_use: The user wants technical documentation.
    parameters: &parameters
      product: {type: string, description: What is being launched}
      audience: {type: string, description: Who it is for, default: developers}
      tone: {type: string, enum: [plain, warm, bold], default: plain}
  - name: Launch brief
    as: prompt
    parameters: *parameters
steps:
  positioning:
    template: Position {{ input.product }} for {{ input.audience }}.
  messages:
    template: |
      {{ steps.positioning }}
      From that positioning, derive three key messages in a {{ input.tone }} tone.
  brief:
    template: {file: prompts/launch_brief.md}
returns:
  - "{{ steps.brief }}"

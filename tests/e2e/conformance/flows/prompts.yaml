description: Prompts that take arguments.
triggers:
  - name: test_prompt_with_arguments
    as: prompt
    parameters:
      arg1: {type: string, examples: [testing, paris, park]}
      arg2: string
  - name: test_prompt_with_embedded_resource
    as: prompt
    parameters: {resourceUri: string}
returns:
  - only: [test_prompt_with_arguments]
    text: "Given {{ input.arg1 }} and {{ input.arg2 }}"
  - only: [test_prompt_with_embedded_resource]
    resource: {uri: "{{ input.resourceUri }}", mime_type: text/plain, text: An embedded document.}

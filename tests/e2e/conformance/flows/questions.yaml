description: Questions for the person, in both protocol eras.
triggers:
  - name: test_elicitation
    parameters: {message: string}
  - name: test_elicitation_sep1034_defaults
  - name: test_elicitation_sep1330_enums
  - name: test_input_required_result_elicitation
  - name: test_input_required_result_request_state
  - name: test_input_required_result_tampered_state
  - name: test_input_required_result_multi_round
  - name: test_streaming_elicitation
  - {name: test_input_required_result_prompt, as: prompt}
steps:
  account:
    only: [test_elicitation]
    ask:
      message: "{{ input.message }}"
      parameters: {username: string, email: string}
  profile:
    only: [test_elicitation_sep1034_defaults]
    ask:
      message: Is this you?
      parameters:
        name: {type: string, default: John Doe}
        age: {type: integer, default: 30}
        score: {type: number, default: 95.5}
        status: {type: string, enum: [active, inactive, pending], default: active}
        verified: {type: boolean, default: true}
  choices:
    only: [test_elicitation_sep1330_enums]
    ask:
      message: Which ones?
      parameters:
        untitledSingle: {type: string, enum: [option1, option2, option3]}
        titledSingle: {type: string, oneOf: [{const: value1, title: One}, {const: value2, title: Two}]}
        legacyEnum: {type: string, enum: [opt1, opt2, opt3], enumNames: [One, Two, Three]}
        titledMulti: {type: array, items: {anyOf: [{const: value1, title: One}, {const: value2, title: Two}]}}
        untitledMulti: {type: array, items: {type: string, enum: [option1, option2, option3]}}
  user_name:
    only: [test_input_required_result_elicitation]
    ask: {message: Who are you?, parameters: {name: string}}
  confirm:
    only:
      - test_input_required_result_request_state
      - test_input_required_result_tampered_state
      - test_streaming_elicitation
    ask: {message: Go on?, parameters: {ok: boolean}}
  step1:
    only: [test_input_required_result_multi_round]
    ask: {message: Who are you?, parameters: {name: string}}
  step2:
    only: [test_input_required_result_multi_round]
    ask: {message: Which colour?, parameters: {color: string}}
  user_context:
    only: [test_input_required_result_prompt]
    ask: {message: About what?, parameters: {context: string}}
returns:
  - "state-ok {{ steps.account or steps.profile or steps.choices or steps.user_name or steps.confirm or {} }}"
  - "{{ steps.step1.name | default('') }} {{ steps.step2.color | default('') }} {{ steps.user_context | default('') }}"

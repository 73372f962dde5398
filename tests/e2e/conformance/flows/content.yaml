description: The kinds of content that the conformance suite asks for.
triggers:
  - name: test_simple_text
  - name: test_image_content
  - name: test_audio_content
  - name: test_embedded_resource
  - name: test_multiple_content_types
  - {name: test_prompt_with_image, as: prompt}
  - {name: test_simple_prompt, as: prompt}
returns:
  - only: [test_simple_text, test_multiple_content_types, test_simple_prompt]
    text: Some text.
  - only: [test_image_content, test_multiple_content_types, test_prompt_with_image]
    image:
      data: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==
      mime_type: image/png
  - only: [test_prompt_with_image]
    text: What does this picture show?
  - only: [test_audio_content]
    audio: {data: UklGRigAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQQAAACAgICA, mime_type: audio/wav}
  - only: [test_embedded_resource, test_multiple_content_types]
    resource: {uri: "test://embedded-resource", mime_type: text/plain, text: An embedded document.}

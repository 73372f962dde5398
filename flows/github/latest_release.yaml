# A public HTTP API. With `schema`, a misspelt field such as `tag_nmae` is found by `flowops lint`.
name: Latest release
triggers:
  - name: Get latest release
    description: The latest release of a public GitHub repository, with its notes.
    parameters:
      owner: {type: string, description: "The user or organisation, such as pallets"}
      repository: {type: string, description: "The repository's name, such as jinja"}
steps:
  release:
    retry: {attempts: 3}
    http:
      api: github
      path: /repos/{{ input.owner }}/{{ input.repository }}/releases/latest
      schema:
        type: object
        required: [tag_name, html_url]
        properties:
          tag_name: {type: string}
          html_url: {type: string}
          body: {type: [string, "null"]}
returns:
  - "{{ steps.release.body.tag_name }}: {{ steps.release.body.html_url }}"
  - text: "{{ steps.release.body.body | truncate(4000) }}"
    when: steps.release.body.body

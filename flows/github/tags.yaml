# Paging. Each answer's Link header names the next page, and that link must stay on the step's `api`.
name: Repository tags
triggers:
  - name: List repository tags
    description: Every tag of a public GitHub repository, up to 2,000.
    parameters:
      owner: {type: string, description: "The user or organisation, such as pallets"}
      repository: {type: string, description: "The repository's name, such as jinja"}
steps:
  pages:
    repeat:
      until: "'rel=\"next\"' not in result.headers.link | default('')"
      max: 20
    retry: {attempts: 3}
    http:
      api: github
      url: >-
        {% if result %}{{ result.headers.link | regex_search('<([^>]+)>; rel="next"') }}
        {%- else %}repos/{{ input.owner }}/{{ input.repository }}/tags{% endif %}
      query: {per_page: 100}
output:
  tags: "{{ steps.pages | map(attribute='body') | flatten | map(attribute='name') }}"

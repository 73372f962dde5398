# A command that only reads, and `for_each` with `value` as map and filter. It works offline, in any git repository.
name: Release summary
triggers:
  - name: Summarise release
    description: Draft release notes from this repository's commits, grouped as added, fixed and changed.
    parameters:
      since: {type: string, description: "The last release's tag, or any commit", optional: true}
      limit: {type: integer, description: The most commits to read, default: 50, minimum: 1, maximum: 1000}
steps:
  log:
    read_only: true
    share: true # git's own message says best what is wrong with `since`
    command:
      argv:
        - git
        - log
        - --no-merges
        - --max-count={{ input.limit + 1 }}
        - --format=%h%x09%an%x09%s
        - "{% if input.since %}{{ input.since }}..{% endif %}HEAD"
        - --
  rows:
    value: "{{ steps.log.stdout | lines | map('split', '\t', 2) }}"
  commits:
    for_each: steps.rows[:input.limit]
    value:
      hash: "{{ item[0] }}"
      author: "{{ item[1] }}"
      subject: "{{ item[2] }}"
      section: >-
        {{ 'Added' if item[2] is matching('(?i)^(add|feat)')
           else 'Fixed' if item[2] is matching('(?i)^fix') else 'Changed' }}
returns:
  - |-
    # Changes{% if input.since %} since {{ input.since }}{% endif %}
    {% for section, commits in steps.commits | groupby('section') %}

    ## {{ section }}
    {% for commit in commits %}
    - {{ commit.subject }} ({{ commit.hash }})
    {% endfor %}
    {% endfor %}

    {% if steps.rows | length > input.limit %}
    These are only the latest {{ input.limit }}; raise `limit` for the rest.
    {% endif %}
    {% if steps.commits %}
    By {{ steps.commits | map(attribute='author') | unique | sort | join(', ') }}.
    {%- else %}
    Nothing has changed.
    {%- endif %}

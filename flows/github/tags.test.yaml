tests:
  - name: follows the link to the next page
    tool: list_repository_tags
    arguments: {owner: acme, repository: lamp}
    mocks:
      pages:
        - headers: {link: '<https://api.github.com/repositories/7/tags?per_page=100&page=2>; rel="next"'}
          body: [{name: v2}]
        - body: [{name: v1}]
    expect:
      output: {tags: [v2, v1]}
      calls:
        pages: [{path: /repos/acme/lamp/tags}, {path: /repositories/7/tags}]
  - name: follows no link to another host
    tool: list_repository_tags
    arguments: {owner: acme, repository: lamp}
    mocks:
      pages: {headers: {link: '<https://example.com/tags>; rel="next"'}, body: []}
    expect:
      error: EXECUTION_ERROR

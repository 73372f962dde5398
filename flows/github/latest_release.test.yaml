tests:
  - name: gives the release and its notes, after a passing failure
    tool: get_latest_release
    arguments: {owner: acme, repository: lamp}
    mocks:
      release:
        - {status: 503}
        - {body: {tag_name: v2.0, html_url: "https://github.com/acme/lamp/releases/tag/v2.0", body: Brighter.}}
    expect:
      text: ["v2.0: https://github.com/acme/lamp/releases/tag/v2.0", Brighter.]
  - name: fails for a repository with no release
    tool: get_latest_release
    arguments: {owner: acme, repository: lamp}
    mocks:
      release: {status: 404, body: {message: Not Found}}
    expect:
      error: EXECUTION_ERROR

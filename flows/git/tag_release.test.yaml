tests:
  - name: tags the commit that was approved
    tool: tag_release
    arguments: {version: 1.4.0}
    mocks:
      head: {stdout: "a1b2c3d Add export\n"}
      taken: {stdout: ""}
      approve: {}
      tag: {exit_code: 0}
    expect:
      calls:
        tag: [{argv: [git, tag, v1.4.0, a1b2c3d]}]
  - name: does nothing if the user declines
    tool: tag_release
    arguments: {version: 1.4.0}
    mocks:
      head: {stdout: "a1b2c3d Add export\n"}
      taken: {stdout: ""}
      approve: {decline: true}
    expect:
      error: DECLINED
      calls: {tag: []}
  - name: does not ask about a version that exists
    tool: tag_release
    arguments: {version: 1.4.0}
    mocks:
      head: {stdout: "a1b2c3d Add export\n"}
      taken: {stdout: "v1.4.0\n"}
    expect:
      error: EXECUTION_ERROR

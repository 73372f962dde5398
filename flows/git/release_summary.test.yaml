tests:
  - name: groups commits by their first word
    tool: summarise_release
    arguments: {since: v1.0.0}
    mocks:
      log: {stdout: "c3\tZoë\tFix the cache\nb2\tAl\tAdd export\na1\tZoë\tRename a flag\n"}
    expect:
      contains: ["## Added\n- Add export (b2)", "## Fixed\n- Fix the cache (c3)", "By Al, Zoë."]
  - name: says when there are more commits than the limit
    tool: summarise_release
    arguments: {limit: 1}
    mocks:
      log: {stdout: "b2\tAl\tAdd export\na1\tAl\tStart\n"}
    expect:
      contains: [only the latest 1]
  - name: takes no option from the caller
    tool: summarise_release
    arguments: {since: --output=notes}
    expect:
      error: EXECUTION_ERROR

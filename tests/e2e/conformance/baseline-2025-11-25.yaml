# The scored scenarios and checks of the conformance suite that flowops does not pass, and why.
server:
  # Logging and sampling are deprecated in MCP. flowops declares neither.
  - logging-set-level
  - tools-call-with-logging
  - tools-call-sampling
  # The only resources are the pages of views, so no flow can serve the suite's test:// URIs.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  # A view's URI holds its hash, so it never changes, and flowops declares `subscribe: false`.
  - resources-subscribe
  - resources-unsubscribe

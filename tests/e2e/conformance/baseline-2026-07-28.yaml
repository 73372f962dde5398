# The scored scenarios and checks of the conformance suite that flowops does not pass, and why.
server:
  # The only resources are the pages of views, so no flow can serve the suite's test:// URIs.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  # These need a tool that asks the client for sampling or roots. Both are deprecated in MCP.
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # A warning. The suite answers a question that was never asked, with no state. Taking that would skip an approval.
  - input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params
  # Warnings. They need a tool that changes the lists within 0.8 s; here only a reload does. See test_serve_notices.py.
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  - server-stateless:sep-2575-server-sends-prompts-list-changed-on-subscription

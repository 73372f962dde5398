# yaml-language-server: $schema=schemas/settings.schema.json
name: flowops-examples
instructions: Example tools that show what a flow can do.
servers:
  unicode: {command: python3, args: [examples/unicode_server.py]}
vars:
  github: {env: GITHUB_API_URL, default: "https://api.github.com"}
apis:
  github:
    url: "{{ vars.github }}"
    headers: {Accept: application/vnd.github+json}

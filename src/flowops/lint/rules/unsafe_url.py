"""The `unsafe-url` rule, reported by the step kinds that send requests."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "unsafe-url",
    "error",
    "A URL could point to a host that the author did not name.",
    """
Only a direct `vars.X` or `secrets.X` is trusted as a URL's host. For a host or a whole URL from anywhere else, such as
a next-page link, list the hosts that it may have under `hosts`, or give the step an `api`.
""",
    """
triggers: [{name: Fetch, parameters: {url: string}}]
steps:
  page: {http: {url: "{{ input.url }}"}}
returns: ["{{ steps.page.body }}"]
""",
)

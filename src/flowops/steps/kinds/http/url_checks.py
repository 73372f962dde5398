"""Static checks of a URL template: which hosts it reaches, and whether a value selects one."""

from collections.abc import Iterable, Iterator, Sequence

from flowops.diagnostics import Span
from flowops.expr import tree
from flowops.expr.evaluate import to_text
from flowops.steps.kind import CheckContext
from flowops.steps.kinds.http.urls import includes_host, is_hosts_entry, parse_url
from flowops.steps.resources import ResourceRef, ResourceType
from flowops.steps.template_references import iter_references, try_parse
lazy from flowops.steps.settings_file import Settings

HOST = ResourceType("host", is_destination=True, added_rule=("host-added", "it now reaches the host {}"))
MAX_PREFIXES = 256
_HOSTS_NOTE = "list the hosts that it may name under `hosts:`, or give the step an `api`"


class _UrlPrefixes:
    """Every prefix of a URL template up to the end of its host. A var stands for its default, or its name."""

    def __init__(self, source: str, settings: Settings) -> None:
        self.settings = settings
        self.host_expression: tree.Expr | None = None
        template = try_parse(source)
        self.texts = sorted(self.extend(template.body, {""})) if template else []

    def extend(self, body: tree.Body, texts: set[str]) -> set[str]:
        done: set[str] = set()
        for node in body:
            done |= {text for text in texts if includes_host(text)}
            texts = texts - done
            if not texts or len(texts) > MAX_PREFIXES:
                break
            if isinstance(node, str):
                texts = {(text + node).lstrip() for text in texts}
            elif isinstance(node, tree.Expr):
                texts = {extended for text in texts for extended in self.expand(node, text)}
            elif not isinstance(node, tree.Set):
                bodies = [branch for _, branch in node.branches] if isinstance(node, tree.If) else [node.body]
                texts = {extended for branch in (*bodies, node.otherwise) for extended in self.extend(branch, texts)}
        return done | texts

    def expand(self, node: tree.Expr, text: str) -> Iterator[str]:
        if setting := tree.get_setting(node):
            var = self.settings.vars.get(setting[1]) if setting[0] == "vars" else None
            if var is not None and var.default not in (None, ""):
                yield text + to_text(var.default)
            elif text.endswith(":"):
                yield text[:-1]  # a port that is not known yet
            else:
                yield f"{text or 'https://'}{'.'.join(setting)}"
        elif isinstance(node, tree.CallExpr) and node.name.value == "path" and parse_url(text):
            yield text + "/"
        else:
            self.host_expression = self.host_expression or node


def _extract_hosts(texts: Iterable[str]) -> set[ResourceRef]:
    return {HOST.make_ref(url.authority) for text in texts if (url := parse_url(text))}


def find_hosts(source: str, settings: Settings) -> set[ResourceRef]:
    """Return the hosts of a URL template in the settings."""
    return _extract_hosts(_UrlPrefixes(source, settings).texts)


def check_url(source: str, hosts: Sequence[str], api_url: str | None, site: CheckContext) -> set[ResourceRef]:
    """Check the step's `url`, and return the hosts that it names."""
    prefixes = _UrlPrefixes(source, site.settings)
    if len(prefixes.texts) > MAX_PREFIXES:
        site.report("unsafe-url", "the URL has too many possible prefixes to determine its host", ("url",))
    elif (node := prefixes.host_expression) and not hosts and api_url is None:
        message = f"{node.quote(source)} would choose the host of this request"
        site.report("unsafe-url", message, ("url",), within=Span(node.start, node.end), note=_HOSTS_NOTE)
    elif api_url is None and not all(map(parse_url, prefixes.texts)):
        site.report("schema", "a URL starts with `http://` or `https://` and a host", ("url",))
    elif api_url is not None and "{" not in "".join((source, api_url, *hosts)):
        url, api = parse_url(source), parse_url(api_url)
        if url and api and url.origin != api.origin and not url.is_within(hosts):
            site.report("unsafe-url", f"`{url.authority}` is neither the step's `api` nor in its `hosts`", ("url",))
    return _extract_hosts(prefixes.texts)


def check_hosts(hosts: Sequence[str], site: CheckContext) -> set[ResourceRef]:
    resources = set()
    for index, entry in enumerate(hosts):
        if any(root != "vars" for root, _ in iter_references([entry])):
            site.report("unsafe-url", "`hosts` says what values may name, so it may read only `vars`", ("hosts", index))
        elif "{" in entry:
            texts = _UrlPrefixes(entry, site.settings).texts or [entry]
            resources |= {HOST.make_ref(url.authority if (url := parse_url(text)) else text) for text in texts}
        elif is_hosts_entry(entry):
            resources.add(HOST.make_ref(url.authority if (url := parse_url(entry)) else entry.lower()))
        else:
            note = "write `example.com`, `*.example.com`, `example.com:8443` or `https://example.com`"
            site.report("schema", f"`{entry}` is not a host", ("hosts", index), note=note)
    return resources

"""The startup message of the HTTP server: its URL, its tools and a client configuration."""

import json
import textwrap

from flowops.bundle.format import Bundle
from flowops.server.auth.authenticator import format_url_host
from flowops.server.catalog_entries import ENTRY_TYPES, select_entries
from flowops.server.policy import has_auth

_MAX_NAMES = 40
_WILDCARD_TO_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def format_banner(bundle: Bundle, host: str, port: int) -> str:
    url = f"http://{format_url_host(_WILDCARD_TO_LOOPBACK.get(host, host))}:{port}/mcp"
    requires_token = has_auth(bundle)
    active = {name: tool for name, tool in sorted(bundle.tools.items()) if tool.active}
    served = {name: tool for name, tool in active.items() if requires_token or not tool.scopes}
    groups = {
        **{each.list_key.capitalize(): list(select_entries(served, each)) for each in ENTRY_TYPES},
        "Not served, since they have scopes and there is no auth": [name for name in active if name not in served],
    }
    entry: dict[str, object] = {"type": "http", "url": url}
    if bundle.settings.auth and bundle.settings.auth.tokens:
        entry["headers"] = {"Authorization": f"Bearer ${{{bundle.settings.auth.tokens[0].secret}}}"}
    return "\n".join(
        [
            f"Serving {bundle.settings.name} at {url}"
            + (" and on every other address" if host in _WILDCARD_TO_LOOPBACK else ""),
            *(_format_names(title, names) for title, names in groups.items() if names or title == "Tools"),
            "Client config:",
            json.dumps({"mcpServers": {bundle.settings.name: entry}}, indent=2, ensure_ascii=False),
        ]
    )


def _format_names(title: str, names: list[str]) -> str:
    more = [f"and {len(names) - _MAX_NAMES} more"] if len(names) > _MAX_NAMES else []
    text = f"{title} ({len(names)}): {', '.join(names[:_MAX_NAMES] + more)}"
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False)

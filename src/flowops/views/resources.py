"""The `ui://` resources: one self-contained HTML page for each set of custom pages and allowed origins."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from flowops import __version__
from flowops._utils.json import Json, JsonObject, compute_digest
from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import Tool
from flowops.model.views import HOST_PATTERN
from flowops.views.result import get_page_id

MIME_TYPE = "text/html;profile=mcp-app"

# Concatenated in this order into one module scope.
_SCRIPTS = ("channel", "elements", "values", "pager", "actions", "table", "posts", "stats", "frame", "app")
_INCLUDE = re.compile(r"/\* include (\S+) \*/")
_SCRIPT_TERMINATOR = re.compile(r"<(?=/script|!--)", re.IGNORECASE)
_LITERAL_ORIGIN = re.compile(rf"(https?://{HOST_PATTERN})/")


class _AppResource(NamedTuple):
    uri: str
    html: str
    origins: tuple[str, ...]

    def to_json(self) -> JsonObject:
        csp = {"csp": {"resourceDomains": list(self.origins)}} if self.origins else {}
        return {"uri": self.uri, "mimeType": MIME_TYPE, "_meta": {"ui": {"prefersBorder": True, **csp}}}


def build_tool_meta(bundle: Bundle, tool: Tool) -> JsonObject | None:
    app = _get_tool_app(bundle, tool)
    return None if app is None else {"ui": {"resourceUri": app.uri}}


def list_resources(bundle: Bundle, tools: Iterable[Tool]) -> list[JsonObject]:
    apps = {app.uri: app for tool in tools if (app := _get_tool_app(bundle, tool))}
    return [
        {"name": uri.rpartition("/")[2], "description": "Shows a tool's result in the chat.", **app.to_json()}
        for uri, app in sorted(apps.items())
    ]


def read_resource(bundle: Bundle, tools: Iterable[Tool], uri: str) -> JsonObject | None:
    apps = (_get_tool_app(bundle, tool) for tool in tools)
    return next(({**app.to_json(), "text": app.html} for app in apps if app and app.uri == uri), None)


def _get_tool_app(bundle: Bundle, tool: Tool) -> _AppResource | None:
    compiled = bundle.flows[tool.flow]
    views = [view for view in compiled.flow.views if view.is_enabled_for(tool.trigger)]
    if not views or tool.as_ != "tool":
        return None
    origins = {host if "://" in host else f"https://{host}" for view in views for host in view.hosts}
    if any(view.layout == "post-list" for view in views):
        origins.update(_iter_image_origins(compiled.flow.dump()))
    pages = {compiled.files[view.file] for view in views if view.file is not None}
    return _build_app(tuple(sorted(pages)), tuple(sorted(origins)))


def _iter_image_origins(value: Json) -> Iterator[str]:
    """Yield the origin of each literal `image` URL in the flow, which the author has thereby allowed."""
    if isinstance(value, dict) and (match := _LITERAL_ORIGIN.match(str(value.get("image", "")))):
        yield match[1]
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_image_origins(child)


@lru_cache(maxsize=256)
def _build_app(pages: tuple[str, ...], origins: tuple[str, ...]) -> _AppResource:
    settings = {
        "version": __version__,
        "pages": {get_page_id(page): page for page in pages},
        "guestScript": f"(() => {{\n{_read_asset('channel.js')}\n{_read_asset('guest.js')}}})();" if pages else "",
        "guestStyle": _read_asset("theme.css") if pages else "",
    }
    parts = {
        "origins": " ".join(origins),
        "style": _read_asset("theme.css") + _read_asset("views.css"),
        "settings": _SCRIPT_TERMINATOR.sub(r"\\u003c", json.dumps(settings, ensure_ascii=False)),
        "script": "\n".join(_read_asset(f"{name}.js") for name in _SCRIPTS),
    }
    html = _INCLUDE.sub(lambda include: parts[include[1]], _read_asset("index.html"))
    # Hosts cache a resource by its URI.
    return _AppResource(f"ui://flowops/view-{compute_digest(html)[:16]}.html", html, origins)


@cache
def _read_asset(name: str) -> str:
    return files("flowops.views").joinpath("static", name).read_text(encoding="utf-8")

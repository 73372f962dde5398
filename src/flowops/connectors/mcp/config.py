"""An upstream server's configuration, with vars and secrets rendered. Equal configurations share a connection."""

import os
from dataclasses import dataclass, field

from flowops.connectors.command import get_minimal_environment
from flowops.engine.environment import Environment
from flowops.expr.evaluate import render
from flowops.steps.kinds.http.request import encode_basic_credentials, lower_keys, render_headers
from flowops.steps.kinds.http.urls import ParsedUrl, require_url
from flowops.steps.kinds.mcp import SERVERS


@dataclass(frozen=True)
class StdioServerConfig:
    """A server that runs as a child process."""

    argv: tuple[str, ...] = field(repr=False)
    env: tuple[tuple[str, str], ...] = field(repr=False)
    cwd: str


@dataclass(frozen=True)
class HttpServerConfig:
    """A server at a Streamable HTTP URL."""

    url: ParsedUrl = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)


type ServerConfig = StdioServerConfig | HttpServerConfig


def render_server_config(name: str, environment: Environment) -> ServerConfig:
    server, context = SERVERS.get_entries(environment.settings)[name], environment.context
    if server.url is None:
        argv = tuple(render(text, context) for text in (server.command or "", *server.args))
        env = get_minimal_environment() | {key: render(text, context) for key, text in server.env.items()}
        # If a symlinked root is retargeted, a process left in the old directory would read stale files.
        cwd = os.path.realpath(environment.root / render(server.cwd or "", context))
        return StdioServerConfig(argv, tuple(sorted(env.items())), cwd)
    url = require_url(render(server.url, context), f"the URL of the server `{name}`")
    headers = lower_keys(render_headers(server.headers, context))
    if url.user and "authorization" not in headers:
        environment.redactor.add_token(credentials := encode_basic_credentials(*url.credentials))
        headers["authorization"] = f"Basic {credentials}"
    return HttpServerConfig(url, tuple(sorted(headers.items())))

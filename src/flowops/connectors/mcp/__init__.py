"""The connector to upstream MCP servers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from flowops._utils.json import Json
from flowops.connectors.mcp.config import HttpServerConfig, ServerConfig, render_server_config
from flowops.connectors.mcp.jsonrpc import Peer
from flowops.connectors.mcp.upstream import UpstreamClient
from flowops.engine.environment import Environment
from flowops.engine.masking import Masker
from flowops.expr.evaluate import ExprError
from flowops.steps.kinds.http.request import encode_basic_credentials
from flowops.steps.kinds.mcp import SERVERS, McpRequest
from flowops.steps.runtime import StepError, StepRun


class McpConnector:
    """Opens a connection to each server on first use, and shares it among all calls."""

    def __init__(self) -> None:
        self._upstreams: dict[tuple[str, ServerConfig], UpstreamClient] = {}
        self._by_environment: WeakKeyDictionary[Environment, dict[str, UpstreamClient]] = WeakKeyDictionary()

    async def send(self, request: McpRequest, step: StepRun, environment: Environment) -> Json:
        upstream = self._get_upstream(request.server, environment)
        credentials = environment.get_credentials(SERVERS.section, request.server)
        masker = Masker(environment.redactor, f"server {request.server}", credentials)
        if isinstance(upstream.config, HttpServerConfig) and upstream.config.url.user:
            masker.add_token(encode_basic_credentials(*upstream.config.url.credentials))
        if (arguments := masker.restore(request.args)) is not request.args:
            request = request._replace(args=arguments)
        return masker.mask(await upstream.call(request, step))

    def _get_upstream(self, name: str, environment: Environment) -> UpstreamClient:
        if upstream := self._by_environment.get(environment, {}).get(name):
            return upstream
        config = render_server_config(name, environment)
        max_bytes = environment.settings.limits.result_bytes
        if (name, config) not in self._upstreams:
            self._upstreams[name, config] = UpstreamClient(config, Peer(name, max_bytes, environment.redactor.redact))
        upstream = self._by_environment.setdefault(environment, {})[name] = self._upstreams[name, config]
        upstream.peer.max_bytes = max_bytes
        return upstream

    def get_states(self) -> dict[str, str]:
        """Return `connecting`, `connected` or `down` for each server that has been called."""
        return {name: upstream.state for (name, _), upstream in self._upstreams.items()}

    async def retain(self, environments: Sequence[Environment]) -> None:
        required = {upstream for each in environments for upstream in self._by_environment.get(each, {}).values()}
        for environment in environments:
            for name in SERVERS.get_entries(environment.settings):
                with suppress(StepError, ExprError, KeyError):
                    required.add(self._upstreams[name, render_server_config(name, environment)])
        unused = [key for key, upstream in self._upstreams.items() if upstream not in required]
        await asyncio.gather(*(self._upstreams.pop(key).aclose() for key in unused))

    async def aclose(self) -> None:
        await self.retain([])

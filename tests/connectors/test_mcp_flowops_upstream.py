"""A second flowops, and a server built on the SDK, as upstreams."""

import asyncio
import sys

import pytest
from support.project import FLOWOPS, ProjectBuilder, call_on_engine
from support.serving import serve_http, wait_until_async

from flowops.connectors.mcp.jsonrpc import UpstreamRpcError
from flowops.connectors.mcp.session import McpSession

pytestmark = pytest.mark.anyio

GREET = """
    triggers: [{name: Greet, parameters: {NAME: string}}]
    output: {greeting: "Hello, {{ input.NAME }}!"}
"""
RELAY = """
    triggers: [{name: Relay, parameters: {name: string}}]
    steps:
      far: {mcp: {server: far, tool: greet, args: {name: "{{ input.name }}"}}}
    returns: ["{{ steps.far.data.greeting }}"]
"""
SDK_SERVER = """
    import socket
    from typing import Annotated

    import uvicorn
    from mcp.server.mcpserver import MCPServer
    from pydantic import Field
    from typing_extensions import TypedDict

    class Greeting(TypedDict):
        greeting: str

    Name = Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})]
    server = MCPServer("sdk", log_level="ERROR")

    @server.tool()
    def greet(name: Name, age: int | None = None) -> Greeting:
        return {"greeting": f"Hello, {name}!"}

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
"""


@pytest.fixture(params=["modern", "legacy"])
def era(request, monkeypatch):
    """Select the era; for `legacy`, make discovery fail, since these servers support both eras."""

    async def reject_discovery(session):
        raise UpstreamRpcError({"code": -32601, "message": "Method not found"})

    if request.param == "legacy":
        monkeypatch.setattr(McpSession, "_discover", reject_discovery)


@pytest.fixture
def remote_project(tmp_path_factory):
    return ProjectBuilder(tmp_path_factory.mktemp("far")).write({"flows/greet.yaml": GREET.replace("NAME", "name")})


async def add_upstream(project, *target):
    result = await asyncio.to_thread(project.run_cli, "mcp", "add", "far", "--", *target)
    assert result.exit_code == 0, result.stderr
    assert project.write({"flows/relay.yaml": RELAY}).lint() == []


async def call_relay(manager):
    return await call_on_engine(manager, "relay", {"name": "Zoë"})


async def test_flowops_over_http_is_synced_called_and_watched(project, remote_project, era):
    with serve_http(remote_project.root, "--watch") as server:
        await add_upstream(project, server.url)
        async with project.open_engine() as manager:
            assert (await call_relay(manager)).texts == ["Hello, Zoë!"]
            remote_project.write({"flows/greet.yaml": GREET.replace("NAME", "who")})
            await wait_until_async(lambda: not server.call("greet", {"who": "x"}).get("isError"))
            async with asyncio.timeout(20):  # shorter than the lifetime of a cached tool list
                while "no longer matches its pin" not in (await call_relay(manager)).report["message"]:
                    await asyncio.sleep(0.02)


async def test_flowops_over_stdio(project, remote_project):
    await add_upstream(project, *FLOWOPS, "-C", remote_project.root, "serve")
    assert (await project.call_async("relay", {"name": "Zoë"})).texts == ["Hello, Zoë!"]


async def test_sdk_server_receives_argument_in_header(project, era):
    project.write({"sdk_server.py": SDK_SERVER})
    server = await asyncio.create_subprocess_exec(
        sys.executable, project.root / "sdk_server.py", stdout=asyncio.subprocess.PIPE
    )
    try:
        await add_upstream(project, f"http://127.0.0.1:{int(await server.stdout.readline())}/mcp")
        async with project.open_engine() as manager:
            for _ in range(2):
                assert (await call_relay(manager)).texts == ["Hello, Zoë!"]
    finally:
        server.kill()
        await server.wait()

"""The official MCP Inspector lists and calls this repository's examples."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from support.project import FLOWOPS, REPOSITORY
from support.serving import ERAS, TRANSPORTS, serve_http, wait_until


@pytest.fixture
def examples(project):
    for directory in ("flows", "schemas", "examples"):
        shutil.copytree(REPOSITORY / directory, project.root / directory, dirs_exist_ok=True)
    for file in ("flowops.yaml", "flowops.lock"):
        shutil.copy(REPOSITORY / file, project.root)
    return project


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("era", ERAS)
def test_inspector_lists_and_calls_examples_and_detects_edit(examples, transport, era, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def inspect(method, *arguments):
        options = ["--config", home / "mcp.json", "--server", "flowops", "--protocol-era", era, "--format", "json"]
        command = ["mcp-inspector", "--cli", *options, "--method", method, *arguments]
        result = subprocess.run(command, env=os.environ | {"HOME": str(home)}, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)["result"]

    def call_weather():
        return inspect("tools/call", "--tool-name", "get_weather", "--tool-arg", "city=Oslo")["content"][0]["text"]

    with ExitStack() as stack:
        entry = {"command": FLOWOPS[0], "args": [*FLOWOPS[1:], "-C", str(examples.root), "serve"]}
        if transport == "http":
            entry = {"type": "http", "url": stack.enter_context(serve_http(examples.root, "--watch")).url}
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {"flowops": entry}}))
        tools = examples.build_bundle().tools
        served = {name for name, tool in tools.items() if tool.active and tool.as_ == "tool" and not tool.scopes}
        assert {tool["name"] for tool in inspect("tools/list")["tools"]} >= served >= {"get_weather", "get_weather_2"}
        assert call_weather() == "Oslo: 20 °C, partly cloudy."
        examples.write({"flows/weather.yaml": examples.read("flows/weather.yaml").replace("partly cloudy", "snowing")})
        wait_until(lambda: call_weather() == "Oslo: 20 °C, snowing.")

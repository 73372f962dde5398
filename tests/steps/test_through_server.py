"""Steps run by a real `flowops serve`, which has its own event loop and serializer."""

import json

import psutil
import pytest
from support.mock_server import MockResponse
from support.serving import serve_and_connect

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_commands_and_unusual_responses_reach_client(project, api, transport):
    project.write(
        {
            "flows/main.yaml": f"""
                triggers:
                  - {{name: Fetch, description: A test.}}
                  - {{name: Nap, description: A test., parameters: {{seconds: integer}}}}
                steps:
                  fetch: {{only: [Fetch], http: {{url: {api.url}}}}}
                  nap:
                    only: [Nap]
                    timeout: 1s
                    command: {{argv: [sh, -c, 'echo $$ > pid; exec sleep "$0"', "{{{{ input.seconds }}}}"]}}
                output:
                  value: "{{{{ steps.fetch.body or steps.nap.exit_code }}}}"
            """
        }
    )
    api.on("/", {"id": 2**70}, MockResponse(200, rb'[1e999, "cut \ud83d"]', {"Content-Type": "application/json"}))
    async with serve_and_connect(project.root, transport, "modern") as client:
        assert json.loads((await client.call_tool("fetch", {})).content[0].text) == {"value": {"id": 2**70}}
        assert (await client.call_tool("fetch", {})).structured_content == {"value": ["1e999", "cut \ufffd"]}
        assert "outcome unknown" in (await client.call_tool("nap", {"seconds": 100})).content[0].text
        assert not psutil.pid_exists(int(project.read("pid")))
        assert (await client.call_tool("nap", {"seconds": 0})).structured_content == {"value": 0}

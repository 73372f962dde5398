"""Clients are notified only when a list that they can access has changed."""

import asyncio

import httpx2
import pytest
from support.serving import INITIALIZE_PARAMS, TIMEOUT_SECONDS, serve_and_connect, serve_http, subscribe_to_list_changes

pytestmark = pytest.mark.anyio


def build_flow(trigger, text="old"):
    return f"triggers: [{trigger}]\nreturns: [{text}]"


async def wait_for_text(client, tool, text):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while (await client.call_tool(tool, {})).content[0].text != text:
            await asyncio.sleep(0.02)


async def test_each_list_has_its_own_notification(project, transport, era):
    project.write({"flows/a.yaml": build_flow("{name: A}")})
    async with (
        serve_and_connect(project.root, transport, era, "--watch") as client,
        subscribe_to_list_changes(client) as changes,
    ):
        # Notifications are ordered, so one for this edit would precede the one awaited below.
        project.write({"flows/a.yaml": build_flow("{name: A}", "new")})
        await wait_for_text(client, "a", "new")
        project.write({"flows/p.yaml": build_flow("{name: P, as: prompt}")})
        assert await asyncio.wait_for(changes.get(), TIMEOUT_SECONDS) == "prompts"
        project.write({"flows/b.yaml": build_flow("{name: B}")})
        assert await asyncio.wait_for(changes.get(), TIMEOUT_SECONDS) == "tools"
        assert [tool.name for tool in (await client.list_tools()).tools] == ["a", "b"]
        assert changes.empty()


async def test_caller_is_not_notified_of_tools_beyond_its_scopes(project, era):
    settings = "secrets: [LOW, HIGH]\nauth: {tokens: [{secret: LOW}, {secret: HIGH, scopes: [admin]}]}"
    project.write({"flowops.yaml": settings, "flows/a.yaml": build_flow("{name: A}")})
    with serve_http(project.root, "--watch", env={"LOW": "low-token", "HIGH": "high-token"}) as server:
        async with (
            server.connect(era, token="low-token") as low,
            server.connect(era, token="high-token") as high,
            subscribe_to_list_changes(low) as low_changes,
            subscribe_to_list_changes(high) as high_changes,
        ):
            project.write({"flows/b.yaml": build_flow("{name: B, scopes: [admin]}")})
            assert await asyncio.wait_for(high_changes.get(), TIMEOUT_SECONDS) == "tools"
            project.write({"flows/p.yaml": build_flow("{name: P, as: prompt}")})
            assert await asyncio.wait_for(low_changes.get(), TIMEOUT_SECONDS) == "prompts"


def test_legacy_session_survives_restart_and_receives_missed_notifications(project):
    project.write({"flows/a.yaml": build_flow("{name: A}")})
    with serve_http(project.root) as server:
        session = {"mcp-session-id": server.post("legacy", "initialize", INITIALIZE_PARAMS).headers["mcp-session-id"]}
    project.write({"flows/b.yaml": build_flow("{name: B}")})
    with serve_http(project.root) as server:
        assert server.call("b", era="legacy", headers=session)["content"][0]["text"] == "old"
        with httpx2.stream("GET", server.url, headers=session, trust_env=False, timeout=TIMEOUT_SECONDS) as stream:
            notification = next(line for line in stream.iter_lines() if line.startswith("data:"))
        assert "notifications/tools/list_changed" in notification

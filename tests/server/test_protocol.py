"""What the SDK's client sees, on both transports and in both protocol eras."""

import asyncio
import json

import pytest
from mcp import MCPError
from mcp_types import ElicitResult, PromptReference
from support.serving import TIMEOUT_SECONDS, TRANSPORTS, serve_and_connect, wait_until_async

pytestmark = pytest.mark.anyio

MORE_FLOWS = {
    "flows/review.yaml": """
        triggers:
          - name: Review
            as: prompt
            description: Asks for a review.
            parameters:
              language: {type: string, enum: [Python, Perl, Rust], description: What it is written in}
              depth: {type: integer, default: 1}
        returns: ["Review this {{ input.language }}.", "Go {{ input.depth + 1 }} deep."]
    """,
    "flows/echo.yaml": """
        triggers:
          - {name: Echo, parameters: {value: {description: Anything}}}
          - {name: Retired, active: false, parameters: {value: string}}
          - {name: Guarded, scopes: [admin], parameters: {value: string}}
        steps:
          a: {value: "{{ input.value }}"}
          b: {value: "{{ steps.a }}"}
        output: {value: "{{ steps.b }}"}
    """,
    "flows/unusual.yaml": """
        triggers: [{name: Parse, parameters: {text: string}}, {name: Pick}]
        steps:
          parsed: {only: [Parse], value: "{{ input.text | from_json }}"}
          picked:
            only: [Pick]
            ask:
              message: Which?
              parameters:
                size: {type: string, enum: [s, l], enumNames: [Small, Large]}
                colours: {type: array, items: {anyOf: [{const: r, title: Red}, {const: g, title: Green}]}}
        output: {value: "{{ steps.parsed or steps.picked or null }}"}
    """,
    "flows/planets.yaml": """
        triggers: [{name: Planets}]
        views: [{layout: table, rows: [{name: Venus}]}]
    """,
}


class ScriptedUser:
    """An elicitation callback that returns `answer`, or waits for cancellation if that is None."""

    def __init__(self):
        self.answer, self.questions, self.was_cancelled = None, [], False

    async def __call__(self, context, params):
        self.questions.append(params)
        if self.answer is None:
            try:
                await asyncio.sleep(TIMEOUT_SECONDS)
            finally:
                self.was_cancelled = True
        return self.answer


@pytest.fixture(scope="module", params=[name + mode for name in TRANSPORTS for mode in ("", " without fast path")])
def transport(request):
    return request.param


@pytest.fixture(scope="module")
async def client(shared_project, shared_shop, transport, era):
    shared_project.write(shared_shop.build_files("name: shop\ninstructions: Be kind.") | MORE_FLOWS)
    async with serve_and_connect(shared_project.root, transport, era, elicitation_callback=ScriptedUser()) as client:
        yield client


@pytest.fixture
def user(client):
    client.elicitation_callback.questions.clear()
    return client.elicitation_callback


async def test_server_describes_itself(client):
    assert (client.server_info.name, client.instructions) == ("shop", "Be kind.")
    assert client.server_capabilities.tools.list_changed and client.server_capabilities.prompts.list_changed


async def test_active_tools_are_listed_without_their_aliases(client, transport):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    scoped = {"guarded"} if transport.startswith("stdio") else set()
    assert set(tools) == {"echo", "greet", "parse", "pick", "planets", "remove", "slow_read", "slow_write"} | scoped
    assert (tools["greet"].title, tools["greet"].description) == ("Greet", "Says hello.")
    assert tools["greet"].input_schema["required"] == ["who"]
    assert tools["greet"].annotations.read_only_hint and not tools["remove"].annotations.read_only_hint
    assert list(tools["echo"].output_schema["properties"]) == ["value"]


@pytest.mark.parametrize("name", ["greet", "say_hello"])
async def test_tool_is_callable_by_name_and_alias(client, name):
    result = await client.call_tool(name, {"who": "Zoë\n🙂"})
    assert [block.text for block in result.content] == ["Hello, Zoë\n🙂!"] and not result.is_error


@pytest.mark.parametrize("value", [2**70 + 1, 0.1, "020", {"nested": [None, {"gap": None}]}, "x" * 2_000_000], ids=type)
async def test_values_arrive_and_return_unchanged(client, value):
    assert (await client.call_tool("echo", {"value": value})).structured_content == {"value": value}


async def test_invalid_arguments_return_error_result(client):
    result = await client.call_tool("greet", {"whom": "x"})
    assert result.is_error and json.loads(result.content[1].text)["code"] == "INVALID_ARGUMENTS"


@pytest.mark.parametrize("name", ["nothing", "retired", "review"])
async def test_unknown_tool_is_a_protocol_error(client, name):
    with pytest.raises(MCPError, match=f"Unknown tool: {name}") as raised:
        await client.call_tool(name, {})
    assert raised.value.error.code == -32602


async def test_scoped_tools_are_served_on_stdio_and_not_on_http_without_auth(client, transport):
    if transport.startswith("stdio"):
        assert not (await client.call_tool("guarded", {"value": "x"})).is_error
    else:
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("guarded", {"value": "x"})


async def test_prompts(client):
    [prompt] = (await client.list_prompts()).prompts
    assert [(entry.name, entry.required) for entry in prompt.arguments] == [("language", True), ("depth", False)]
    result = await client.get_prompt("review", {"language": "Rust", "depth": "2"})
    assert [message.content.text for message in result.messages] == ["Review this Rust.", "Go 3 deep."]
    completion = await client.complete(PromptReference(name="review"), {"name": "language", "value": "p"})
    assert completion.completion.values == ["Python", "Perl"]
    for name, expected_message in (("review", "language"), ("greet", "Unknown prompt")):
        with pytest.raises(MCPError, match=expected_message) as raised:
            await client.get_prompt(name, {})
        assert raised.value.error.code == -32602


async def test_view_names_a_resource_that_can_be_read(client, era):
    [tool] = [tool for tool in (await client.list_tools()).tools if tool.name == "planets"]
    uri = tool.meta["ui"]["resourceUri"]
    assert [resource.uri for resource in (await client.list_resources()).resources] == [uri]
    [page] = (await client.read_resource(uri)).contents
    assert page.mime_type == "text/html;profile=mcp-app" and "<script" in page.text
    with pytest.raises(MCPError) as raised:
        await client.read_resource("ui://nothing")
    assert raised.value.error.code == {"legacy": -32002, "modern": -32602}[era]


async def test_progress_counts_the_steps(client):
    reports = []

    async def record_progress(*report):
        reports.append(report)

    await client.call_tool("echo", {"value": 1}, progress_callback=record_progress)
    await wait_until_async(lambda: len(reports) == 2)
    assert reports == [(1, 2, "a"), (2, 2, "b")]


async def test_cancelling_a_call_stops_its_read_and_not_its_write(client, shop):
    for tool, request in (("slow_write", "POST /held"), ("slow_read", "GET /held")):
        call = asyncio.create_task(client.call_tool(tool, {}))
        await wait_until_async(lambda request=request: request in shop.request_lines)
        assert not (await client.call_tool("greet", {"who": "meanwhile"})).is_error
        call.cancel()
    await wait_until_async(lambda: shop.aborted)
    shop.released.set()
    await wait_until_async(lambda: shop.completed)
    assert (shop.aborted, shop.completed) == (["GET /held"], ["POST /held"])


async def test_approved_run_repeats_nothing(client, shop, user):
    user.answer = ElicitResult(action="accept", content={"reason": "broken"})
    result = await client.call_tool("remove", {"id": "7"})
    assert result.content[0].text == "Removed the lamp: broken"
    assert shop.request_lines == ["GET /items/7", "DELETE /items/7"]
    [question] = user.questions
    assert question.message == "Remove the lamp?" and list(question.requested_schema["properties"]) == ["reason"]


@pytest.mark.parametrize("action", ["decline", "cancel"])
async def test_declined_run_sends_nothing(client, shop, user, action):
    user.answer = ElicitResult(action=action)
    result = await client.call_tool("remove", {"id": "7"})
    assert result.is_error and json.loads(result.content[1].text)["code"] == "DECLINED"
    assert shop.request_lines == ["GET /items/7"]


async def test_legacy_client_is_notified_of_elicitation_timeout(project, transport):
    project.write(
        {"flows/hurry.yaml": "triggers: [{name: Hurry}]\nsteps: {a: {timeout: 200ms, ask: Go}}\nreturns: [x]"}
    )
    user = ScriptedUser()
    async with serve_and_connect(project.root, transport, "legacy", elicitation_callback=user) as client:
        assert json.loads((await client.call_tool("hurry", {})).content[1].text)["code"] == "TIMEOUT"
        await wait_until_async(lambda: user.was_cancelled, timeout_seconds=TIMEOUT_SECONDS / 2)


@pytest.mark.parametrize(("colours", "fits"), [(["r", "g"], True), (["Red"], False)])
async def test_form_has_choices_with_labels(client, user, colours, fits):
    user.answer = ElicitResult(action="accept", content={"size": "s", "colours": colours})
    result = await client.call_tool("pick", {})
    fields = user.questions[0].requested_schema["properties"]
    assert fields["size"]["enumNames"] == ["Small", "Large"]
    assert fields["colours"]["items"] == {"anyOf": [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]}
    assert result.structured_content == ({"value": user.answer.content} if fits else None)


@pytest.mark.parametrize("depth", [127, 128, 300])
async def test_output_too_deep_for_clients_is_a_failed_result(client, depth):
    text = "[" * depth + "]" * depth
    result = await client.call_tool("parse", {"text": text})
    if depth < 128:
        assert result.structured_content == {"value": json.loads(text)}
    else:
        assert json.loads(result.content[1].text)["code"] == "LIMIT"

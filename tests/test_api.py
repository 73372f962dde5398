"""The Python API, through the names that `flowops` exports."""

import asyncio
import subprocess
import sys

import pytest
from support.result import CallResult
from support.traffic import build_upstream_settings

import flowops

GREET = """\
triggers: [{name: Greet, description: Greets., parameters: {name: string}}]
returns: ["Hello, {{ input.name }}"]
"""
ASK = """\
triggers: [{name: Confirm}]
steps:
  confirm: {ask: "Sure?"}
returns: [done]
"""
BROKEN = GREET.replace("input.name", "input.nme")


def load(project, files):
    return flowops.load_project(project.write(files).root)


def test_lint_returns_the_findings_of_the_command(project):
    (finding,) = [each for each in load(project, {"flows/a.yaml": BROKEN}).lint() if each.severity == "error"]
    assert (finding.rule, finding.file, finding.line, finding.suggestion) == (
        "unknown-reference",
        "flows/a.yaml",
        2,
        "name",
    )
    assert [each["column"] for each in project.lint() if each["severity"] == "error"] == [finding.column]


def test_lint_checks_test_files(project):
    loaded = load(project, {"flows/a.yaml": GREET, "flows/a.test.yaml": "tests: 3"})
    assert {finding.file for finding in loaded.lint()} == {"flows/a.test.yaml"}


def test_compile_writes_the_lock_and_the_bundle(project):
    assert load(project, {"flows/a.yaml": GREET}).compile() is True
    assert project.run_cli("compile", "--check").exit_code == 0
    assert load(project, {}).compile(project.root / "copy.json") is False
    assert project.read("copy.json") == project.read(".flowops/bundle.json")


def test_compile_after_the_lock_was_written_reports_no_change(project):
    loaded = load(project, {"flows/a.yaml": GREET})
    assert [loaded.compile(), loaded.compile()] == [True, False]


def test_list_tools_returns_lock_entries(project):
    (tool,) = load(project, {"flows/a.yaml": GREET}).list_tools()
    assert (tool["name"], tool["description"], tool["inputSchema"]["required"]) == ("greet", "Greets.", ["name"])


def test_diff_classifies_changes(project):
    load(project, {"flows/a.yaml": GREET, "flows/b.yaml": ASK}).compile()
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        project.run_git(*arguments)
    (change,) = load(project, {"flows/b.yaml": None}).diff("main")
    assert (change.level, change.tool, change.rule) == ("breaking", "confirm", "tool-removed")


@pytest.mark.anyio
async def test_call_tool_returns_results_and_failures(project):
    loaded = load(project, {"flows/a.yaml": GREET})
    assert CallResult(await loaded.call_tool("greet", {"name": "Ada"})).texts == ["Hello, Ada"]
    assert CallResult(await loaded.call_tool("greet")).code == "INVALID_ARGUMENTS"


@pytest.mark.anyio
async def test_ask_approves_or_declines(project):
    loaded, answers = load(project, {"flows/a.yaml": ASK}), [{}, None]

    async def ask(message, schema):
        assert (message, schema["properties"]) == ("Sure?", {})
        return answers.pop(0)

    assert CallResult(await loaded.call_tool("confirm", ask=ask)).texts == ["done"]
    assert CallResult(await loaded.call_tool("confirm", ask=ask)).code == "DECLINED"
    assert CallResult(await loaded.call_tool("confirm")).code == "DECLINED"


@pytest.mark.anyio
async def test_calls_share_an_upstream_server_only_inside_async_with(project):
    flow = "triggers: [{name: Who}]\nsteps: {who: {mcp: {server: own, tool: who}}}\nreturns: ['{{ steps.who.text }}']"
    project.write({"flowops.yaml": build_upstream_settings("a"), "flows/a.yaml": flow})
    assert (await asyncio.to_thread(project.run_cli, "mcp", "sync")).exit_code == 0
    async with load(project, {}) as loaded:
        first, second = [CallResult(await loaded.call_tool("who")).texts for _ in range(2)]
    assert first == second != CallResult(await loaded.call_tool("who")).texts


@pytest.mark.anyio
async def test_errors_derive_from_flowops_error(project, tmp_path):
    with pytest.raises(flowops.FlowopsError, match=r"no flowops\.yaml"):
        flowops.load_project(tmp_path / "missing")
    loaded = load(project, {"flows/a.yaml": GREET})
    with pytest.raises(flowops.FlowopsError, match="Did you mean `greet`"):
        await loaded.call_tool("gret")
    with pytest.raises(flowops.FlowopsError, match="git repository"):
        loaded.diff("main")
    with pytest.raises(flowops.FlowopsError, match="own files"):
        loaded.compile(project.root / "flows/a.yaml")
    with pytest.raises(flowops.LintError, match=r"flows/a\.yaml:2") as raised:
        load(project, {"flows/a.yaml": BROKEN}).list_tools()
    assert [finding.rule for finding in raised.value.findings] == ["unknown-reference"]


def test_importing_the_package_loads_no_dependency():
    code = "import flowops, sys; print([name for name in ('pydantic', 'yaml', 'click') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.anyio
@pytest.mark.parametrize("value", [False, True, 0, []])
async def test_ask_that_returns_no_dict_approves_nothing(project, api, value):
    flow = ASK.replace("returns", f"  wipe: {{http: {{url: '{api.url}', method: DELETE}}}}\nreturns")

    async def ask(message, schema):
        return value

    with pytest.raises(flowops.FlowopsError, match="must return a dict"):
        await load(project, {"flows/a.yaml": flow}).call_tool("confirm", ask=ask)
    assert api.requests == []


@pytest.mark.anyio
async def test_result_does_not_alias_a_var(project):
    flow = "triggers: [{name: Read}]\noutput: {items: '{{ vars.items }}'}"
    loaded = load(project, {"flowops.yaml": "vars: {items: [1]}", "flows/a.yaml": flow})
    (await loaded.call_tool("read"))["structuredContent"]["items"].append(2)
    assert (await loaded.call_tool("read"))["structuredContent"] == {"items": [1]}


@pytest.mark.anyio
async def test_call_from_another_thread_uses_its_own_connections(project, api):
    flow = f"triggers: [{{name: Read}}]\nsteps: {{read: {{http: {{url: '{api.url}'}}}}}}\nreturns: [done]"
    async with load(project, {"flows/a.yaml": flow}) as loaded:
        results = [await loaded.call_tool("read"), await asyncio.to_thread(asyncio.run, loaded.call_tool("read"))]
    assert [CallResult(result).texts for result in results] == [["done"], ["done"]]


@pytest.mark.parametrize("path", ["/", "a\0b"])
def test_invalid_output_path_raises_flowops_error(project, path):
    with pytest.raises(flowops.FlowopsError):
        load(project, {"flows/a.yaml": GREET}).compile(path)

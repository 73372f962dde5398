"""Real upstream servers: added, pinned, linted offline and called."""

import asyncio
import json
import os
import socket
import subprocess
from contextlib import contextmanager

import pytest
from support.project import call_on_engine

TARGETS = {
    "everything": ["mcp-server-everything"],
    "files": ["mcp-server-filesystem", "docs"],
    "git": ["mcp-server-git"],
}
SAMPLES = {"string": "x", "integer": 1, "number": 1, "boolean": True}


def add_upstream(project, server):
    project.write({"docs/setup.md": "Café: 020\n"})
    result = project.run_cli("mcp", "add", server, "--", *TARGETS[server])
    assert result.exit_code == 0, result.stderr
    return json.loads(project.read(f"schemas/servers/{server}.json"))["tools"]


def write_flow(project, steps, *returns):
    calls = {
        step: {"mcp": {"server": server, "tool": tool, "args": args}} for step, (server, tool, args) in steps.items()
    }
    project.write({"flows/a.yaml": json.dumps({"triggers": [{"name": "T"}], "steps": calls, "returns": returns})})


def test_everything_server(project):
    add_upstream(project, "everything")
    steps = {
        "sum": ("everything", "get-sum", {"a": 20, "b": 0.5}),
        "echo": ("everything", "echo", {"message": "020"}),
        "weather": ("everything", "get-structured-content", {"location": "Chicago"}),
        "image": ("everything", "get-tiny-image", {}),
    }
    returns = ["{{ steps.sum.text }}", "{{ steps.echo.text }}", "{{ steps.weather.data.humidity is number }}"]
    write_flow(project, steps, *returns, "{{ steps.image.content[1].mimeType }}")
    assert project.lint() == []
    total, echo, *rest = project.call("t").texts
    assert ("20.5" in total, echo, rest) == (True, "Echo: 020", ["true", "image/png"])


@contextmanager
def serve_everything_over_http(port):
    environment = {"PATH": os.environ["PATH"], "PORT": str(port)}
    command = ["mcp-server-everything", "streamableHttp"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"listening" in line for line in server.stderr)
            yield
        finally:
            server.kill()


@pytest.mark.anyio
async def test_everything_server_over_http_across_restart(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    write_flow(project, {"s": ("far", "echo", {"message": "020"})}, "{{ steps.s.text }}")
    with serve_everything_over_http(port):
        added = await asyncio.to_thread(project.run_cli, "mcp", "add", "far", f"http://127.0.0.1:{port}/mcp")
        assert added.exit_code == 0, added.stderr
    async with project.open_engine() as manager:
        for _ in range(2):
            with serve_everything_over_http(port):
                assert (await call_on_engine(manager, "t", {})).texts == ["Echo: 020"]


def test_filesystem_server_reads_after_write_and_reports_errors(project):
    add_upstream(project, "files")
    steps = {
        "write": ("files", "write_file", {"path": "new.md", "content": "Zoë"}),
        "new": ("files", "read_text_file", {"path": "new.md"}),
        "old": ("files", "read_text_file", {"path": "setup.md"}),
    }
    write_flow(project, steps, "{{ steps.new.data.content }} {{ steps.old.text | trim }}")
    assert project.call("t").texts == ["Zoë Café: 020"]
    write_flow(project, {"s": ("files", "read_text_file", {"path": "missing.md"})}, "{{ steps.s.text }}")
    assert "ENOENT" in project.call("t").report["message"]


def test_git_server(project):
    add_upstream(project, "git")
    project.run_git("init", "-q")
    project.run_git("commit", "-qm", "The first words", "--allow-empty")
    write_flow(project, {"s": ("git", "git_log", {"repo_path": ".", "max_count": 1})}, "{{ steps.s.text }}")
    assert "The first words" in project.call("t").texts[0]


def build_sample(schema):
    """Return a value with every key that `schema` allows."""
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "array":
        return [build_sample(schema["items"])]
    if schema["type"] == "object":
        return {name: build_sample(inner) for name, inner in schema["properties"].items()}
    return SAMPLES[schema["type"]]


@pytest.mark.parametrize("server", TARGETS)
def test_offline_lint_accepts_valid_calls_and_reports_misspelled_argument(project, server, monkeypatch):
    tools = add_upstream(project, server)
    assert project.run_cli("mcp", "sync", "--check").exit_code == 0
    monkeypatch.setenv("PATH", "")
    steps = {f"s{n}": (server, name, build_sample(tool["inputSchema"])) for n, (name, tool) in enumerate(tools.items())}
    fields = [
        f"{{{{ steps.{step}.data.{field} }}}}"
        for step, (_, name, _) in steps.items()
        for field in tools[name].get("outputSchema", {}).get("required", ())
    ]
    write_flow(project, steps, *(f"{{{{ steps.{step}.text }}}}" for step in steps), *fields)
    assert project.lint() == []

    name, arguments = next((name, arguments) for _, name, arguments in steps.values() if arguments)
    right = next(iter(arguments))
    arguments[right + "x"] = arguments.pop(right)
    write_flow(project, {"s": (server, name, arguments)}, "{{ steps.s.text }}")
    [finding] = project.lint()
    assert finding["rule"] == "argument"
    assert f"unknown argument `{right}x`; did you mean `{right}`?" in finding["message"]

"""Every command exits with 1 for findings or a failed run, and with 2 for any other error."""

import pytest

FLOW = "triggers: [{name: Go, parameters: {count: integer}}]\nreturns: ['{{ input.count }}']"
PROJECT_COMMANDS = ["lint", "compile", "compile --check", "list", "show go", "run go", "test", "graph"]


@pytest.mark.parametrize("command", PROJECT_COMMANDS)
def test_invalid_flow_exits_1_and_missing_project_exits_2(project, command):
    result = project.write({"flows/a.yaml": FLOW.replace("input.count", "input.cuont")}).run_cli(*command.split())
    assert (result.exit_code, "unknown-reference" in result.output) == (1, True)
    project.write({"flows/a.yaml": None})
    (project.root / "flows").rmdir()
    result = project.run_cli(*command.split())
    assert (result.exit_code, "flowops init" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("command", "code", "expected_message"),
    [
        ("run go -a count=many", 1, "count"),
        ("compile --check", 1, "flowops.lock"),
        ("run missing", 2, "missing"),
        ("run go -a count", 2, "KEY=VALUE"),
        ("run go --args [1]", 2, "--args"),
        ("show missing", 2, "missing"),
        ("graph missing", 2, "missing"),
        ("explain missing", 2, "missing"),
        ("lint missing.yaml", 2, "missing.yaml"),
        ("test missing.yaml", 2, "missing.yaml"),
        ("mcp list missing", 2, "missing"),
        ("mcp sync missing", 2, "missing"),
        ("mcp remove missing", 2, "missing"),
        ("import openapi missing.json", 2, "missing.json"),
        ("import manifest missing.json", 2, "missing.json"),
        ("import flowyprompt missing.json", 2, "missing.json"),
        ("compile -o flows/a.yaml/bundle.json", 2, "bundle.json"),
        ("test --junit flows/a.yaml/junit.xml", 2, "junit.xml"),
    ],
)
def test_user_error_is_reported_on_stderr(project, monkeypatch, command, code, expected_message):
    monkeypatch.chdir(project.write({"flows/a.yaml": FLOW}).root)
    result = project.run_cli(*command.split())
    assert (result.exit_code, expected_message in result.stderr) == (code, True), result.output

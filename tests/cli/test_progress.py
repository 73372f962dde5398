"""The progress line on a pseudo-terminal. Each operation blocks until the line has been read."""

import subprocess
import sys

import pytest
from support.project import FLOWOPS
from support.terminal import run_on_terminal
from support.traffic import SMALL_UPSTREAM

from flowops._utils import progress

# A command that stops at the second item of one loop, until its standard input ends.
BLOCKED_COMMAND = """
import sys
from flowops._utils import progress
from flowops.cli.main import main

counting = progress._iter_counted

def held(line, items, label):
    for at, item in enumerate(counting(line, items, label)):
        if at == 1 and label == sys.argv[1]:
            sys.stdin.read()
        yield item

progress._iter_counted = held
main(sys.argv[2:])
"""
TWO_FLOWS = {f"flows/{name}.yaml": f"triggers: [{{name: {name}}}]\nreturns: [ok]" for name in "ab"}
OTHER_FILES = {
    "flows/a.test.yaml": "tests: [{name: a, tool: a, expect: {text: [ok]}}]",
    "flows/b.test.yaml": "tests: [{name: b, tool: b, expect: {text: [ok]}}]",
    "api.yaml": "openapi: 3.1.0\npaths: {/x: {get: {}, put: {}}}",
}
BLOCKING_SCRIPT = "while [ ! -e go ]; do sleep 0.02; done"
SLOW_FLOW = f"""
    triggers: [{{name: Slow}}]
    steps:
      wait: {{command: {{argv: [sh, -c, "{BLOCKING_SCRIPT}"]}}}}
      sure: {{ask: {{message: "Sure?"}}}}
    returns: [done]
    """


@pytest.mark.parametrize(
    ("command_line", "label", "result"),
    [
        ("lint", "Checking flows", "No findings in 2 flows."),
        ("list", "Checking flows", "flows/b.yaml"),
        ("diff --against main", "Checking flows", "No change"),
        ("test", "Running tests", "2 passed"),
        ("import openapi api.yaml", "Converting operations", "Imported 2 flows"),
    ],
)
def test_long_operation_shows_bar_and_clears_it(project, command_line, label, result):
    project.write(TWO_FLOWS | OTHER_FILES)
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        project.run_git(*step)
    with run_on_terminal(
        [sys.executable, "-c", BLOCKED_COMMAND, label, *command_line.split()], project.root
    ) as terminal:
        terminal.wait_for(f"{label}  [############------------]  1/2")
        assert result in terminal.finish()
        assert terminal.render_lines() == [""]


def test_run_shows_current_step_and_yields_to_traces_and_prompts(project):
    project.write({"flows/slow.yaml": SLOW_FLOW})
    with run_on_terminal([*FLOWOPS, "run", "slow", "--trace"], project.root) as terminal:
        terminal.wait_for("Running wait... ")
        project.write({"go": ""})
        terminal.wait_for("Go ahead?")
        assert terminal.finish("y\n") == "done\n"
    traced, question, prompt, rest = terminal.render_lines()
    assert (question, rest) == ("Sure?", "")
    assert traced.startswith("wait (command) done")
    assert prompt.startswith("Go ahead? [y/N]: sure (ask) done")


def test_slow_server_status_fits_terminal_width(project):
    server = ["sh", "-c", f'{BLOCKING_SCRIPT}; exec "$@"', "sh", sys.executable, SMALL_UPSTREAM, "Who"]
    with run_on_terminal([*FLOWOPS, "mcp", "add", "late", "--", *server], project.root, columns=19) as terminal:
        terminal.wait_for("Waiting for `late`\x1b[K")
        project.write({"go": ""})
        assert "pinned 1 tool" in terminal.finish()
        assert terminal.render_lines() == [""]


def test_no_progress_is_written_without_terminal(project):
    project.write({"flows/slow.yaml": SLOW_FLOW.replace(BLOCKING_SCRIPT, "sleep 0.8")})
    result = subprocess.run([*FLOWOPS, "run", "slow"], cwd=project.root, input=b"y\n", capture_output=True)
    assert (result.stdout, result.stderr) == (b"done\n", b"Sure?\nGo ahead? [y/N]: ")


def test_command_runs_with_closed_stderr(project):
    result = subprocess.run(["sh", "-c", '"$@" 2>&-', "sh", *FLOWOPS, "lint"], cwd=project.root, capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"No findings in 0 flows.\n")


def test_short_operation_shows_no_progress():
    script = (
        "from flowops._utils.progress import show_progress, track\n"
        "with show_progress('Adding'): print(sum(track([1, 2], 'Adding')))"
    )
    with run_on_terminal([sys.executable, "-c", script]) as terminal:
        assert (terminal.finish(), terminal.written) == ("3\n", b"")


def test_items_pass_through_when_progress_is_disabled():
    items = [1, 2]
    assert progress.track(items, "Adding") is items

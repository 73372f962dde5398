"""`--help`, its examples, and the messages for usage errors."""

import os
import pty
import shlex
import signal
import subprocess

import click
import pytest
import yaml
from click.testing import CliRunner
from support.project import FLOWOPS

from flowops.cli.examples import get_examples
from flowops.cli.main import main


def iter_commands(command, words=()):
    yield words, command
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from iter_commands(command.get_command(context, name), (*words, name))


COMMANDS = dict(iter_commands(main))
each_command = pytest.mark.parametrize("words", COMMANDS, ids=" ".join)


def parse_command_line(arguments):
    """Return the subcommand names that `arguments` resolve to, without running the command."""
    words, context = (), None
    while True:
        name_index = next((index for index, word in enumerate(arguments) if (*words, word) in COMMANDS), len(arguments))
        try:
            context = COMMANDS[words].make_context("flowops", arguments[: name_index + 1], context)
        except click.exceptions.Exit:  # --help
            return words
        if not isinstance(COMMANDS[words], click.Group):
            return words
        words, arguments = (*words, arguments[name_index]), arguments[name_index + 1 :]


@each_command
def test_help_examples_parse(words):
    help_text = CliRunner().invoke(main, [*words, "--help"]).stdout
    assert get_examples(COMMANDS[words])
    for example in get_examples(COMMANDS[words]):
        program, *arguments = shlex.split(example, comments=True)
        assert (program, parse_command_line(arguments)[: len(words)]) == ("flowops", words)
        assert f" {example}\n" in help_text


@each_command
def test_help_describes_every_option_without_truncation(words):
    options = [each for each in COMMANDS[words].params if isinstance(each, click.Option) and not each.hidden]
    assert [option.name for option in options if not option.help] == []
    help_text = CliRunner().invoke(main, [*words, "--help"], terminal_width=78).stdout
    assert "..." not in help_text.partition("Commands:")[2]


@pytest.mark.parametrize("name", ["compile", "explain", "graph", "lint", "list", "run", "schema", "show", "test"])
def test_help_examples_run_in_new_project(project, monkeypatch, name):
    project.run_cli("init")
    monkeypatch.chdir(project.root)
    for example in get_examples(COMMANDS[name,]):
        result = CliRunner().invoke(main, shlex.split(example, comments=True)[1:])
        assert result.exit_code == 0, (example, result.output)


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("lnit", "'lint'"),
        ("mcp lst", "Did you mean 'list'?"),
        ("lint -C .", "-C goes before the command"),
        ("run say_hello name=Ada", "flowops run say_hello -a name=Ada"),
        ("run say_hello --name Ada", "There is no --name. A tool's own arguments are given as `-a KEY=VALUE`."),
        ("run say_hello --jsn", "Did you mean '--json'?"),
        ("run say_hello --recrod", "Did you mean '--record'?"),
        ("run say_hello --hlep", "Did you mean '--help'?"),
        ("run say_hello -C .", "-C goes before the command"),
        ("run --record say_hello", "Name the TOOL before --record"),
        ("serve --port 8000", "There is no --port. The address goes in `--http [HOST:]PORT`."),
        ("serve --host=::1", "There is no --host. The address goes in"),
        ("mcp add -- python stock.py", "Give `NAME -- PROGRAM ARGUMENT...`"),
        ("mcp add stock localhost/mcp", "`NAME URL` with its http:// or https://"),
        ("diff main", "flowops diff --against main"),
        ("import api.yaml", "flowops import openapi api.yaml"),
        ("mcp add git mcp-server-git --repository .", "flowops mcp add git -- mcp-server-git --repository ."),
        ("import openapi https://example.com/api.json", "download it first"),
        ("run hello", "`hello` is a flow, not a tool. Its tools: say_hello."),
        ("run flows/hello.yaml", "is a flow, not a tool. Its tools: say_hello."),
        ("test say_hello", "there is no file or directory say_hello"),
        ("init flows/more", "among the flows of the project"),
    ],
)
def test_usage_error_suggests_correct_command(project, command_line, expected_message):
    project.run_cli("init")
    result = project.run_cli(*command_line.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr
    assert sorted(path.name for path in (project.root / "flows").iterdir()) == ["hello.test.yaml", "hello.yaml"]


def test_lint_reports_non_flow_path_as_unchecked(project):
    project.write({"stray.yaml": "trigers: []", "flowops.yaml": "name: mine"})
    assert "stray.yaml is not checked as a flow" in project.run_cli("lint", "stray.yaml").stderr
    assert project.run_cli("lint", "flowops.yaml").stderr == ""


def test_non_flow_path_does_not_match_flow_with_same_name(project):
    project.run_cli("init")
    project.write({"hello.yaml": "anything: else"})
    assert [project.run_cli("show", file).exit_code for file in ("flows/hello.yaml", "hello.yaml")] == [0, 2]


def test_failing_program_is_not_reported_as_typo(project):
    result = project.run_cli("mcp", "add", "stock", "--", "sh", "-c", "exit 3")
    assert "exited with code 3" in result.stderr
    assert "PROGRAM" not in result.stderr


@pytest.mark.parametrize(
    ("name", "expected_message"), [("serve", "`--http 8000` gives a URL"), ("lsp", "for an editor")]
)
def test_stdio_hint_is_printed_only_on_terminal(project, name, expected_message):
    project.run_cli("init")
    piped = subprocess.run([*FLOWOPS, name], cwd=project.root, input="", capture_output=True, text=True, timeout=60)
    assert piped.stdout + piped.stderr == ""
    keyboard, stdin = pty.openpty()
    with subprocess.Popen([*FLOWOPS, name], cwd=project.root, stdin=stdin, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert expected_message in server.stderr.readline()
        finally:
            server.kill()
            os.close(keyboard)
            os.close(stdin)


def test_sigint_stops_idle_language_server(project):
    request = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}'
    with subprocess.Popen([*FLOWOPS, "lsp"], cwd=project.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(request), request))
        server.stdin.flush()
        assert server.stdout.readline().startswith(b"Content-")
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == -signal.SIGINT


def test_init_prints_hooks_for_existing_pre_commit_config(project):
    project.write({".pre-commit-config.yaml": "repos:\n"})
    hooks = project.run_cli("init").stdout.partition("Add this under its `repos`:\n\n")[2].partition("\n\n")[0]
    project.write({".pre-commit-config.yaml": f"repos:\n{hooks}\n"})
    [repo] = yaml.safe_load(project.read(".pre-commit-config.yaml"))["repos"]
    assert [hook["entry"] for hook in repo["hooks"]] == ["flowops lint", "flowops compile --check"]
    assert "Add this" not in project.run_cli("init").stdout

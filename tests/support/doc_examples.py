"""Checks each fenced block of a page, in order, in a temporary directory, as a reader would run them.

| Block | Must |
|---|---|
| `yaml`, from `# flows/...` or `# flowops.yaml` | have no finding; a test file must also pass |
| `yaml finding=RULE` | be a flow with that finding and no other |
| `yaml`, from `# .pre-commit-config.yaml` | name hooks that exist |
| `yaml alerts` | read metrics that exist |
| `console` | show what its commands print |
| `diff` | apply |
| `python`, from `# PATH` | be used by a console block below it |
| other `python` | run without error in the project |
| `sh` | have each flowops line succeed, or parse if it needs more than a project; have other lines be valid shell |
| `json`, `lua` | be valid JSON; start flowops with arguments that parse |
"""

import json
import re
import shlex
import subprocess
import sys

import click
import yaml
from walkthrough import ExampleError, ExampleRunner, parse_blocks

from flowops.cli.main import main
from support.project import REPOSITORY, ProjectBuilder

# These run until they are stopped, or need a server or a file of the user's.
PARSE_ONLY_COMMANDS = {"serve", "ui", "lsp", "mcp", "import"}
OTHER_PROGRAMS = {".", "python3.15", "pip", "make", "docker", "kubectl"}


def require(condition, message):
    if not condition:
        raise ExampleError(message)


def parse_command_line(arguments, is_complete=True):
    """Parse `arguments` and return the subcommand names; only a complete line needs its required parameters."""
    command, names = main, []
    try:
        while isinstance(command, click.Group) and (is_complete or arguments):
            context = click.Context(command)
            arguments = command.make_parser(context).parse_args(list(arguments))[1]
            require(arguments, "a command is missing")
            name, command, arguments = command.resolve_command(context, arguments)
            names.append(name)
        if is_complete:
            command.make_context(names[-1], list(arguments))
        else:
            command.make_parser(click.Context(command)).parse_args(list(arguments))
    except click.UsageError as error:
        raise ExampleError(error.format_message()) from error
    return names


def check_shell(block, runner):
    require(block.text.strip(), "the block is empty")
    syntax = subprocess.run(["sh", "-n"], input=block.text, capture_output=True, text=True)
    require(syntax.returncode == 0, syntax.stderr)
    for line in block.text.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(re.sub(r"^(\w+=\S+ )+", "", line), comments=True)
        if program == "cd" or (program == "flowops" and parse_command_line(arguments)[0] not in PARSE_ONLY_COMMANDS):
            runner.run_checked(line)
        elif program == "make":
            require(f"\n{arguments[0]}:" in (REPOSITORY / "Makefile").read_text(), f"no target {arguments[0]}")
        else:
            require(program in {"flowops", *OTHER_PROGRAMS}, f"`{program}` is not a known program")


def check_project_file(block, runner):
    runner.run_checked(f"flowops lint --strict {block.path}")
    if block.path.endswith(".test.yaml"):
        runner.run_checked(f"flowops test {block.path}")


def check_finding_example(block, runner):
    project = ProjectBuilder(runner.directory / ".finding").write({"flows/example.yaml": block.text})
    rules = {finding["rule"] for finding in project.lint()}
    require(rules == {block.info.partition("=")[2]}, f"the example's findings are {rules or 'none'}")


def check_hooks(block, runner):
    published_ids = {hook["id"] for hook in yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_bytes())}
    used_ids = {hook["id"] for repo in yaml.safe_load(block.text)["repos"] for hook in repo["hooks"]}
    require(used_ids <= published_ids, f"no hook {used_ids - published_ids}")


def check_alerts(block, runner):
    source = "".join(path.read_text() for path in REPOSITORY.glob("src/flowops/server/telemetry/*.py"))
    for alert in yaml.safe_load(block.text):
        for metric in re.findall(r"flowops_\w+", alert["expr"]):
            require(re.search(rf'"{metric.removesuffix("_total")}(_total)?"', source), f"no metric {metric}")


def check_json(block, runner):
    config = json.loads(block.text)
    for server in config.get("mcpServers", {}).values():
        parse_command_line(server["args"])
    if "glspc.server.commandArguments" in config:
        parse_command_line(config["glspc.server.commandArguments"])


def check_python(block, runner):
    (runner.directory / "example.py").write_text(block.text)
    runner.run_checked(shlex.join([sys.executable, "example.py"]))


def check_lua(block, runner):
    command = re.search(r'cmd = { "flowops", (.*) }', block.text)
    require(command, "the block does not start flowops")
    parse_command_line(json.loads(f"[{command[1]}]"))


def select_check(block, later_blocks):
    """Return the function that checks `block`, or None if applying the block is sufficient."""
    path = block.path or ""
    if block.info in ("console", "console fails", "diff"):
        return None  # applying the block checks it
    if block.info == "python" and path and any(later.language == "console" for later in later_blocks):
        return None
    if block.info == "python" and not path:
        return check_python
    if block.info == "yaml" and (path == "flowops.yaml" or path.startswith("flows/")):
        return check_project_file
    if block.info == "yaml" and path == ".pre-commit-config.yaml":
        return check_hooks
    if block.info.startswith("yaml finding="):
        return check_finding_example
    by_info = {"sh": check_shell, "json": check_json, "lua": check_lua, "yaml alerts": check_alerts}
    require(block.info in by_info, f"unknown block type `{block.info}`; {__name__}.py lists the types")
    return by_info[block.info]


def check_page(markdown, directory):
    """Apply and check each block of `markdown` in `directory`; raise `ExampleError` with the line number."""
    blocks = parse_blocks(markdown)
    with ExampleRunner(directory) as runner:
        for index, block in enumerate(blocks):
            try:
                check = select_check(block, blocks[index + 1 :])
                actual_text = runner.apply_block(block)
                require(actual_text == block.text, f"the output differs, so run `make generated`:\n{actual_text}")
                if check:
                    check(block, runner)
            except (ExampleError, ValueError, yaml.YAMLError) as error:
                raise ExampleError(f"line {block.line}: {error}") from error

"""Every example in the README and the manual is linted or run, and each of those checks can fail."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt
from support.doc_examples import check_page, parse_command_line
from support.project import REPOSITORY
from walkthrough import ExampleError, ExampleRunner, list_pages, parse_blocks

each_page = pytest.mark.parametrize("page", list_pages(), ids=lambda page: page.name)
PAGES_NEEDING_PROJECT = ("commands.md", "review.md")


def start_project(directory):
    """Run `init`, add the first example of flows.md, commit, and set origin/main."""
    with ExampleRunner(directory) as runner:
        runner.run_checked("flowops init")
        runner.apply_block(parse_blocks((REPOSITORY / "docs/flows.md").read_text("utf-8"))[0])
        for line in ("git init -b main", "flowops compile", "git add .", "git commit -m Start"):
            runner.run_checked(line)
        runner.run_checked("git update-ref refs/remotes/origin/main HEAD")


@each_page
def test_every_code_block_is_valid(page, tmp_path):
    if page.name in PAGES_NEEDING_PROJECT:
        start_project(tmp_path)
    check_page(page.read_text("utf-8"), tmp_path)


@each_page
def test_inline_commands_have_valid_names_and_options(page):
    spans = [span for token in MarkdownIt().parse(page.read_text("utf-8")) for span in token.children or ()]
    for span in spans:
        if span.type == "code_inline" and re.match(r"flowops [a-z-]", span.content):
            parse_command_line(shlex.split(span.content)[1:], is_complete=False)


FLOW = "```yaml\n# flows/a.yaml\ntriggers: [{name: A}]\nreturns: [Hi]\n```\n"
INVALID_EXAMPLES = {
    "no language": ("```\nflowops lint\n```", "unknown block type"),
    "indented": ("    flowops lint", "unknown block type"),
    "quoted": ("> ```toml\n> a = 1\n> ```", "unknown block type"),
    "YAML of no file": ("```yaml\na: 1\n```", "unknown block type"),
    "Python that nothing runs": ("```python\n# a.py\n```", "unknown block type"),
    "Python that fails": ("```python\nassert 1 == 2\n```", "AssertionError"),
    "flow": (FLOW.replace("Hi", "'{{ input.x }}'"), "unknown-reference"),
    "flow with a warning": (FLOW.replace("name: A", "name: A, parameters: {x: string}"), "unused-parameter"),
    "settings": ("```yaml\n# flowops.yaml\nnmae: a\n```", "nmae"),
    "test": (FLOW + "```yaml\n# flows/a.test.yaml\ntests: [{name: t, tool: a, expect: {text: Bye}}]\n```", "1 failed"),
    "mistake": ("```yaml finding=cycle\nreturns: [Hi]\n```", "no-trigger"),
    "hook": ("```yaml\n# .pre-commit-config.yaml\nrepos: [{hooks: [{id: flowops-x}]}]\n```", "no hook"),
    "alert": ("```yaml alerts\n- expr: flowops_x > 0\n```", "no metric"),
    "output": (FLOW + "```console\n$ flowops run a\nBye\n```", "output differs"),
    "success": (FLOW + "```console fails\n$ flowops lint\n```", "exit code 0, not 1"),
    "server": ("```console\n$ false 8000 &\n```", "did not start"),
    "diff": (FLOW + "```diff\n--- flows/a.yaml\n-returns: [Bye]\n```", "exactly once"),
    "run": (FLOW + "```sh\nflowops run b\n```", "exit code 2"),
    "option": ("```sh\nflowops serve --wacth\n```", "--wacth"),
    "option's value": ("```sh\nX=1 flowops serve --workers many\n```", "many"),
    "subcommand": ("```sh\nflowops mcp delete a\n```", "delete"),
    "program": ("```sh\nflowosp lint\n```", "not a known program"),
    "target": ("```sh\nmake nothing\n```", "no target"),
    "shell": ("```sh\npip install (\n```", "yntax error"),
    "JSON": ("```json\n{,}\n```", "Expecting"),
    "client config": ('```json\n{"mcpServers": {"a": {"args": ["srve"]}}}\n```', "srve"),
    "Lua": ('```lua\ncmd = { "flowops", "lps" }\n```', "lps"),
}


@pytest.mark.parametrize(("markdown", "message"), INVALID_EXAMPLES.values(), ids=INVALID_EXAMPLES)
def test_invalid_example_fails(markdown, message, tmp_path):
    with pytest.raises(ExampleError, match=message):
        check_page(markdown, tmp_path)


def test_invalid_inline_option_fails():
    with pytest.raises(ExampleError, match="--trase"):
        parse_command_line(["run", "--trase"], is_complete=False)

"""The everyday commands as fresh processes, against `lint`, which does the work that they share."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    FLOWOPS,
    BenchmarkResult,
    generate_project,
    time_against_lint,
    time_cold_lint,
    time_command,
    time_interleaved,
)
from flowops import __version__

# Each command line, and a part of its expected output.
_NO_PROJECT = {"--version": __version__, "--help": "Find mistakes in flows"}
_NEW_PROJECT = {
    "list": "say_hello",
    "show say_hello": "Who to greet",
    "run say_hello -a name=Ada": "Hello, Ada!",
    "compile --check": "is current: 1 tool",
    "explain cycle": "cycle",
    "schema flow": '"triggers"',
    "graph": "say_hello",
    "mcp list": "has no servers",
}
_THOUSAND_FLOWS = {
    "lint flows/*/*.yaml": "No findings in 1,000 flows",
    "list": "summarise_item_999",
    "show describe_item_7": "catalogue 7",
    "run describe_item_7 -a name=lamp": "Amount: 21",
    "compile --check": "is current: 2,000 tools",
    "graph": "summarise_item_999",
}


def _compare_with_lint(root: Path, size: str, commands: Mapping[str, str]) -> Iterator[BenchmarkResult]:
    for command_line, expected in commands.items():
        arguments = [each for word in command_line.split() for each in (root.glob(word) if "*" in word else [word])]
        yield BenchmarkResult(
            f"`{command_line.partition(' -a')[0]}`, {size}", *time_against_lint(root, arguments, expected), "`lint`"
        )


def measure() -> Iterator[BenchmarkResult]:
    baseline = partial(time_command, [sys.executable, "-c", "import click"])
    for command_line, expected in _NO_PROJECT.items():
        seconds = time_interleaved(partial(time_command, [*FLOWOPS, command_line], expected), baseline, rounds=9)
        yield BenchmarkResult(f"`{command_line}`", *seconds, "importing click")
    with tempfile.TemporaryDirectory() as directory:
        new = Path(directory, "new")
        init = time_command([*FLOWOPS, "init", new], "wrote   flowops.lock")
        yield BenchmarkResult("`init`", init, time_cold_lint(new), "`lint`")
        yield from _compare_with_lint(new, "a new project", _NEW_PROJECT)
        yield from _compare_with_lint(generate_project(Path(directory, "large")), "1,000 flows", _THOUSAND_FLOWS)

"""Follows a page as its reader would, in a temporary directory, and records what each command prints.

| Block | The reader |
|---|---|
| one whose first line is `# PATH` | saves it there. A file under `src/flowops/` goes into a copy of the package |
| `diff`, with `--- PATH` above each change | makes those changes |
| `console` | runs each line after a `$`. All must succeed; with `console fails`, the last must exit with 1 |
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner
from markdown_it import MarkdownIt

from flowops.cli.main import main

REPOSITORY = Path(__file__).parents[1]
PORTS = re.compile(r"\b(?:8000|8080)\b")  # what pages listen on; free ones are used in their place
# Nothing of the machine's own git settings may reach a page.
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONUTF8": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Example" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "example@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class ExampleError(Exception):
    pass


class Block(NamedTuple):
    info: str
    text: str
    line: int  # of the opening fence, from 1

    @property
    def language(self):
        return self.info.partition(" ")[0]

    @property
    def path(self):
        named = re.match(r"# ([\w./-]+\.\w+)\n", self.text)
        return named and named[1]


def list_pages():
    return [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def parse_blocks(markdown):
    tokens = MarkdownIt().parse(markdown)
    return [Block(each.info, each.content, each.map[0] + 1) for each in tokens if each.type in ("fence", "code_block")]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


class ExampleRunner(contextlib.ExitStack):
    """Runs a page's examples in `directory`. Closing it stops the processes that it started."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.package = None
        self.ports = {}

    def with_free_ports(self, text):
        return PORTS.sub(lambda port: self.ports.setdefault(port[0], find_free_port()), text)

    def save(self, name, text):
        if name.startswith("src/flowops/") and not self.package:
            self.package = self.directory / "src"
            shutil.copytree(REPOSITORY / "src", self.package)
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.with_free_ports(text), encoding="utf-8")

    def edit(self, diff):
        before, *changes = re.split(r"^--- (.+)\n", self.with_free_ports(diff), flags=re.MULTILINE)
        if before or not changes:
            raise ExampleError("a diff must start with `--- PATH`")
        for name, change in zip(changes[::2], changes[1::2], strict=True):
            old, new = ("".join(line[1:] for line in change.splitlines(True) if line[0] != sign) for sign in "+-")
            text = (self.directory / name).read_text(encoding="utf-8")
            if text.count(old) != 1:
                raise ExampleError(f"{name} does not hold this exactly once:\n{old}")
            self.save(name, text.replace(old, new))

    def start(self, command):
        environment = ENVIRONMENT | ({"PYTHONPATH": str(self.package)} if self.package else {})
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(
            ["sh", "-c", command], cwd=self.directory, env=environment, encoding="utf-8", **pipes
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start_server(self, line):
        process = self.start(f"exec {self.with_free_ports(line)}")
        port, deadline = int(self.ports[PORTS.search(line)[0]]), time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port, 60)) as probe:
                probe.request("GET", "/healthz")
                probe.getresponse()
                return process
            time.sleep(0.02)
        process.kill()
        raise ExampleError(f"`{line}` did not start to listen:\n{process.communicate()[0]}")

    def run(self, line):
        """Run a shell line, and return its exit code and output."""
        match shlex.split(line, comments=True):
            case ["cd", directory]:
                self.directory /= directory
                return 0, ""
            case [*words, "&"]:
                self.start_server(shlex.join(words))
                return 0, ""
            case ["flowops", "serve", *_]:
                process = self.start_server(line)
                process.send_signal(signal.SIGTERM)
            case ["flowops", *arguments] if not self.package:
                with contextlib.chdir(self.directory):
                    done = CliRunner().invoke(main, arguments, env=ENVIRONMENT, catch_exceptions=False)
                return done.exit_code, done.output
            case _:
                process = self.start(line)
        output = process.communicate()[0]
        return process.returncode, output

    def run_checked(self, line, exit_code=0):
        found, output = self.run(line)
        if found != exit_code:
            raise ExampleError(f"`{line}` gave exit code {found}, not {exit_code}:\n{output}")
        for shown, used in self.ports.items():
            output = output.replace(f":{used}", f":{shown}")
        return output

    def apply_block(self, block):
        """Apply a block, and return its text with the actual output of its commands."""
        if block.path:
            self.save(block.path, block.text)
        elif block.language == "diff":
            self.edit(block.text)
        elif block.language == "console":
            lines = re.findall(r"^\$ (.+)", block.text, re.MULTILINE)
            codes = [0] * (len(lines) - 1) + [int(block.info == "console fails")]
            return "".join(f"$ {line}\n{self.run_checked(line, code)}" for line, code in zip(lines, codes, strict=True))
        return block.text


def replay_page(markdown):
    """Return the page with the output in its console blocks regenerated."""
    found = parse_blocks(markdown)
    if not any(block.language == "console" for block in found):
        return markdown
    with tempfile.TemporaryDirectory() as temporary, ExampleRunner(Path(temporary)) as runner:
        texts = [runner.apply_block(block) for block in found]
    lines = markdown.splitlines(True)
    for block, text in reversed(list(zip(found, texts, strict=True))):
        if text != block.text:
            lines[block.line : block.line + block.text.count("\n")] = [text]
    return "".join(lines)

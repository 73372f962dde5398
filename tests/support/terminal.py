"""A command whose standard error is a pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
import time
from contextlib import contextmanager


class TerminalProcess:
    """A process and the output that it has written to its pseudo-terminal."""

    def __init__(self, process, master_fd):
        self.process, self._master_fd, self.written = process, master_fd, b""

    def wait_for(self, text, timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while text.encode() not in self.written:
            assert self._read(deadline), f"{text!r} is not in {self.written!r}"

    def finish(self, stdin_text="", timeout_seconds=60):
        """Send `stdin_text`, assert that the process exits with 0, and return its standard output."""
        deadline = time.monotonic() + timeout_seconds
        self.process.stdin.write(stdin_text)
        self.process.stdin.close()
        while self._read(deadline):
            pass
        assert self.process.wait(timeout_seconds) == 0, self.written
        return self.process.stdout.read()

    def render_lines(self):
        """Return the visible lines, after applying carriage returns and erase sequences."""
        lines = []
        for written in self.written.decode().split("\n"):
            line = ""
            for part in written.split("\r"):
                text, erases, rest = part.partition("\x1b[K")
                line = text + rest if erases else text + line[len(text) :]
            lines.append(line)
        return lines

    def _read(self, deadline):
        assert select.select([self._master_fd], [], [], max(deadline - time.monotonic(), 0))[0], self.written
        try:
            chunk = os.read(self._master_fd, 4096)
        except OSError:  # Linux raises EIO once the slave end is closed
            return False
        self.written += chunk
        return bool(chunk)


@contextmanager
def run_on_terminal(command, cwd=None, columns=80):
    master_fd, stderr = pty.openpty()
    termios.tcsetwinsize(stderr, (24, columns))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    with subprocess.Popen(command, cwd=cwd, env=os.environ | {"TERM": "xterm"}, text=True, **pipes) as process:
        os.close(stderr)
        try:
            yield TerminalProcess(process, master_fd)
        finally:
            process.kill()
            os.close(master_fd)

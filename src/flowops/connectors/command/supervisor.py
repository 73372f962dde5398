"""A standalone program that forks one supervisor for each socket that the server passes to it.

A supervisor runs one command, and terminates all its descendants when it exits or the server disconnects or is killed.
On Linux it is a subreaper, so that includes processes that left the process group. asyncio terminates only the child,
and only while the server is alive. With a socket's descriptor as its argument, it supervises one upstream MCP server.
"""

import ctypes
import marshal
import os
import select
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, NoReturn

TERMINATION_GRACE_SECONDS = 0.5  # between SIGTERM and SIGKILL, for lock files to be removed
PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

Report = tuple[Any, ...]


class SpawnError(Exception):
    """The program did not start. `args` are the reason, and whether `cwd` caused it."""


def serve() -> None:
    requests = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps supervisors
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as server:
            if os.fork() == 0:
                supervise(run_command, server)


def supervise(job: Callable[[socket.socket, int], Report], server: socket.socket) -> NoReturn:
    if _prctl:
        _prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    sigchld_fd, wakeup_fd = os.pipe()
    os.set_blocking(wakeup_fd, False)
    signal.set_wakeup_fd(wakeup_fd, warn_on_full_buffer=False)
    # A service manager may signal every process; the command gets its own signal, and must still be cleaned up after.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with suppress(ConnectionError, EOFError):
        try:
            report = marshal.dumps(job(server, sigchld_fd))
        except SpawnError as error:
            report = marshal.dumps(("not started", *error.args))
        server.sendall(len(report).to_bytes(8))  # the server reserves memory before it reads the rest
        server.sendall(report)
    os._exit(0)


def start_process(
    argv: list[str], env: dict[str, str], cwd: str, source: int | None, sink: int | None
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(argv, 0, None, source, sink, sink, cwd=cwd, env=env, start_new_session=True)
    except OSError as error:
        raise SpawnError(str(error.strerror).lower(), error.filename == cwd) from error
    except ValueError as error:
        raise SpawnError(
            "its arguments, `env` or `cwd` contain a value that the operating system rejects", False
        ) from error


def run_command(server: socket.socket, sigchld_fd: int) -> Report:
    server.sendall(b".")
    argv, env, cwd, stdin, limit = marshal.load(server.makefile("rb"))
    command = start_process(argv, env, cwd, subprocess.PIPE if stdin else subprocess.DEVNULL, subprocess.PIPE)
    streams = CommandStreams(command, stdin, limit)
    try:
        streams.process_events(server.fileno(), sigchld_fd)
    finally:
        terminate_process_tree(command)
    streams.drain()
    return ("too much output",) if streams.bytes_left < 0 else ("exited", command.returncode, *streams.outputs.values())


def run_upstream(server: socket.socket, sigchld_fd: int) -> Report:
    """Run an MCP server on this process's standard streams, so that no message is relayed."""
    argv, env, cwd = marshal.load(server.makefile("rb"))
    command = start_process(argv, env, cwd, None, None)
    try:
        os.closerange(0, 2)
        events = select.poll()
        for source in (server, sigchld_fd):
            events.register(source, select.POLLIN)
        while command.poll() is None and server.fileno() not in dict(events.poll()):
            os.read(sigchld_fd, 4096)
            for orphan in set(list_children()) - {command.pid}:  # or zombies would fill the process table
                os.waitpid(orphan, os.WNOHANG)
    finally:
        terminate_process_tree(command)
    return "exited", command.returncode


class CommandStreams:
    """Writes a command's stdin, and buffers its stdout and stderr up to `limit` bytes."""

    def __init__(self, command: subprocess.Popen[bytes], stdin: bytes | None, limit: int) -> None:
        self.command = command
        self.pending_stdin = memoryview(stdin or b"")
        self.bytes_left = limit
        self.outputs = {pipe.fileno(): bytearray() for pipe in (command.stdout, command.stderr) if pipe}
        self.selector = selectors.DefaultSelector()
        for output in self.outputs:
            os.set_blocking(output, False)
            self.selector.register(output, selectors.EVENT_READ)
        if command.stdin:
            os.set_blocking(command.stdin.fileno(), False)
            self.selector.register(command.stdin, selectors.EVENT_WRITE)

    def process_events(self, server: int, sigchld_fd: int) -> None:
        """Transfer data until the command exits, its output exceeds the limit, or the server disconnects."""
        self.selector.register(server, selectors.EVENT_READ)
        self.selector.register(sigchld_fd, selectors.EVENT_READ)
        while self.command.poll() is None and self.bytes_left >= 0:
            for key, _ in self.selector.select():
                if key.fd == server:
                    return
                if key.fd == sigchld_fd:
                    os.read(sigchld_fd, 4096)
                elif key.fd in self.outputs:
                    if not self.read(key.fd):
                        self.selector.unregister(key.fd)
                elif self.command.stdin:
                    self.write(self.command.stdin)

    def read(self, output: int) -> bool:
        chunk = os.read(output, 2**16)
        self.outputs[output] += chunk
        self.bytes_left -= len(chunk)
        return bool(chunk)

    def write(self, pipe: IO[bytes]) -> None:
        try:
            self.pending_stdin = self.pending_stdin[os.write(pipe.fileno(), self.pending_stdin) :]
        except BrokenPipeError:  # a program need not read all of its stdin
            self.pending_stdin = memoryview(b"")
        if not self.pending_stdin:
            self.selector.unregister(pipe)
            pipe.close()

    def drain(self) -> None:
        for output in self.outputs:
            with suppress(BlockingIOError):
                while self.bytes_left >= 0 and self.read(output):
                    pass


def terminate_process_tree(command: subprocess.Popen[bytes]) -> None:
    """Terminate `command`, its process group and every adopted descendant."""
    if command.poll() is None:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(command.pid, signal.SIGTERM)
            command.wait(TERMINATION_GRACE_SECONDS)
    with suppress(OSError):
        os.killpg(command.pid, signal.SIGKILL)
    command.wait()
    # The children of each killed process are reparented to this one.
    while [child for child in list_children() if kill_child(child)]:
        pass


def list_children() -> list[int]:
    with suppress(FileNotFoundError), open(f"/proc/self/task/{os.getpid()}/children") as listing:
        return [int(child) for child in listing.read().split()]
    return []


def kill_child(child: int) -> bool:
    """Kill and reap `child`; return False if that is not permitted."""
    try:
        os.kill(child, signal.SIGKILL)
    except PermissionError:  # it runs as another user
        return False
    os.waitpid(child, 0)
    return True


if __name__ == "__main__":
    if sys.argv[1:]:
        supervise(run_upstream, socket.socket(fileno=int(sys.argv[1])))
    serve()

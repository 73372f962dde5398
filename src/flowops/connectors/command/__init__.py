"""The connector of `command` steps. Each command runs under a supervisor, which terminates its descendants."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from flowops._utils.json import JsonObject
from flowops.connectors.reservation import Reservation
from flowops.engine.environment import Environment
from flowops.engine.masking import Masker
from flowops.steps.kinds.command import CommandRequest, describe_exit
from flowops.steps.runtime import StepError, StepRun, UnsentNote

INHERITED_VARIABLES = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER")
SUPERVISOR_ARGV = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))
CLEANUP_TIMEOUT = 3.0
LENGTH_BYTES = 8  # the prefix of a supervisor's report
MAX_RUNNING_COMMANDS = 16  # each takes two processes, and its supervisor buffers up to `limits.result_bytes`


def get_minimal_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}


def require_posix(subject: str) -> None:
    """Raise StepError on Windows, where the supervisor can neither fork nor signal a process group."""
    if sys.platform == "win32":
        raise StepError(f"{subject} needs a POSIX system, such as Linux or macOS. On Windows, use WSL or Docker")


def describe_start_failure(program: str, reason: str, is_cwd_error: bool) -> str:
    return f"could not start `{program}`{' in its `cwd`' if is_cwd_error else ''}: {reason}"


class _SupervisorLauncher:
    """The process that forks supervisors. It is small, so forking is fast, and it has none of the server's secrets."""

    def __init__(self) -> None:
        self.requests, remote_socket = socket.socketpair()
        with remote_socket:
            self.process = subprocess.Popen(
                SUPERVISOR_ARGV,
                stdin=remote_socket.fileno(),
                stdout=subprocess.DEVNULL,
                env=get_minimal_environment(),
                start_new_session=True,  # Ctrl-C at the server's terminal must not interrupt a write
            )
        self.lock = asyncio.Lock()

    async def connect(self) -> socket.socket:
        """Fork a supervisor, and return a socket to it."""
        async with self.lock:  # the kernel limits the number of descriptors in flight
            local_socket, remote_socket = socket.socketpair()
            local_socket.setblocking(False)
            try:
                with remote_socket:
                    socket.send_fds(self.requests, [b"."], [remote_socket.fileno()])
                await asyncio.get_running_loop().sock_recv(local_socket, 1)
            except BaseException:
                local_socket.close()
                raise
        return local_socket

    async def aclose(self) -> None:
        self.requests.close()
        await asyncio.to_thread(self.process.wait)


class CommandConnector:
    """Runs commands, at most `MAX_RUNNING_COMMANDS` at a time."""

    def __init__(self) -> None:
        require_posix("a `command` step")
        self._launcher = _SupervisorLauncher()
        self._semaphore = asyncio.Semaphore(MAX_RUNNING_COMMANDS)

    async def send(self, request: CommandRequest, step: StepRun, environment: Environment) -> JsonObject:
        program, limit = request.argv[0], environment.settings.limits.result_bytes
        values = "\0".join(request.env.values())
        secrets = {name: value for name, value in environment.secrets.found.items() if value in values}
        # Programs that are given the same secrets count as one connection.
        masker = Masker(environment.redactor, f"command {list(secrets)}", secrets.values())
        masker.reject_masks([*request.argv, request.cwd or ""])  # other users can read these
        env = get_minimal_environment() | {name: str(value) for name, value in masker.restore(request.env).items()}
        stdin = None if request.stdin is None else str(masker.restore(request.stdin)).encode()
        directory = str(environment.root.absolute() / (request.cwd or ""))
        job = marshal.dumps((request.argv, env, directory, stdin, limit))
        match await self._run_job(program, job, Reservation(step)):
            case ("exited", code, stdout, stderr):
                return masker.mask(_decode_output(program, code, stdout, stderr))
            case ("not started", reason, is_cwd_error):
                raise StepError(describe_start_failure(program, reason, is_cwd_error))
            case ("too much output",):
                message = (
                    f"the output of `{program}` exceeds {limit:,} bytes (limits.result_bytes), so it was terminated"
                )
                raise StepError(message, code="LIMIT", delivery="unknown")
        raise StepError(f"the supervisor of `{program}` ended without a result", delivery="unknown", transient=True)

    async def _run_job(self, program: str, job: bytes, reservation: Reservation) -> Any:
        """Wait until fewer than `MAX_RUNNING_COMMANDS` run, then run `job` and return its supervisor's report."""
        supervisor = None
        try:
            async with self._semaphore:
                if self._launcher.process.poll() is not None:
                    self._launcher.requests.close()
                    self._launcher = _SupervisorLauncher()
                supervisor = await self._launcher.connect()
                return await _receive_report(supervisor, job, reservation)
        except OSError as error:
            raise StepError(f"could not start `{program}`: {error.strerror}", transient=True) from error
        except asyncio.CancelledError as cancelled:
            if supervisor is None:
                cancelled.add_note(
                    UnsentNote(f"`{program}` was not started: {MAX_RUNNING_COMMANDS} commands run at a time")
                )
            raise

    async def retain(self, environments: Sequence[Environment]) -> None:
        """Do nothing: no state belongs to a bundle."""

    async def aclose(self) -> None:
        await self._launcher.aclose()


async def _receive_report(supervisor: socket.socket, job: bytes, reservation: Reservation) -> Any:
    """Send `job` to `supervisor`, and return its report, or None if it exits without one."""
    loop = asyncio.get_running_loop()

    async def discard_report() -> None:
        while await loop.sock_recv(supervisor, 2**18):
            pass

    with supervisor:
        try:
            await loop.sock_sendall(supervisor, job)
            report = bytearray()
            while chunk := await loop.sock_recv(supervisor, 2**18):
                report += chunk
                await reservation.reserve_content(int.from_bytes(report[:LENGTH_BYTES]))
            return marshal.loads(memoryview(report)[LENGTH_BYTES:])
        except OSError, EOFError:
            return None
        except asyncio.CancelledError:
            # Closing the socket terminates the command. Waiting for that keeps a retry from overlapping it.
            with suppress(OSError):
                supervisor.shutdown(socket.SHUT_WR)
                await asyncio.wait_for(discard_report(), CLEANUP_TIMEOUT)
            raise


def _decode_output(program: str, code: int, stdout: bytes, stderr: bytes) -> JsonObject:
    """Decode `stdout` strictly. `stderr` is diagnostic, so an invalid byte there becomes an escape such as `\\xff`."""
    output = {"stderr": stderr.decode(errors="backslashreplace"), "exit_code": code}
    try:
        return {"stdout": stdout.decode(), **output}
    except UnicodeDecodeError as error:
        raise StepError(
            f"`{program}` {describe_exit(code)}, and its stdout is not valid UTF-8 at byte {error.start:,}; "
            "pipe it through `iconv` or `base64`",
            delivery="answered" if code else "done",
            transient=code != 0,
            withheld=output["stderr"],
            details={"exit_code": code},
        ) from None

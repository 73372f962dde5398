"""Recovery from killed processes and from a temporary directory that cannot be written to."""

import random
import shutil
import signal
import sys

import psutil
import pytest
from support.serving import TIMEOUT_SECONDS, build_patched_command, serve_http, wait_until
from support.traffic import build_text_flow, filter_log_events, publish

READ_DATA = 'triggers: [{name: Read}]\nsteps: {a: {command: {argv: [cat, data]}}}\nreturns: ["{{ steps.a.stdout }}"]'
FILE_SIZE_LIMIT = 200_000


@pytest.fixture
def temp_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tmp")


def serve_git(project, temp_directory, *arguments):
    env = {"TMPDIR": str(temp_directory)}
    return serve_http(project.root, "--git", project.root, "--poll", "0.1", *arguments, env=env)


def list_workers(server):
    return list(filter(is_worker, psutil.Process(server.process.pid).children()))


def is_worker(process):
    try:
        return "-m" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def kill_workers(server):
    workers = list_workers(server)
    for worker in workers:
        worker.kill()
    assert not psutil.wait_procs(workers, TIMEOUT_SECONDS)[1]


def limit_file_size(process, byte_count):
    process.rlimit(psutil.RLIMIT_FSIZE, (byte_count, byte_count))


def measure_bytes(directory):
    try:
        return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    except FileNotFoundError:  # the server is deleting files
        return measure_bytes(directory)


def call_text(server, tool):
    return server.call(tool)["content"][0]["text"]


def wait_for_commit(server, commit):
    wait_until(lambda: server.get("/readyz").json()["commit"] == commit)


@pytest.mark.parametrize("fault", ["lint error", "remote down"])
def test_replacement_workers_serve_the_last_good_commit_and_its_files(project, temp_directory, fault):
    publish(project, {"flows/read.yaml": READ_DATA, "data": "first"})
    with serve_git(project, temp_directory, "--workers", 2) as server:
        good_commit = publish(project, {"data": "second"})
        wait_for_commit(server, good_commit)
        if fault == "lint error":
            publish(project, {"flows/bad.yaml": "steps: [", "data": "third"}, compile_first=False)
        else:
            shutil.rmtree(project.root / ".git")
        wait_until(lambda: filter_log_events(server, "reload_failed"))
        kill_workers(server)
        assert call_text(server, "read") == "second"
        wait_until(lambda: server.get("/readyz").json()["last_reload_failed"])
        wait_for_commit(server, publish(project, {"flows/bad.yaml": build_text_flow("fixed"), "data": "fourth"}))
        wait_until(lambda: [path.read_text() for path in temp_directory.glob("*/*/data")] == ["fourth"])


def test_workers_run_reload_and_restart_when_no_file_can_be_written(project, temp_directory):
    project.write({"flows/say.yaml": build_text_flow("1")})
    with serve_http(project.root, "--watch", "--workers", 2, env={"TMPDIR": str(temp_directory)}) as server:
        for process in (psutil.Process(server.process.pid), *list_workers(server)):
            # A write to a mapped file raises SIGBUS on a full disk, which a size limit does not reproduce.
            assert not [region.path for region in process.memory_maps() if str(temp_directory) in region.path]
            limit_file_size(process, 0)
        project.write({"flows/say.yaml": build_text_flow("2")})
        wait_until(lambda: call_text(server, "say") == "2")
        wait_until(lambda: 'flowops_calls_total{outcome="ok",tool="say"}' in server.get("/metrics").text)
        kill_workers(server)
        assert call_text(server, "say") == "2"


def test_server_exits_when_no_worker_can_start(project, temp_directory):
    project.write({"flows/say.yaml": build_text_flow("1")})
    (interpreter := temp_directory / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    interpreter.chmod(0o755)
    program = build_patched_command(f"import sys; sys.executable = {str(interpreter)!r}")
    with serve_http(project.root, "--workers", 2, program=program) as server:
        interpreter.write_text("#!/bin/sh\nexit 1\n")
        kill_workers(server)
        assert server.process.wait(TIMEOUT_SECONDS) == 2
        assert "a worker could not start" in server.log


@pytest.mark.parametrize("failing_stage", ["fetch", "checkout"])
def test_commit_that_does_not_fit_leaves_no_files(project, temp_directory, failing_stage):
    publish(project, {"flows/read.yaml": READ_DATA, "data": "first"})
    with serve_git(project, temp_directory) as server:
        limit_file_size(psutil.Process(server.process.pid), FILE_SIZE_LIMIT)
        size = 2 * FILE_SIZE_LIMIT  # zeros compress, so only their checkout exceeds the limit
        (project.root / "large").write_bytes(
            random.Random(0).randbytes(size) if failing_stage == "fetch" else bytes(size)
        )
        publish(project, {"data": "second"})
        (failure, *_) = wait_until(lambda: filter_log_events(server, "reload_failed"))
        assert ("cannot fetch" in failure["message"]) == (failing_stage == "fetch")
        wait_until(lambda: measure_bytes(temp_directory) < FILE_SIZE_LIMIT / 4)
        assert call_text(server, "read") == "first"

        (project.root / "large").unlink()
        wait_for_commit(server, publish(project, {}))
        assert call_text(server, "read") == "second"
        wait_until(lambda: measure_bytes(temp_directory) < FILE_SIZE_LIMIT / 4)


def test_git_cache_keeps_only_the_latest_commit(project, temp_directory):
    publish(project, {"flows/say.yaml": build_text_flow("1")})
    with serve_git(project, temp_directory) as server:
        for seed in range(3):
            (project.root / "large").write_bytes(random.Random(seed).randbytes(100_000))
            wait_for_commit(server, publish(project, {}, compile_first=False))
        wait_until(lambda: measure_bytes(temp_directory) < 250_000, "one copy in the cache and one in the checkout")


def test_new_server_removes_the_files_of_a_killed_one_only(project, temp_directory):
    publish(project, {"flows/read.yaml": READ_DATA, "data": "first"})
    with serve_git(project, temp_directory) as running:
        directories = set(temp_directory.iterdir())
        with serve_git(project, temp_directory) as killed:
            killed.stop(signal.SIGKILL)
        assert set(temp_directory.iterdir()) > directories
        with serve_git(project, temp_directory):
            pass
        assert set(temp_directory.iterdir()) == directories
        assert call_text(running, "read") == "first"


def test_workers_remove_the_files_of_a_killed_supervisor(project, temp_directory):
    project.write({"flows/say.yaml": build_text_flow("1")})
    with serve_http(project.root, "--workers", 2, env={"TMPDIR": str(temp_directory)}) as server:
        assert any(temp_directory.iterdir())
        server.stop(signal.SIGKILL)
        wait_until(lambda: not any(temp_directory.iterdir()))

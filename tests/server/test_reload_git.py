"""`serve --git`: atomic and invalid commits, unreachable remotes, credentials and checkouts."""

import asyncio
import base64
import os
import signal
import socket
import subprocess
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import yaml
from support.mock_server import MockResponse, MockServer, RawResponse
from support.processes import has_exited
from support.project import FLOWOPS
from support.serving import serve_http, wait_until, wait_until_async
from support.shop_api import ShopApi
from support.traffic import (
    SMALL_UPSTREAM,
    build_text_flow,
    build_upstream_settings,
    call_continuously,
    call_for_text,
    filter_log_events,
    publish,
    wait_for_reload_failure,
)

from flowops.errors import FlowopsError
from flowops.server.options import ServeOptions
from flowops.server.reload.base import BundleLoadError
from flowops.server.startup import open_source

pytestmark = pytest.mark.anyio

PASSWORD = "correct-horse"


@pytest.fixture
def temp_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def open_git_source(temp_directory, **options):
    return closing(open_source(ServeOptions(**options), temp_directory))


@asynccontextmanager
async def serve_git_with_traffic(url, temp_directory, env=None):
    arguments = ("--git", url, "--ref", "main", "--poll", "0.1")
    with serve_http(temp_directory, *arguments, env={"TMPDIR": str(temp_directory)} | (env or {})) as server:
        async with server.connect() as client, call_continuously(client, interval=0.02) as traffic:
            yield server, client, traffic


@contextmanager
def serve_repository(repo):
    """Serve `repo` over HTTP with basic authentication, and yield its URL without the scheme."""

    def respond(request):
        if request.headers.get("authorization") != "Basic " + base64.b64encode(f"deploy:{PASSWORD}".encode()).decode():
            return MockResponse(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.target.partition("?")
        cgi = {"GIT_PROJECT_ROOT": str(repo), "GIT_HTTP_EXPORT_ALL": "1", "REQUEST_METHOD": request.method}
        cgi |= {"PATH_INFO": path, "QUERY_STRING": query, "CONTENT_TYPE": request.headers.get("content-type", "")}
        backend = subprocess.run(["git", "http-backend"], input=request.body, env=os.environ | cgi, capture_output=True)
        return RawResponse(b"HTTP/1.0 200 OK\r\n" + backend.stdout)

    with MockServer(default=respond) as server:
        yield f"{server.host}/.git"


async def test_commits_reverts_and_force_pushes(project, temp_directory):
    first = publish(project, {"flows/say.yaml": build_text_flow("1")})
    async with serve_git_with_traffic(project.root, temp_directory) as (server, _, traffic):
        assert server.get("/readyz").json()["commit"] == first
        second = publish(project, {"flows/say.yaml": build_text_flow("2")})
        await traffic.wait_for_text("2")

        broken = publish(
            project, {"flows/say.yaml": build_text_flow("3"), "flows/bad.yaml": "steps: ["}, compile_first=False
        )
        assert (await wait_for_reload_failure(server, broken[:12]))["findings"][0]["file"] == "flows/bad.yaml"
        publish(project, {"flows/bad.yaml": build_text_flow("not in the lock", "New")}, compile_first=False)
        await wait_for_reload_failure(server, "no current flowops.lock")
        assert server.get("/readyz").json()["commit"] == second

        project.run_git("revert", "--no-commit", f"{second}..HEAD")
        reverted = publish(project, {})
        await wait_until_async(lambda: server.get("/readyz").json()["commit"] == reverted)
        assert not server.get("/readyz").json()["last_reload_failed"]

        project.run_git("reset", "--hard", first)
        await traffic.wait_for_text("1")
        assert len(filter_log_events(server, "reload_failed")) == 2
    assert traffic.versions == ["1", "2", "1"]
    assert not list(temp_directory.iterdir())


async def test_unreachable_remote_keeps_serving_and_hides_password(project, temp_directory):
    publish(project, {"flows/say.yaml": build_text_flow("1")})
    with serve_repository(project.root) as address:
        async with serve_git_with_traffic(f"http://deploy:{PASSWORD}@{address}", temp_directory) as (
            server,
            _,
            traffic,
        ):
            (project.root / ".git").rename(project.root / "away")
            assert address in (await wait_for_reload_failure(server, "cannot fetch"))["message"]
            await traffic.wait_for_calls()
            (project.root / "away").rename(project.root / ".git")
            publish(project, {"flows/say.yaml": build_text_flow("2")})
            await traffic.wait_for_text("2")
            assert PASSWORD not in server.log + server.get("/readyz").text + server.get("/metrics").text

        for credentials in ("deploy:wrong-horse", "wrong-horse"):
            serve = [*FLOWOPS, "serve", "--git", f"http://{credentials}@{address}"]
            start = subprocess.run(serve, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            assert start.returncode == 2
            assert "cannot fetch" in start.stderr
            assert "horse" not in start.stderr


def test_unresponsive_remote_does_not_block_shutdown(project, temp_directory):
    publish(project, {"flows/say.yaml": build_text_flow("1")})
    with ExitStack() as hosting:
        address = hosting.enter_context(serve_repository(project.root))
        with serve_http(temp_directory, "--git", f"http://deploy:{PASSWORD}@{address}", "--poll", "0.1") as server:
            hosting.close()
            with socket.create_server(("127.0.0.1", urlsplit(f"//{address}").port)) as silent, silent.accept()[0]:
                assert server.call("say")["content"][0]["text"] == "1"
                fetching = psutil.Process(server.process.pid).children(recursive=True)
                assert fetching
                assert server.stop(signal.SIGTERM) == 0
                wait_until(lambda: all(map(has_exited, fetching)), "git to end")


def test_manifest_credential_helper_authenticates(project, temp_directory, monkeypatch):
    deployment = yaml.safe_load((Path(__file__).parents[2] / "deploy/deployment.yaml").read_text())
    for variable in deployment["spec"]["template"]["spec"]["containers"][0]["env"]:
        monkeypatch.setenv(variable["name"], variable["value"].replace("/etc/flowops/secrets", str(temp_directory)))
    (temp_directory / "git-credentials").write_text(f"username=deploy\npassword={PASSWORD}\n")
    commit = publish(project, {"flows/say.yaml": build_text_flow("1")})
    with serve_repository(project.root) as address, open_git_source(temp_directory, git=f"http://{address}") as source:
        assert source.load().commit == commit


async def test_call_keeps_its_commits_files_until_it_ends(project, temp_directory):
    read = """
        triggers: [{name: Read}]
        steps:
          held: {http: {url: "{{ vars.api }}/held"}}
          file: {command: {argv: [./read.sh]}}
        returns: ["{{ steps.file.stdout }}"]
    """
    project.write({"read.sh": "#!/bin/sh\ncat data\n"})
    (project.root / "read.sh").chmod(0o755)
    with ShopApi() as shop:
        publish(
            project,
            shop.build_files() | {"flows/read.yaml": read, "flows/say.yaml": build_text_flow("1"), "data": "old"},
        )
        async with serve_git_with_traffic(project.root, temp_directory) as (_, client, traffic):
            held = asyncio.create_task(call_for_text(client, "read"))
            await wait_until_async(lambda: shop.requests)
            publish(project, {"flows/say.yaml": build_text_flow("2"), "data": "new"})
            await traffic.wait_for_text("2")
            await traffic.wait_for_calls(20)
            shop.released.set()
            assert await held == "old"
            assert await call_for_text(client, "read") == "new"
            await wait_until_async(lambda: len(list(temp_directory.glob("*/*/data"))) == 1, "the old files to go")


async def test_upstream_server_restarts_only_when_its_files_change(project, temp_directory):
    who = 'triggers: [{name: Who}]\nsteps: {a: {mcp: {server: own, tool: who}}}\nreturns: ["{{ steps.a.text }}"]'
    program = SMALL_UPSTREAM.read_text()
    project.write({"flowops.yaml": build_upstream_settings("old", "upstream.py"), "upstream.py": program})
    assert (await asyncio.to_thread(project.run_cli, "mcp", "sync")).exit_code == 0
    publish(project, {"flows/who.yaml": who, "flows/say.yaml": build_text_flow("1")})
    async with serve_git_with_traffic(project.root, temp_directory) as (server, client, traffic):
        first = await call_for_text(client, "who")
        assert 'flowops_upstream_state{server="own",state="connected"} 1.0' in server.get("/metrics").text
        publish(project, {"flows/say.yaml": build_text_flow("2"), "flows/new.yaml": build_text_flow("new", "New")})
        await traffic.wait_for_text("2")
        assert await call_for_text(client, "who") == first
        await wait_until_async(
            lambda: list(temp_directory.glob("*/*/flows/new.yaml")), "the files to be brought up to date"
        )

        publish(
            project, {"flows/say.yaml": build_text_flow("3"), "upstream.py": program.replace("{sys.argv[1]}", "new")}
        )
        await traffic.wait_for_text("3")
        assert (await call_for_text(client, "who")).startswith("new")
        await wait_until_async(lambda: not psutil.pid_exists(int(first.split()[1])), "the old upstream server to end")


def test_tag_commit_and_subdirectory_are_served(project, temp_directory):
    project.write({"team/tools/flows/say.yaml": build_text_flow("1")})
    subprocess.run([*FLOWOPS, "-C", project.root / "team/tools", "compile"], check=True)
    first = publish(project, {}, compile_first=False)
    project.run_git("tag", "--annotate", "--message=Release", "v1")
    publish(project, {"README": "later"}, compile_first=False)
    for ref in ("v1", first):
        with open_git_source(temp_directory, git=str(project.root), ref=ref, git_directory="./team/tools/") as source:
            loaded = source.load()
            assert (loaded.commit, list(loaded.bundle.tools)) == (first, ["say"])
            assert (loaded.root / "flows/say.yaml").read_text() == build_text_flow("1")
    with (
        open_git_source(temp_directory, git=str(project.root)) as source,
        pytest.raises(BundleLoadError, match="--git-folder"),
    ):
        source.load()
    with (
        open_git_source(temp_directory, git=str(project.root), ref="v2") as source,
        pytest.raises(FlowopsError, match="v2"),
    ):
        source.load()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ref": "main"}, "--ref goes with --git"), ({"git": "repo", "bundle": Path("bundle.json")}, "give one")],
)
def test_incompatible_options_are_rejected(options, message):
    with pytest.raises(FlowopsError, match=message):
        open_source(ServeOptions(**options), None)

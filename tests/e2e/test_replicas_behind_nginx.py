"""Three replicas follow one repository behind deploy/nginx.conf, while clients of both eras call."""

import asyncio
import signal
import socket
from contextlib import AsyncExitStack, ExitStack, contextmanager

import psutil
import pytest
from mcp_types import ElicitResult
from support.project import REPOSITORY
from support.serving import ERAS, connect_http, serve_http, wait_until, wait_until_async
from support.shop_api import ShopApi
from support.traffic import call_continuously, call_for_text, publish, wait_for_reload_failure

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(400)]

SECRETS = {"AGENT_TOKEN": "token-of-the-agent", "STATE_KEY": "k" * 32}
TOKEN = SECRETS["AGENT_TOKEN"]


def build_version(number, shop):
    """Return a project with `number` in five files, whose call is slow enough to overlap a reload."""
    return shop.build_files() | {
        "flowops.yaml": f"""
            vars: {{api: "{shop.url}", number: {number}}}
            secrets: [AGENT_TOKEN, STATE_KEY]
            auth: {{tokens: [{{secret: AGENT_TOKEN}}], state_key: STATE_KEY, allowed_hosts: [tools.example.com]}}
        """,
        "flows/say.yaml": """
            triggers: [{name: Say}]
            steps:
              wait: {command: {argv: [sleep, "0.2"]}}
              disk: {command: {argv: [cat, number]}}
              file: {template: {file: number.md}}
              inner: {flow: {id: inner}}
            returns: ["N {{ vars.number }} {{ steps.disk.stdout }} {{ steps.file }} {{ steps.inner.text }}"]
        """.replace("N", str(number)),
        "flows/inner.yaml": f'triggers: [{{name: Inner, as: internal}}]\nreturns: ["{number}"]',
        "flows/number.md": str(number),
        "number": str(number),
    }


def build_expected_text(number):
    return " ".join([str(number)] * 5)


class Nginx:
    """An nginx process that runs deploy/nginx.conf."""

    def __init__(self, directory):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.directory = directory
        self.process = None

    def route_to(self, replicas):
        """Route to `replicas`, and return once no new request can reach any other replica."""
        site = (REPOSITORY / "deploy/nginx.conf").read_text().replace(":8000;", f":{self.port};")
        for number, replica in enumerate(replicas, 1):
            site = site.replace(f":800{number};", f":{replica.port};" if replica else ":1 down;")
        scratch = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = f"daemon off; pid pid; events {{}} http {{ access_log off; {scratch}\n{site} }}"
        (self.directory / "nginx.conf").write_text(config)
        if self.process is None:
            self.process = psutil.Popen(["nginx", "-p", self.directory, "-c", "nginx.conf", "-e", "stderr"])
            wait_until(self.process.children, "nginx to start")
        else:
            old = self.process.children()
            self.process.send_signal(signal.SIGHUP)
            wait_until(lambda: all(map(_is_draining, old)), "nginx to reload")


def _is_draining(worker):
    try:
        return "shutting down" in " ".join(worker.cmdline())
    except psutil.NoSuchProcess:
        return True


@contextmanager
def start_nginx(directory, replicas):
    proxy = Nginx(directory)
    try:
        proxy.route_to(replicas)
        yield proxy
    finally:
        proxy.process.terminate()
        proxy.process.wait(60)


async def accept_elicitation(context, params):
    return ElicitResult(action="accept", content={"reason": "broken"})


def resume_on_other_replica(first, second):
    call, options = {"name": "remove", "arguments": {"id": "7"}}, {"token": TOKEN, "capabilities": {"elicitation": {}}}
    paused = first.post("modern", "tools/call", call, **options).json()["result"]
    call |= {"requestState": paused["requestState"], "inputResponses": {"sure": {"action": "accept", "content": {}}}}
    return second.post("modern", "tools/call", call, **options).json()


async def test_no_call_fails_or_mixes_versions(project, tmp_path_factory):
    async def wait_for_commit(commit):
        await wait_until_async(
            lambda: all(replica.get("/readyz").json()["commit"] == commit for replica in replicas), commit
        )

    async def wait_for_more_calls():
        for traffic in callers:
            await traffic.wait_for_calls(3)

    def start_replica():
        arguments = ("--git", project.root, "--ref", "main", "--poll", "0.3")
        return servers.enter_context(serve_http(project.root.parent, *arguments, env=SECRETS))

    with ShopApi() as shop, ExitStack() as servers:
        publish(project, build_version(1, shop))
        replicas = [start_replica() for _ in range(3)]
        proxy = servers.enter_context(start_nginx(tmp_path_factory.mktemp("nginx"), replicas))
        options = {"token": TOKEN, "reuse_connections": False, "elicitation_callback": accept_elicitation}
        async with AsyncExitStack() as stack:
            clients = [await stack.enter_async_context(connect_http(proxy.url, era, **options)) for era in ERAS * 2]
            callers = [await stack.enter_async_context(call_continuously(client)) for client in clients]

            for number in (2, 3):
                await wait_for_commit(await asyncio.to_thread(publish, project, build_version(number, shop)))
                await wait_for_more_calls()

            broken = build_version(666, shop) | {"flows/inner.yaml": "returns: ["}
            commit = await asyncio.to_thread(publish, project, broken, compile_first=False)
            for replica in replicas:
                await wait_for_reload_failure(replica, commit[:12])
            await wait_for_more_calls()
            await wait_for_commit(await asyncio.to_thread(publish, project, build_version(4, shop)))

            # A rolling update: remove a replica from the proxy, send SIGTERM with calls in flight, and replace it.
            for index, old in enumerate(replicas):
                replicas[index] = None
                await asyncio.to_thread(proxy.route_to, replicas)
                assert await asyncio.to_thread(old.stop, signal.SIGTERM) == 0
                replicas[index] = await asyncio.to_thread(start_replica)
                await asyncio.to_thread(proxy.route_to, replicas)
                await wait_for_more_calls()

            await wait_for_commit(await asyncio.to_thread(publish, project, build_version(5, shop)))
            for traffic in callers:
                await traffic.wait_for_text(build_expected_text(5))

            assert (
                "another replica"
                in (await asyncio.to_thread(resume_on_other_replica, *replicas[:2]))["error"]["message"]
            )
            for client in clients:
                assert await call_for_text(client, "remove", {"id": "7"}) == "Removed the lamp: broken"
            assert shop.request_lines == ["GET /items/7"] + ["GET /items/7", "DELETE /items/7"] * 4
        assert len({replica.get("/readyz").json()["digest"] for replica in replicas}) == 1
    for traffic in callers:
        assert set(traffic.responses) == {build_expected_text(number) for number in (1, 2, 3, 4, 5)}

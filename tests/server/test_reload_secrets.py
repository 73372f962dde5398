"""Secret files reload whatever state the bundle source is in."""

import shutil
import socket

import psutil
import pytest
from support.serving import serve_http, wait_until
from support.shop_api import ShopApi
from support.traffic import filter_log_events, publish

SETTINGS = """
secrets: [FIRST, SECOND, API_KEY, STATE_KEY]
auth: {tokens: [{secret: FIRST}, {secret: SECOND}], state_key: STATE_KEY}
"""
SEND_KEY = """
    triggers: [{name: Send key}]
    steps: {a: {http: {url: "{{ vars.api }}/items/1", headers: {x-key: "{{ secrets.API_KEY }}"}}}}
    returns: ["{{ steps.a.status }}"]
"""
VALUES = {"FIRST": "first-old", "SECOND": "second-old", "API_KEY": "key-old", "STATE_KEY": "o" * 32}


@pytest.fixture
def secret_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secrets")
    for name, value in VALUES.items():
        (directory / name).write_text(value)
    return directory


@pytest.fixture
def env(secret_directory):
    return {f"{name}_FILE": str(secret_directory / name) for name in VALUES}


@pytest.fixture
def published_shop(project):
    with ShopApi() as shop:
        publish(project, shop.build_files(SETTINGS) | {"flows/send_key.yaml": SEND_KEY})
        yield shop


def get_status(server, token):
    return server.post("modern", "tools/list", token=token).status_code


def assert_secrets_rotate(server, published_shop, secret_directory):
    (secret_directory / "API_KEY").write_text("key-new")
    (secret_directory / "FIRST").write_text("first-new")
    wait_until(lambda: get_status(server, "first-new") == 200)
    assert get_status(server, "first-old") == 401
    assert not server.call("send_key", token="first-new")["isError"]
    assert "key-new" in published_shop.requests[-1].headers["x-key"]


@pytest.mark.parametrize("source", ["directory", "bundle"])
def test_secrets_rotate_without_watch(project, published_shop, secret_directory, env, source):
    bundle = project.root / "bundle.json"
    assert project.run_cli("compile", "-o", str(bundle)).exit_code == 0
    with serve_http(project.root, *(["--bundle", bundle] if source == "bundle" else []), env=env) as server:
        assert_secrets_rotate(server, published_shop, secret_directory)


@pytest.mark.parametrize("fault", ["lint error", "refused change", "remote down"])
def test_secrets_rotate_while_reloads_fail(project, published_shop, secret_directory, env, fault):
    with serve_http(project.root, "--git", project.root, "--poll", "0.1", env=env) as server:
        if fault == "lint error":
            publish(project, {"flows/bad.yaml": "steps: ["}, compile_first=False)
        elif fault == "refused change":
            publish(project, published_shop.build_files("secrets: [API_KEY]"))
        else:
            shutil.rmtree(project.root / ".git")
        wait_until(lambda: filter_log_events(server, "reload_failed"))
        assert_secrets_rotate(server, published_shop, secret_directory)
        assert server.get("/readyz").json()["last_reload_failed"]


def test_secrets_rotate_while_a_fetch_hangs(project, published_shop, secret_directory, env):
    (git_config := secret_directory / "gitconfig").write_text("")
    env |= {"GIT_CONFIG_GLOBAL": str(git_config)}
    with (
        socket.create_server(("127.0.0.1", 0)) as silent_host,
        serve_http(project.root, "--git", project.root, "--poll", "0.1", env=env) as server,
    ):
        git_config.write_text(f'[url "git://127.0.0.1:{silent_host.getsockname()[1]}/"]\ninsteadOf = {project.root}\n')
        with silent_host.accept()[0]:
            assert_secrets_rotate(server, published_shop, secret_directory)


def test_missing_secret_is_revoked_and_blocks_no_other(project, published_shop, secret_directory, env):
    with serve_http(project.root, env=env) as server:
        (secret_directory / "SECOND").write_text("")
        wait_until(lambda: get_status(server, "second-old") == 401)
        server.wait_for_log("the secret SECOND is empty")
        assert_secrets_rotate(server, published_shop, secret_directory)

        (secret_directory / "API_KEY").unlink()
        server.wait_for_log("the secret API_KEY cannot be read")
        request_count = len(published_shop.requests)
        assert server.call("send_key", token="first-new")["isError"] and len(published_shop.requests) == request_count

        (secret_directory / "FIRST").unlink()
        wait_until(lambda: get_status(server, "first-new") == 401)
        assert get_status(server, None) == 401 and server.get("/readyz").json()["last_reload_failed"]

        for name, value in VALUES.items():
            (secret_directory / name).write_text(value)
        wait_until(lambda: not server.get("/readyz").json()["last_reload_failed"])
        assert get_status(server, "second-old") == 200


@pytest.mark.parametrize("new_key", ["n" * 32, "short", ""])
def test_replaced_state_key_opens_no_old_state(project, published_shop, secret_directory, env, new_key):
    def call_remove(**params):
        params |= {"name": "remove", "arguments": {"id": "7"}}
        return server.post("modern", "tools/call", params, token="first-old", capabilities={"elicitation": {}}).json()

    with serve_http(project.root, env=env) as server:
        state = call_remove()["result"]["requestState"]
        (secret_directory / "STATE_KEY").write_text(new_key)
        wait_until(lambda: "error" in call_remove(requestState=state))
        assert call_remove(requestState=state)["error"]["data"] == {"reason": "invalid_request_state"}
        assert server.get("/readyz").json()["last_reload_failed"] == (len(new_key) < 32)


def test_every_worker_rotates_and_a_replacement_starts_without_a_secret(project, published_shop, secret_directory, env):
    with serve_http(project.root, "--workers", 2, env=env) as server:
        (secret_directory / "SECOND").unlink()
        wait_until(lambda: len(filter_log_events(server, "reload_failed")) == 2)
        assert {get_status(server, "second-old") for _ in range(10)} == {401}
        workers = psutil.Process(server.process.pid).children()
        for worker in workers:
            worker.kill()
        psutil.wait_procs(workers)
        assert (get_status(server, "first-old"), get_status(server, "second-old")) == (200, 401)

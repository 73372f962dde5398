"""The startup output and the startup errors of `flowops serve`."""

import json
import os
import socket
import subprocess

import pytest
from support.project import FLOWOPS
from support.serving import TIMEOUT_SECONDS, serve_http

GREET = {"flows/greet.yaml": "triggers: [{name: Greet}, {name: Purge, scopes: [admin]}]\nreturns: [Hello]"}


def run_failing_serve(project, *arguments, env=None, status=2):
    command = [*FLOWOPS, "serve", *arguments]
    result = subprocess.run(
        command,
        cwd=project.root,
        env=os.environ | (env or {}),
        input="",
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert (result.returncode, result.stdout) == (status, "") and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def test_startup_prints_url_tools_and_client_config(project):
    project.write(GREET)
    with serve_http(project.root) as server:
        summary, _, config = server.log.partition("Client config:")
        assert json.loads(config)["mcpServers"]["flowops"] == {"type": "http", "url": server.url}
        assert server.url.startswith("http://127.0.0.1:") and "Tools (1): greet\n" in summary
        assert "no auth (1): purge" in summary
        assert server.get("/readyz").json()["digest"] == project.build_bundle().digest
        assert server.stop() == 0


def test_every_missing_secret_is_reported(project):
    project.write(GREET | {"flowops.yaml": "secrets: [FIRST_KEY, SECOND_KEY, THIRD_KEY]"})
    stderr = run_failing_serve(project, env={"SECOND_KEY": "present"})
    assert "FIRST_KEY" in stderr and "THIRD_KEY" in stderr and "SECOND_KEY" not in stderr


def test_findings_are_shown_on_standard_error(project):
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: ['{{ input.nope }}']"})
    assert "flows/a.yaml:2:" in run_failing_serve(project, status=1)


def test_stale_lock_is_rejected_when_locked(project):
    project.write(GREET)
    assert "flowops compile" in run_failing_serve(project, "--locked", status=1)


def test_short_state_key_is_rejected(project):
    project.write(GREET | {"flowops.yaml": "secrets: [KEY]\nauth: {state_key: KEY}"})
    stderr = run_failing_serve(project, env={"KEY": "guessable"})
    assert "at least 32" in stderr and "guessable" not in stderr


def test_port_in_use_is_reported(project):
    project.write(GREET)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in run_failing_serve(
            project, "--http", str(port)
        )


def test_address_beyond_loopback_needs_auth(project):
    project.write(GREET)
    # flowops treats this as an ordinary host name; the system resolves it to 127.0.0.1, so the test stays on loopback.
    assert "--no-auth" in run_failing_serve(project, "--http", "127.1:0")
    project.write({"flowops.yaml": "auth: {allowed_hosts: [tools.example.com]}"})
    with serve_http(project.root, "--no-auth", address="127.1:0") as server:
        server.base = f"http://127.0.0.1:{server.port}"
        assert server.get("/healthz", headers={"host": "tools.example.com"}).status_code == 200
        assert server.get("/healthz", headers={"host": "other.example.com"}).status_code == 421


@pytest.mark.parametrize("host", ["tools.example.com", "10.0.0.7:8000", "localhost.example.com"])
def test_allowed_hosts_beyond_loopback_need_auth(project, host):
    project.write(GREET | {"flowops.yaml": f'auth: {{allowed_hosts: [localhost, "{host}"]}}'})
    stderr = run_failing_serve(project, "--http", "0")
    assert f"`auth.allowed_hosts` admits requests for {host}," in stderr and "--no-auth" in stderr


def test_reload_cannot_add_a_public_host_without_auth(project):
    project.write(GREET | {"flowops.yaml": 'auth: {allowed_hosts: ["localhost:9000", "127.0.0.2", "[::1]:9000"]}'})
    with serve_http(project.root, "--watch") as server:
        project.write({"flowops.yaml": "auth: {allowed_hosts: [tools.example.com]}"})
        server.wait_for_log("`auth.allowed_hosts` admits requests for tools.example.com")
        assert server.get("/healthz", headers={"host": "tools.example.com"}).status_code == 421


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--http", "eighty"], "is not a port"),
        (["--http", "70000"], "is not a port"),
        (["--http", "http://localhost:80"], "is not a port"),
        (["--workers", "2"], "goes with --http"),
        (["--http", "0", "--workers", "0"], "--workers"),
    ],
)
def test_invalid_options_are_rejected(project, arguments, expected_message):
    result = project.run_cli("serve", *arguments)
    assert result.exit_code == 2 and expected_message in result.stderr


@pytest.mark.parametrize(
    ("auth", "expected_message"),
    [
        ('{oidc: {issuer: "http://id.example.com", audience: x}}', "must use https"),
        ('{oidc: {issuer: "id.example.com", audience: x}}', "is not an http or https URL"),
        ('{allowed_hosts: ["https://tools.example.com"]}', "is not a host"),
        ('{allowed_origins: ["https://app.example.com/"]}', "is not an origin"),
        ("{required_scopes: [mcp]}", "has no effect"),
        ("{tokens: [{secret: UNDECLARED}]}", "UNDECLARED"),
        ("{state_key: UNDECLARED}", "UNDECLARED"),
    ],
)
def test_invalid_auth_settings_are_lint_errors(project, auth, expected_message):
    project.write(GREET | {"flowops.yaml": f"auth: {auth}"})
    result = project.run_cli("lint")
    assert result.exit_code == 1 and expected_message in result.stdout

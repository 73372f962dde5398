"""Which signed JWTs grant access, and for how long."""

import time

import pytest
from support.issuer import AUDIENCE
from support.serving import INITIALIZE_PARAMS, build_rpc, serve_http

FLOW = {"flows/a.yaml": "triggers: [{name: A}]\nreturns: [x]"}
REQUIRED = {"tid": "acme", "groups": ["ops", "support"], "verified": True, "level": 1}
GITHUB = "https://token.actions.githubusercontent.com"


def format_settings(issuer_url, require=None):
    oidc = {"issuer": issuer_url, "audience": AUDIENCE} | ({} if require is None else {"require": require})
    return {"flowops.yaml": f"auth: {{oidc: {oidc}}}".replace("True", "true").replace("None", "null")}


@pytest.fixture(scope="module")
def server(shared_project, issuer):
    with serve_http(shared_project.write(format_settings(issuer.url, REQUIRED) | FLOW).root) as server:
        yield server


@pytest.mark.parametrize(
    "claims",
    [
        pytest.param({"header": {"typ": "at+jwt"}}, id="RFC 9068"),
        pytest.param({"header": {"typ": "application/AT+JWT"}}, id="RFC 9068 media type"),
        pytest.param({"header": {"typ": None}, "scp": ["a"], "auth_time": 1}, id="Okta"),
        pytest.param({"header": {"typ": "application/okta-internal-at+jwt"}}, id="Okta org server"),
        pytest.param({"typ": "Bearer", "scope": "a", "nonce": "n", "sid": "s"}, id="Keycloak"),
        pytest.param({"token_use": "access", "scope": "a"}, id="Cognito"),
        pytest.param({"header": {"nonce": "n"}, "roles": ["a"], "idtyp": "app"}, id="Entra ID"),
        pytest.param({"azp": "client", "nonce": "n", "scp": "a"}, id="Azure AD B2C"),
        pytest.param({"header": {"typ": "at+jwt"}, "nonce": "n"}, id="typed, with a nonce and no scope"),
        pytest.param({"tokenName": "access_token", "token_type": "Bearer", "type": "service"}, id="ForgeRock"),
        pytest.param({"groups": "support", "tid": ["other", "acme"]}, id="scalar and array claims"),
    ],
)
def test_access_token_is_accepted(server, issuer, claims):
    assert server.post("modern", "tools/list", token=issuer.sign_token(**REQUIRED | claims)).status_code == 200


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        *(({"header": {"typ": typ}}, typ) for typ in ("logout+jwt", "id_token+jwt", "secevent+jwt", "dpop+jwt")),
        *(({"typ": typ}, typ) for typ in ("ID", "Refresh", "Offline", "Logout", "DPoP")),
        ({"token_use": "id"}, "id"),
        ({"token_type": "refresh"}, "refresh"),
        ({"tokenName": "id_token", "scope": "a"}, "id_token"),
        ({"nonce": "n", "azp": "client", "auth_time": 1, "email": "ada@example.com"}, "nonce"),
        ({"events": {}}, "events"),
        *(({name: "x"}, name) for name in ("at_hash", "c_hash", "nonce")),
        *(({"tid": value}, "tid") for value in (None, "ACME", "acme corp", [], {"acme": 1}, [["acme"]])),
        ({"groups": ["sales"]}, "groups"),
        *(({"verified": value}, "verified") for value in (1, "true", False)),
        *(({"level": value}, "level") for value in (True, "1")),
    ],
)
def test_other_token_is_rejected_with_the_cause(server, issuer, claims, cause):
    response = server.post("modern", "tools/list", token=issuer.sign_token(**REQUIRED | claims))
    assert response.status_code == 401 and f"`{cause}`" in response.json()["error_description"]


@pytest.mark.parametrize("value", [[], None, {"a": 1}, [["a"]], 1.5])
def test_invalid_required_value_is_one_lint_error(project, value):
    [finding] = project.write(format_settings("https://id.example.com", {"tid": value})).lint()
    assert finding["severity"] == "error" and "non-empty array" in finding["message"]


@pytest.mark.parametrize("issuer_url", [GITHUB, "https://accounts.google.com/", "https://gitlab.com"])
@pytest.mark.parametrize(
    "require",
    [
        None,
        {},
        {"email_verified": True, "ref": "main"},
        {"base_ref": "main", "run_attempt": "1"},
        {"deployment_tier": "production"},
    ],
)
def test_shared_issuer_needs_an_identifying_claim(project, issuer_url, require):
    [finding] = project.write(format_settings(issuer_url, require)).lint()
    assert finding["severity"] == "error" and "auth.oidc.require" in finding["message"]
    assert project.write(format_settings(issuer_url, {"sub": "ada"})).lint() == []


@pytest.mark.parametrize(("claim", "finding_count"), [("repository_id", 0), ("job_workflow_ref", 1), ("hd", 1)])
def test_identifying_claims_depend_on_the_issuer(project, claim, finding_count):
    assert len(project.write(format_settings(GITHUB, {claim: "7"})).lint()) == finding_count


def test_enterprise_issuer_is_not_shared(project):
    assert project.write(format_settings(f"{GITHUB}/acme")).lint() == []


def test_older_bundle_with_a_shared_issuer_is_readable_but_not_served_over_http(project):
    bundle = project.write(format_settings("https://id.example.com") | FLOW).build_bundle()
    bundle.settings.auth.oidc.issuer = GITHUB
    (path := project.root / "bundle.json").write_bytes(bundle.to_bytes())
    with (
        pytest.raises(AssertionError, match=r"(?s)status 2.*auth\.oidc\.require"),
        serve_http(project.root, "--bundle", path),
    ):
        pass


def test_diff_compares_with_a_base_that_lacks_require(project):
    project.write(format_settings(GITHUB) | FLOW)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        project.run_git(*arguments)
    project.write(format_settings(GITHUB, {"repository_owner_id": "7"}))
    result = project.run_cli("diff", "--against", "main")
    assert result.exit_code == 1 and "auth-tightened" in result.output and "require" in result.output


def open_change_stream(server, era, token):
    """Return a context manager for the streaming response that carries list changes."""
    body, headers = build_rpc(era, "subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    headers["authorization"] = f"Bearer {token}"
    if era == "modern":
        return server.http.stream("POST", server.url, json=body, headers=headers)
    headers["mcp-session-id"] = server.post(era, "initialize", INITIALIZE_PARAMS, token=token).headers["mcp-session-id"]
    return server.http.stream("GET", server.url, headers=headers)


def read_until_closed(response):
    deadline, text = time.monotonic() + 10, ""
    for chunk in response.iter_text():
        assert time.monotonic() < deadline, "the stream is still open"
        text += chunk
    return text


def test_change_stream_ends_when_its_token_expires(server, issuer, era):
    expires_at = int(time.time()) + 2
    with open_change_stream(server, era, issuer.sign_token(**REQUIRED, exp=expires_at)) as response:
        assert response.status_code == 200
        read_until_closed(response)
    assert time.time() >= expires_at


@pytest.mark.parametrize("change", ["rotation", "removal"])
def test_change_stream_ends_when_its_token_is_revoked(project, tmp_path_factory, era, change):
    (secret_file := tmp_path_factory.mktemp("secrets") / "a").write_text("first-token")
    project.write({"flowops.yaml": "secrets: [A, B]\nauth: {tokens: [{secret: A}, {secret: B}]}"} | FLOW)
    with (
        serve_http(project.root, "--poll", "0.05", env={"A_FILE": str(secret_file), "B": "other-token"}) as server,
        open_change_stream(server, era, "first-token") as revoked,
        open_change_stream(server, era, "other-token") as valid,
    ):
        if change == "rotation":
            secret_file.write_text("second-token")
        else:
            project.write({"flowops.yaml": "secrets: [B]\nauth: {tokens: [{secret: B}]}"})
        assert revoked.status_code == 200 and "list_changed" not in read_until_closed(revoked)
        project.write({"flows/b.yaml": "triggers: [{name: B}]\nreturns: [x]"})
        assert any("tools/list_changed" in line for line in valid.iter_lines())

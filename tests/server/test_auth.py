"""Authentication and authorization, on every route and in both protocol eras."""

import time

import jwt
import pytest
from mcp import MCPError
from support.issuer import AUDIENCE, MockIssuer, generate_key
from support.serving import INITIALIZE_PARAMS, build_rpc, serve_http, wait_until

SETTINGS = """
secrets: [CI_TOKEN, BARE_TOKEN]
auth:
  tokens: [{secret: CI_TOKEN, scopes: [mcp, admin]}, {secret: BARE_TOKEN}]
  oidc: {issuer: "%s", audience: "%s"}
  required_scopes: [mcp]
  allowed_hosts: [inside.example.com]
  allowed_origins: ["https://app.example.com"]
"""
SECRETS = {"CI_TOKEN": "token-of-the-ci", "BARE_TOKEN": "token-with-no-scope"}
SCOPED = {
    "flows/admin.yaml": """
        triggers:
          - {name: Purge, scopes: [admin], aliases: [wipe]}
          - {name: Plan purge, scopes: [admin], as: prompt}
        returns: [purged]
    """,
    "flows/audit.yaml": """
        triggers: [{name: Audit, scopes: [admin, audit]}]
        views: [{layout: table, rows: [{who: Ada}]}]
    """,
}
METADATA = "/.well-known/oauth-protected-resource/mcp"


@pytest.fixture(scope="module")
def server(shared_project, shared_shop, issuer):
    shared_project.write(shared_shop.build_files(SETTINGS % (issuer.url, AUDIENCE)) | SCOPED)
    with serve_http(shared_project.root, env=SECRETS) as server:
        yield server


def send_protected_requests(server, era, headers):
    """Send each kind of request that requires a token, and yield its response."""
    handshake = ("initialize", INITIALIZE_PARAMS) if era == "legacy" else ("server/discover", {})
    for method, params in (
        handshake,
        ("tools/list", {}),
        ("tools/call", {"name": "slow_write"}),
        ("prompts/list", {}),
        ("prompts/get", {"name": "plan_purge"}),
        ("resources/list", {}),
        ("subscriptions/listen", {"notifications": {"toolsListChanged": True}}),
    ):
        yield server.post(era, method, params, headers=headers)
    session_response = server.post("legacy", "initialize", INITIALIZE_PARAMS, token=SECRETS["CI_TOKEN"])
    in_session = build_rpc(era, "ping")[1] | {"mcp-session-id": session_response.headers["mcp-session-id"]} | headers
    yield server.http.get(server.url, headers=in_session)
    yield server.http.delete(server.url, headers=in_session)
    yield server.http.post(server.url, headers=in_session, json={"jsonrpc": "2.0", "id": "q", "result": {}})
    yield server.get("/metrics", headers=headers)


BAD_TOKENS = {
    "none": lambda issuer: None,
    "wrong": lambda issuer: SECRETS["CI_TOKEN"] + "x",
    "cut short": lambda issuer: SECRETS["CI_TOKEN"][:-1],
    "expired": lambda issuer: issuer.sign_token(scope="mcp", exp=int(time.time()) - 5),
    "expired at the epoch": lambda issuer: issuer.sign_token(scope="mcp", exp=0),
    "without expiry": lambda issuer: issuer.sign_token(scope="mcp", exp=None),
    "not yet valid": lambda issuer: issuer.sign_token(scope="mcp", nbf=int(time.time()) + 3600),
    "unsigned": lambda issuer: issuer.sign_token(scope="mcp", algorithm="none"),
    "shared secret": lambda issuer: issuer.sign_token(scope="mcp", algorithm="HS256", key="s" * 32),
    "another's key": lambda issuer: issuer.sign_token(scope="mcp", key=generate_key("RS256")),
    "key of another kind": lambda issuer: issuer.sign_token(scope="mcp", algorithm="ES256", key=generate_key("ES256")),
    "wrong audience": lambda issuer: issuer.sign_token(scope="mcp", aud="https://other.example.com/mcp"),
    "no audience": lambda issuer: issuer.sign_token(scope="mcp", aud=None),
    "wrong issuer": lambda issuer: issuer.sign_token(scope="mcp", iss="https://other.example.com"),
}


@pytest.mark.parametrize("kind", BAD_TOKENS)
def test_invalid_token_is_rejected_on_every_route(server, issuer, shop, era, kind):
    token = BAD_TOKENS[kind](issuer)
    for response in send_protected_requests(server, era, {"authorization": f"Bearer {token}"} if token else {}):
        challenge = response.headers["www-authenticate"]
        assert response.status_code == 401 and f'resource_metadata="https://tools.example.com{METADATA}"' in challenge
        assert ('error="invalid_token"' in challenge) == bool(token)
    assert not shop.requests


@pytest.mark.parametrize("static", [True, False])
def test_token_without_required_scope_is_rejected_on_every_route(server, issuer, era, static):
    token = SECRETS["BARE_TOKEN"] if static else issuer.sign_token(scope="admin")
    for response in send_protected_requests(server, era, {"authorization": f"Bearer {token}"}):
        assert response.status_code == 403 and "insufficient_scope" in response.headers["www-authenticate"]


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("origin", "https://elsewhere.example.com", 403),
        ("origin", "http://localhost.example.com", 403),
        ("origin", "http://app.example.com", 403),
        ("origin", "null", 403),
        ("host", "elsewhere.example.com", 421),
        ("host", "localhost.example.com:80", 421),
    ],
)
def test_foreign_origin_or_host_is_rejected_on_every_route(server, era, header, value, status):
    headers = {"authorization": f"Bearer {SECRETS['CI_TOKEN']}", header: value}
    open_pages = [server.get(path, headers=headers) for path in ("/healthz", "/readyz", METADATA)]
    assert {response.status_code for response in [*send_protected_requests(server, era, headers), *open_pages]} == {
        status
    }


@pytest.mark.parametrize("host", ["inside.example.com", "inside.example.com:8443", "tools.example.com", "localhost"])
def test_allowed_hosts(server, era, host):
    assert server.post(era, "tools/list", token=SECRETS["CI_TOKEN"], headers={"host": host}).status_code == 200


def test_only_listed_origins_may_read_responses_in_a_browser(server):
    for origin, allowed in (("https://app.example.com", True), ("http://localhost:5173", False)):
        preflight = server.http.options(server.url, headers={"origin": origin, "access-control-request-method": "POST"})
        listed = server.post("modern", "tools/list", token=SECRETS["CI_TOKEN"], headers={"origin": origin})
        assert listed.status_code == 200
        for response in (preflight, listed):
            assert response.headers.get("access-control-allow-origin") == (origin if allowed else None)


def test_probes_and_metadata_need_no_token(server, issuer):
    assert server.get("/healthz").status_code == server.get("/readyz").status_code == 200
    metadata = server.get(METADATA).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [issuer.url])
    assert metadata["scopes_supported"] == ["admin", "audit", "mcp"]
    assert "flowops_" in server.get("/metrics", SECRETS["CI_TOKEN"]).text


@pytest.mark.anyio
async def test_scopes_govern_lists_calls_aliases_prompts_and_views(server, issuer, era):
    async with (
        server.connect(era, token=issuer.sign_token(scope="mcp")) as plain,
        server.connect(era, token=SECRETS["CI_TOKEN"]) as admin,
        server.connect(era, token=issuer.sign_token(scp=["mcp", "admin", "audit"], aud=["x", AUDIENCE])) as auditor,
    ):
        for client, tools, prompts, views in (
            (plain, [], 0, 0),
            (admin, ["purge"], 1, 0),
            (auditor, ["audit", "purge"], 1, 1),
        ):
            listed = await client.list_tools()
            assert [tool.name for tool in listed.tools if tool.name in ("audit", "purge")] == tools
            assert listed.cache_scope == "private"
            assert len((await client.list_prompts()).prompts) == prompts
            assert len((await client.list_resources()).resources) == views
        assert (await admin.call_tool("wipe", {})).content[0].text == "purged"
        for refused in (plain.call_tool("purge"), plain.call_tool("wipe"), plain.get_prompt("plan_purge")):
            with pytest.raises(MCPError):
                await refused
        with pytest.raises(MCPError, match="not found"):
            await admin.read_resource((await auditor.list_resources()).resources[0].uri)


def test_missing_scope_challenge_lists_all_required_scopes(server, era):
    response = server.post(era, "tools/call", {"name": "audit"}, token=SECRETS["CI_TOKEN"])
    assert response.status_code == 403 and "admin audit" in response.json()["error"]["message"]
    assert 'error="insufficient_scope", scope="admin audit mcp"' in response.headers["www-authenticate"]
    server.wait_for_log('"tool":"audit","caller":"token:CI_TOKEN","outcome":"MISSING_SCOPE"')


def test_call_of_an_unknown_tool_is_counted_without_its_name(server, era):
    server.post(era, "tools/call", {"name": "made_up"}, token=SECRETS["CI_TOKEN"])
    metrics = server.get("/metrics", SECRETS["CI_TOKEN"]).text
    assert 'flowops_calls_total{outcome="UNKNOWN_TOOL",tool=""}' in metrics and "made_up" not in metrics


def test_key_with_no_id_can_be_rotated(project):
    with MockIssuer() as issuer:
        project.write({"flowops.yaml": f"auth: {{oidc: {{issuer: '{issuer.url}', audience: tools}}}}"})
        claims = {"iss": issuer.url, "aud": "tools", "exp": int(time.time()) + 600}

        def sign_without_key_id():
            return jwt.encode(claims, jwt.Key.load(issuer.key, "RS256"), "RS256")

        with serve_http(project.root) as server:
            old = sign_without_key_id()
            assert server.get("/metrics", old).status_code == 200
            issuer.replace_key("RS256")
            assert server.get("/metrics", sign_without_key_id()).status_code == 200
            assert server.get("/metrics", old).status_code == 401


@pytest.mark.parametrize("key", ["issuer", "audience", "resource"])
@pytest.mark.parametrize("url", ["https://", "https://tools.example.com:84430/mcp", "https://[1]/mcp"])
def test_unusable_url_is_lint_error(project, key, url):
    oidc = {"issuer": "https://id.example.com", "audience": "tools", key: url}
    [finding] = project.write({"flowops.yaml": f"auth: {{oidc: {oidc}}}"}).lint()
    assert (finding["rule"], finding["severity"]) == ("schema", "error")


def test_token_is_neither_forwarded_nor_logged(server, issuer, shop, era):
    shop.released.set()
    token = issuer.sign_token(scope="mcp", sub=f"grace-{era}")
    assert not server.call("slow_read", era=era, token=token)["isError"]
    server.wait_for_log(f'"caller":"user:grace-{era}"')
    assert "authorization" not in (headers := str(shop.requests[0].headers)).lower()
    assert token not in headers + server.log


def test_token_that_was_accepted_still_expires(server, issuer):
    token = issuer.sign_token(scope="mcp", exp=int(time.time()) + 2)
    assert server.get("/metrics", token).status_code == 200
    wait_until(lambda: server.get("/metrics", token).status_code == 401)


def test_keys_are_cached_refetched_on_rotation_and_survive_outage(project, run_in_background):
    with MockIssuer() as issuer:
        settings = f'auth: {{oidc: {{issuer: "{issuer.url}", audience: "api://tools"}}}}'
        project.write({"flowops.yaml": settings, **SCOPED})
        with serve_http(project.root) as server:

            def get_status(token=None, **claims):
                return server.get("/metrics", token or issuer.sign_token(aud="api://tools", **claims)).status_code

            issuer.advertised_url = "https://other.example.com"
            assert get_status() == 503
            issuer.advertised_url, old = issuer.url, issuer.sign_token(aud="api://tools")
            assert [call.result() for call in [run_in_background(get_status, sub=f"u{n}") for n in range(8)]] == [
                200
            ] * 8
            assert get_status(old) == 200 and issuer.key_fetch_count == 1
            issuer.replace_key()
            assert (get_status(), get_status(old)) == (200, 401)
            issuer.is_down = True
            assert (get_status(key_id="unheard of"), get_status(sub="new")) == (503, 200)
            assert server.get(METADATA).json()["resource"] == server.url


def test_auth_follows_reloads_and_cannot_be_removed_by_one(project, tmp_path_factory):
    rotated = tmp_path_factory.mktemp("secrets") / "token"
    rotated.write_text("first-token\n")
    project.write({"flowops.yaml": "auth: {allowed_hosts: [a.example.com]}", **SCOPED})
    with serve_http(
        project.root, "--poll", "0.05", "--no-auth", env={"A": "token-of-a", "B_FILE": str(rotated)}
    ) as server:

        def get_status(token=None, host="localhost"):
            return server.post("modern", "tools/list", token=token, headers={"host": host}).status_code

        assert (get_status(), get_status(host="a.example.com"), get_status(host="b.example.com")) == (200, 200, 421)
        project.write({"flowops.yaml": "secrets: [A]\nauth: {tokens: [{secret: A}]}"})
        wait_until(lambda: get_status() == 401)
        assert (get_status("token-of-a"), get_status("token-of-a", "a.example.com")) == (200, 421)
        rotated.write_text("second-token\n")
        project.write({"flowops.yaml": "secrets: [B]\nauth: {tokens: [{secret: B}]}"})
        wait_until(lambda: get_status("second-token") == 200)
        assert get_status("token-of-a") == 401
        project.write({"flowops.yaml": "auth: {allowed_hosts: [a.example.com]}"})
        server.wait_for_log("would remove `auth`")
        assert (get_status(), get_status("second-token")) == (401, 200)
        ready = server.get("/readyz")
        assert ready.status_code == 200 and ready.json()["last_reload_failed"]

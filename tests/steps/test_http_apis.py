"""`apis`: a shared URL, headers and query, basic credentials and OAuth tokens."""

import asyncio
import base64

import pytest
from support.mock_server import MockResponse

pytestmark = pytest.mark.anyio


def encode_basic_auth(text):
    return f"Basic {base64.b64encode(text.encode()).decode()}"


@pytest.mark.parametrize(
    ("base", "path", "target"),
    [
        ("/v2", "path: /orders", "/v2/orders"),
        ("/v2/", "path: /orders/", "/v2/orders/"),
        ("/v2", "path: 'orders?a=1'", "/v2/orders?a=1"),
        ("/v2/", "method: GET", "/v2/"),
        ("/v2?version=3", "path: '/orders?a=1', query: {b: 2}", "/v2/orders?a=1&version=3&b=2"),
        ("/v2", "path: \"{{ '/a' }}\"", "/v2/%2Fa"),
        ("/v2", "path: \"{{ '/a/b' | path }}\"", "/v2/a/b"),
        ("/v2", "url: \"{{ '/v2/orders?page=2' }}\"", "/v2/orders?page=2"),
        ("/v2", "url: 'files/{{ \"a/b\" | path }}'", "/v2/files/a/b"),
        ("/v2", "url: 'orders/{{ \"a/b\" }}'", "/v2/orders/a%2Fb"),
    ],
)
def test_path_is_added_to_the_apis_url(flow, api, base, path, target):
    assert (
        not flow.write_step(f"http: {{api: crm, {path}}}", settings=f"apis: {{crm: {{url: '$API{base}'}}}}")
        .call()
        .is_error
    )
    assert api.requests[0].target == target


@pytest.mark.parametrize("step_options", ["query: {lang: fr}", "path: '/a?lang=fr'", "url: a, query: {lang: fr}"])
def test_step_headers_and_query_override_api(flow, api, step_options):
    settings = "apis: {crm: {url: $API, headers: {Accept: a, X-Team: t}, query: {lang: en, key: k}}}"
    flow.write_step(f"http: {{api: crm, headers: {{accept: b}}, {step_options}}}", settings=settings).call()
    (request,) = api.requests
    assert (request.headers["accept"], request.headers["x-team"], request.query) == (
        "b",
        "t",
        {"lang": ["fr"], "key": ["k"]},
    )


def test_link_gets_the_credentials_only_at_the_apis_origin(flow, api, other_api):
    settings = "apis: {crm: {url: $API, headers: {X-Key: hush}, query: {key: hush}, basic: {user: u, password: p}}}"
    flow.write_step("http: {api: crm, url: '{{ input.x }}', hosts: ['$OTHER']}", "", "x: string", settings)
    flow.call(x=f"{api.url}/next?key=forged&page=2")
    flow.call(x=f"{other_api.url}/file")
    assert (api.requests[0].target, api.requests[0].headers["authorization"]) == (
        "/next?page=2&key=hush",
        encode_basic_auth("u:p"),
    )
    assert "hush" not in str(other_api.requests[0])
    assert "authorization" not in other_api.requests[0].headers


@pytest.mark.parametrize(
    "entry",
    ["{url: $API, basic: {user: zoë, password: '{{ secrets.S }}'}}", "{url: 'http://zo%C3%AB:{{ secrets.S }}@$HOST'}"],
)
def test_basic_credentials_are_sent_and_their_encoded_form_is_redacted(flow, api, monkeypatch, entry):
    monkeypatch.setenv("S", "pass:word")
    flow.write_step(
        "http: {api: crm, path: /a}", ".body.headers.authorization", "", f"secrets: [S]\napis: {{crm: {entry}}}"
    )
    assert flow.call().text == "Basic [redacted]"
    assert api.requests[0].headers["authorization"] == encode_basic_auth("zoë:pass:word")


@pytest.fixture
def oauth(flow, api, monkeypatch):
    def write(options="", step="http: {api: crm, path: /orders}"):
        monkeypatch.setenv("S", "s+cr/t")
        grant = f"token_url: $API/token, client_id: acme, client_secret: '{{{{ secrets.S }}}}', {options}"
        return flow.write_step(
            step, ".body", settings=f"secrets: [S]\napis: {{crm: {{url: $API, oauth: {{{grant}}}}}}}"
        )

    api.on("/token", build_token_response(1), build_token_response(2))
    return write


def build_token_response(number, **extra):
    return {"access_token": f"token-{number}", "token_type": "Bearer", "expires_in": 3600, **extra}


def list_bearer_tokens(api):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in api.get_requests("/orders")]


def test_token_request_follows_standard_and_is_redacted(oauth, api):
    result = oauth("scopes: [read, write], audience: crm").call()
    token_request = api.requests[0]
    assert token_request.form == {"grant_type": ["client_credentials"], "scope": ["read write"], "audience": ["crm"]}
    assert token_request.headers["authorization"] == encode_basic_auth("acme:s%2Bcr%2Ft")
    assert list_bearer_tokens(api) == ["token-1"]
    assert result.json["headers"]["authorization"] == "Bearer [redacted]"


def test_client_can_authenticate_in_form_body(oauth, api):
    oauth("client_auth: form").call()
    assert api.requests[0].form == {
        "grant_type": ["client_credentials"],
        "client_id": ["acme"],
        "client_secret": ["s+cr/t"],
    }
    assert "authorization" not in api.requests[0].headers


async def test_concurrent_and_later_calls_share_one_token(oauth, api):
    async with oauth().open_session() as call:
        await asyncio.gather(*(call() for _ in range(20)))
        await call()
    assert (len(api.get_requests("/token")), list_bearer_tokens(api)) == (1, ["token-1"] * 21)


@pytest.mark.parametrize("lifetime", [0, "0"])
async def test_expired_token_is_replaced(oauth, api, lifetime):
    api.on("/token", build_token_response(1, expires_in=lifetime), build_token_response(2))
    async with oauth().open_session() as call:
        for _ in range(3):
            await call()
    assert list_bearer_tokens(api) == ["token-1", "token-2", "token-2"]


async def test_revoked_token_is_dropped_and_nothing_is_sent_twice(oauth, api):
    api.on("/orders", MockResponse(401), "fine")
    async with oauth().open_session() as call:
        assert "returned 401" in (await call()).error
        assert (await call()).text == "fine"
    assert list_bearer_tokens(api) == ["token-1", "token-2"]


def test_retry_recovers_from_revoked_token(oauth, api):
    api.on("/orders", MockResponse(401), "fine")
    assert oauth(step="http: {api: crm, path: /orders}, retry: {wait: 0}").call().text == "fine"


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (
            MockResponse(401, {"error": "invalid_client", "error_description": "private"}),
            "401 Unauthorized (invalid_client)",
        ),
        (MockResponse(302, headers={"Location": "/orders"}), "returned 302"),
        ("private", "returned no `access_token`"),
        ({"access_token": "private\r\nX: 1"}, "returned no `access_token`"),
    ],
)
async def test_failed_token_request_is_shared_sends_nothing_and_is_not_cached(oauth, api, response, expected_message):
    api.on("/token", response, build_token_response(2))
    async with oauth(step="http: {api: crm, path: /orders, method: POST}").open_session() as call:
        for result in await asyncio.gather(*(call() for _ in range(5))):
            assert "the token endpoint of the API `crm`" in result.error
            assert expected_message in result.error
            assert ("private" in result.serialized, result.writes) == (False, [])
        assert api.paths == ["/token"]
        assert not (await call()).is_error


async def test_cancelled_token_fetch_blocks_no_other_call(oauth, api):
    api.hold("/token", build_token_response(1), build_token_response(2))
    async with oauth().open_session() as call:
        first, second = asyncio.create_task(call()), asyncio.create_task(call())
        await asyncio.to_thread(api.wait_for, "/token")
        first.cancel()
        assert not (await second).is_error
    assert list_bearer_tokens(api) == ["token-2"]


def test_write_timed_out_waiting_for_token_is_unsent(flow, api):
    api.hold("/token")
    settings = "apis: {crm: {url: $API, oauth: {token_url: $API/token, client_id: a, client_secret: b}}}"
    result = flow.write_step("http: {api: crm, method: POST, path: /orders}, timeout: 200ms", settings=settings).call()
    assert (result.code, result.writes, "token endpoint" in result.error) == ("TIMEOUT", [], True)

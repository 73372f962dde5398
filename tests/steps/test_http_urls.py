"""A value in a URL is encoded as data, and cannot select a host that the step does not list."""

from urllib.parse import parse_qs, unquote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.mock_server import MockResponse

from flowops.expr.evaluate import EvalContext, render_parts
from flowops.steps.kinds.http.urls import build_url, parse_url


@pytest.mark.parametrize(
    ("url", "value", "target"),
    [
        ("$API/items/{{ input.x }}/tags", "a/../b?x=1#", "/items/a%2F..%2Fb%3Fx%3D1%23/tags"),
        ("$API/items/{{ input.x }}", "%2e%2e", "/items/%252e%252e"),
        ("$API/{{ input.x }}", "café \\;\r\n", "/caf%C3%A9%20%5C%3B%0D%0A"),
        ("$API/find?q={{ input.x }}&safe=1", "a/b&safe=0#", "/find?q=a%2Fb%26safe%3D0%23&safe=1"),
        ("$API/find?q={{ input.x | urlencode }}", "a b&c", "/find?q=a%20b%26c"),
        ("$API/find?q={{ input.x }}", "", "/find?q="),
        ("$API/files/{{ input.x | path }}", "a b/c?.md", "/files/a%20b/c%3F.md"),
        ("$API{{ input.x | path }}", "/a/b", "/a/b"),
        ("$API/a b/é/%2F/{{ input.x }}.json#top", "..", "/a%20b/%C3%A9/%2F/...json"),
        ("{{ vars.base }}/{{ vars.tail ~ input.x }}", "", "/a%2Fb%3Fc%3Dd"),
        ("$API/{{ vars.tail }}&x={{ input.x }}", "/", "/a/b?c=d&x=%2F"),
    ],
)
def test_value_is_encoded_for_its_url_component(flow, api, url, value, target):
    flow.write_step(f'http: {{url: "{url}"}}', "", "x: string", "vars: {base: $API, tail: 'a/b?c=d'}")
    assert not flow.call(x=value).is_error
    assert api.requests[0].target == target


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *[("/items/{{ input.x }}", value) for value in ("", ".", "..")],
        *[("/items/{{ input.x | path }}", value) for value in ("../admin", "a/./b", "a//b", "/a", "a/..", "")],
        ("/items/{{ input.x }}?force=1", ""),
        ("/items/{{ input.x }}/tags", ".."),
        ("/items/.{{ input.x }}", "."),
        ("/items/{{ input.x }}{{ input.x }}", "."),
        ("/items/{{ input.x | urlencode }}", ".."),
    ],
)
@pytest.mark.parametrize("target", ["url: '$API%s'", "api: crm, path: '%s'"])
def test_empty_or_dot_segment_is_rejected(flow, api, target, path, value):
    flow.write_step(f"http: {{method: DELETE, {target % path}}}", "", "x: string", "apis: {crm: {url: $API/v2}}")
    result = flow.call(x=value)
    assert "segment of the URL" in result.error
    assert (api.requests, result.writes) == ([], [])


@given(st.text(), st.text())
def test_any_string_round_trips_through_segment_and_query(segment, value):
    assume(segment not in ("", ".", ".."))
    parts = render_parts("https://example.com/a/{{ s }}/b?q={{ v }}", EvalContext({"s": segment, "v": value}))
    url = build_url(parts, [], None)
    assert url.origin == ("https", "example.com", 443)
    assert list(map(unquote, url.path.split("/"))) == ["", "a", segment, "b"]
    assert parse_qs(url.target.partition("?")[2], keep_blank_values=True) == {"q": [value]}


@pytest.mark.parametrize(
    ("url", "entry", "allowed"),
    [
        ("https://EXAMPLE.com:8443/a", "example.COM", True),
        ("https://a.b.example.com", "*.example.com", True),
        ("https://example.com", "*.example.com", False),
        ("https://notexample.com", "*.example.com", False),
        ("https://example.com.example.net", "example.com", False),
        ("https://example.com@example.net", "example.com", False),
        ("https://example.com", "example.com:443", True),
        ("https://example.com:8443", "example.com:443", False),
        ("http://example.com", "https://example.com", False),
        ("https://example.com/a", "https://example.com/v2", True),
        ("https://bücher.example", "xn--bcher-kva.example", True),
        ("http://[::1]:80/", "[::1]", True),
        ("https://example.com", "", False),
        ("https://example.com", "*", True),
    ],
)
def test_hosts_entries(url, entry, allowed):
    assert parse_url(url).is_within([entry]) is allowed


def test_full_url_is_sent_verbatim_to_listed_host(flow, api):
    flow.write_step("http: {url: '{{ input.x }}', hosts: ['{{ vars.base }}']}", "", "x: string", "vars: {base: $API}")
    assert not flow.call(x=f"{api.url}/a%2Fb?cursor=x%2Fy%3D+%7E").is_error
    assert api.requests[0].target == "/a%2Fb?cursor=x%2Fy%3D+%7E"


@pytest.mark.parametrize(
    "value",
    [
        "http://$OTHER/",
        "//$OTHER/",
        "http://$HOST@$OTHER/",
        "http://$OTHER#@$HOST/",
        "http://$OTHER\\@$HOST/",
        "http://user:password@$HOST/",
        "ftp://$HOST/",
        "$API/v2/../admin",
        "$API/v2/%2E%2e/admin",
        "http://[",
        "",
    ],
)
@pytest.mark.parametrize("guard", ["hosts: ['$HOST']", "api: crm"])
def test_any_other_full_url_is_rejected(flow, api, other_api, guard, value):
    flow.write_step(f"http: {{url: '{{{{ input.x }}}}', {guard}}}", "", "x: string", "apis: {crm: {url: $API/v2}}")
    assert "URL" in flow.call(x=flow.substitute(value)).error
    assert api.requests == other_api.requests == []


def test_value_in_the_host_must_match_and_cannot_end_the_host(flow, api, other_api):
    flow.write_step("http: {url: 'http://{{ input.x }}/a', hosts: ['$HOST']}", parameters="x: string")
    assert [flow.call(x=host).is_error for host in (api.host, other_api.host, f"{api.host}/admin?")] == [
        False,
        True,
        True,
    ]
    assert (api.paths, other_api.paths) == (["/a"], [])


def test_base_url_value_cannot_discard_path(flow, api):
    flow.write_step("http: {url: '{{ input.x }}/status', hosts: ['$HOST']}", parameters="x: string")
    assert flow.call(x=f"{api.url}/admin?").is_error
    flow.call(x=f"{api.url}/a#")
    assert api.paths == ["/a/status"]


def test_host_is_guarded_at_run_time_when_a_var_differs_from_its_default(flow, api, other_api, monkeypatch):
    monkeypatch.setenv("BASE", "http://127.0.0.1:")
    flow.write_step(
        "http: {url: '{{ vars.base }}{{ input.x }}'}", "", "x: string", "vars: {base: {env: BASE, default: $API/}}"
    )
    assert "`hosts`" in flow.call(x=str(other_api.port)).error
    assert other_api.requests == []


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_read_follows_a_redirect_on_its_origin_with_its_headers(flow, api, method):
    api.on("/old/a", MockResponse(301, headers={"Location": "../new?q=a%2Fb"}))
    assert (
        flow.write_step(f"http: {{method: {method}, url: $API/old/a, headers: {{X-Key: k}}}}", ".status").call().json
        == 200
    )
    assert (api.requests[1].target, api.requests[1].headers["x-key"]) == ("/new?q=a%2Fb", "k")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_write_follows_no_redirect(flow, api, status):
    api.on("/a", MockResponse(status, headers={"Location": "/b"}))
    assert f"returned {status}" in flow.write_step("http: {method: POST, url: $API/a}, read_only: true").call().error
    assert api.paths == ["/a"]


def test_redirect_to_another_origin_needs_hosts(flow, api, other_api):
    api.on("/", MockResponse(302, headers={"Location": other_api.url}))
    assert "within `hosts`" in flow.write_step("http: {url: $API}").call().error
    assert other_api.requests == []


def test_credentials_are_dropped_on_cross_origin_redirect(flow, api, other_api):
    api.on("/a", MockResponse(307, headers={"Location": f"{other_api.url}/b"}))
    other_api.on("/b", MockResponse(302, headers={"Location": f"{api.url}/c"}))
    flow.write_step(
        "http: {api: crm, path: /a, hosts: [127.0.0.1], headers: {X-Own: hush, Cookie: a=hush, Accept: text/csv}}",
        settings="apis: {crm: {url: $API, headers: {X-Key: hush}, query: {key: hush}, basic: {user: hush}}}",
    )
    assert not flow.call().is_error
    for request in (*other_api.get_requests("/b"), *api.get_requests("/c")):
        assert "hush" not in str(request)
        assert ("authorization" in request.headers, request.headers["accept"]) == (False, "text/csv")
    assert api.paths == ["/a", "/c"]


def test_redirect_loop_ends(flow, api):
    api.on("/", MockResponse(302, headers={"Location": "/"}))
    assert "redirected more than 10 times" in flow.write_step("http: {url: $API}").call().error


def test_accepted_redirect_is_returned(flow, api):
    api.on("/", MockResponse(302, headers={"Location": "/file"}))
    assert flow.write_step("http: {url: $API, accept_status: [302]}", ".headers.location").call().text == "/file"


def test_no_cookie_is_kept(flow, api):
    api.on("/login", MockResponse(headers={"Set-Cookie": "session=alice; Path=/"}))
    url = f"http://localhost:{api.port}"  # aiohttp's own jar ignores an IP address anyway
    flow.write(f"a: {{http: {{url: {url}/login}}}}\nb: {{needs: [a], http: {{url: {url}/me}}}}").call()
    assert "cookie" not in api.get_requests("/me")[0].headers

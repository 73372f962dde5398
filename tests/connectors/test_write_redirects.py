"""The outcome of a write whose response is a redirect."""

import pytest
from support.mock_server import MockResponse


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(300, "failed"), (301, "unknown"), (302, "unknown"), (303, "unknown"), (307, "failed"), (308, "failed")],
)
def test_redirected_write_is_failed_only_if_it_was_not_performed(flow, api, status, outcome):
    api.on("/", MockResponse(status, headers={"Location": "/orders/1"}))
    result = flow.write_step("http: {url: $API, json: {}}, retry: {wait: 1ms}").call()
    assert (result.writes, api.paths) == ([("it", outcome)], ["/"])
    assert "`accept_status`" in result.error or status == 300

"""`flowops run --record`, against a real server on loopback."""

import json
import sys

import pytest
import yaml
from support.mock_server import DROP, MockResponse
from support.project import REPOSITORY

SECRET = "s3cr3t/k+y"
SETTINGS = """
    vars: {shop: {env: SHOP_URL, default: "https://shop.example.com"}}
    secrets: [SHOP_KEY]
    apis: {shop: {url: "{{ vars.shop }}", headers: {Authorization: "Bearer {{ secrets.SHOP_KEY }}"}}}
"""
TRIGGER = "triggers: [{name: Go, description: Goes., parameters: {word: {type: string, default: hi}}}]\n"


@pytest.fixture
def record(project, api, monkeypatch):
    """A function that records a run, asserts that the test passes offline, and returns the saved tests."""
    monkeypatch.setenv("SHOP_URL", api.url)
    monkeypatch.setenv("SHOP_KEY", SECRET)

    def record(flow, *options, **keywords):
        """The saved tests, which must pass with no request to the server."""
        project.write({"flowops.yaml": SETTINGS, "flows/go.yaml": TRIGGER + flow})
        result = project.run_cli("run", "go", *options, "--record", **keywords)
        assert "Saved" in result.stderr and "warning" not in result.stderr, result.stderr
        sent, tested = len(api.requests), project.run_cli("test")
        assert (tested.exit_code, len(api.requests)) == (0, sent), tested.stdout
        return yaml.safe_load(project.read("flows/go.test.yaml"))["tests"]

    return record


def test_recording_omits_secrets_cookies_and_local_address(record, project, api):
    headers = {"Set-Cookie": "session=1", "ETag": "v1", "X-Trace": "9"}
    api.on("/me", lambda request: MockResponse(200, {"auth": request.headers["authorization"]}, headers))
    flow = """steps: {me: {http: {api: shop, path: /me}}}
returns: ["{{ steps.me.body.auth }} {{ steps.me.headers.etag }} {{ input.word }} {{ now }} {{ run.id }}"]"""
    (test,) = record(flow, "-a", f"word={SECRET}")
    assert test["mocks"] == {"me": {"status": 200, "headers": {"etag": "v1"}, "body": {"auth": "Bearer [redacted]"}}}
    assert test["expect"]["text"][0].startswith("Bearer [redacted] v1 [redacted] ")
    assert not any(private in project.read("flows/go.test.yaml") for private in ("s3cr3t", api.host))

    project.write({"flows/go.yaml": TRIGGER + flow.replace("{{ now }}", "")})
    assert project.run_cli("test").exit_code == 1


def test_var_is_kept_if_the_result_depends_on_it(record, api):
    (test,) = record('returns: ["{{ vars.shop }}"]')
    assert test["vars"] == {"shop": api.url}


def test_out_of_order_responses_are_assigned_to_their_items(record, api):
    def respond_after_second_request(request):
        api.wait_for("/b", 2)
        return MockResponse(503)

    api.on("/a", respond_after_second_request, "A")
    api.on("/b", MockResponse(503), "B")
    flow = """steps:
  each: {for_each: "['a', 'b']", retry: {wait: 1ms}, http: {api: shop, path: "/{{ item }}"}}
output: {bodies: "{{ steps.each | map(attribute='body') }}"}"""
    (test,) = record(flow)
    assert test["expect"]["output"] == {"bodies": ["A", "B"]}


def test_answers_writes_and_views_are_recorded(record):
    flow = """steps:
  sure: {ask: {message: Sure?, parameters: {count: integer}}}
  place: {http: {api: shop, path: /orders, json: {count: "{{ steps.sure.count }}"}}}
views: [{layout: stat-card, stats: [{label: Status, value: "{{ steps.place.status }}"}]}]"""
    (test,) = record(flow, input="2\ny\n")
    assert test["mocks"]["sure"] == {"count": 2}
    assert [call["json"] for call in test["expect"]["calls"]["place"]] == [{"count": 2}]
    assert test["expect"]["views"] == [{"layout": "stat-card", "stats": [{"label": "Status", "value": 200}]}]


@pytest.mark.parametrize(
    ("response", "code"), [(MockResponse(500), "EXECUTION_ERROR"), (DROP, "EXECUTION_ERROR"), (None, "TIMEOUT")]
)
def test_failed_run_is_recorded_too(record, api, response, code):
    api.on("/me", response) if response else api.hold("/me")
    timeout = "30s" if response else "50ms"
    (test,) = record(f"steps: {{me: {{http: {{api: shop, path: /me}}, timeout: {timeout}}}}}\nreturns: [done]")
    assert test["expect"] == {"error": code, "contains": "`me` failed"}


def test_every_external_step_kind_is_recorded(project, api):
    api.on("/v1/chat/completions", {"choices": [{"message": {"content": "from the model"}, "finish_reason": "stop"}]})
    settings = {
        "servers": {"up": {"command": sys.executable, "args": [str(REPOSITORY / "tests/support/upstream_server.py")]}},
        "models": {"default": {"url": f"{api.url}/v1", "model": "any"}},
    }
    steps = {
        "tool": {"mcp": {"server": "up", "tool": "echo", "args": {"text": "from the tool"}}},
        "model": {"llm": {"prompt": "Hello"}},
        "program": {"command": {"argv": ["echo", "from the program"]}},
    }
    returns = ["{{ steps.tool.data.text }}", "{{ steps.model.text }}", "{{ steps.program.stdout }}"]
    project.write({"flowops.yaml": json.dumps(settings)})
    assert project.run_cli("mcp", "sync").exit_code == 0
    project.write({"flows/go.yaml": f"{TRIGGER}steps: {json.dumps(steps)}\nreturns: {json.dumps(returns)}"})
    assert project.run_cli("run", "go", "--record").exit_code == 0
    (test,) = yaml.safe_load(project.read("flows/go.test.yaml"))["tests"]
    assert test["expect"]["text"] == ["from the tool", "from the model", "from the program\n"]
    assert project.run_cli("test").stdout == "1 passed, 0 failed\n"


def test_recording_appends_to_existing_file(record, project):
    before = "# Mine.\ntests:\n  - {name: by hand, tool: go}  # keep\n"
    project.write({"flows/go.test.yaml": before})
    record("returns: [a]")
    names = [test["name"] for test in record("returns: [a]")]
    assert names == ["by hand", "recorded run 1 of go", "recorded run 2 of go"]
    assert project.read("flows/go.test.yaml").startswith(before)


@pytest.mark.parametrize("file", ["flows/go.yaml", "elsewhere.test.yaml", "flows/.x.test.yaml", "flows/bad.test.yaml"])
def test_unusable_test_file_is_rejected_before_run(project, api, file):
    flow = TRIGGER + f"steps: {{send: {{http: {{url: '{api.url}', method: POST}}}}}}\nreturns: [done]"
    project.write({"flows/go.yaml": flow, "flows/bad.test.yaml": "tests: 5"})
    assert (project.run_cli("run", "go", "--record", file).exit_code, api.requests) == (2, [])
    assert project.run_cli("run", "go", "--record", "flows/new/x.test.yaml").exit_code == 0
    assert project.run_cli("test", "flows/new").exit_code == 0


@pytest.mark.parametrize(
    "body",
    ["x" * 2**20, *(json.loads("[" * depth + "]" * depth) for depth in (80, 700))],
    ids=["large", "deep", "deeper than the stack"],
)
def test_recording_over_file_limits_leaves_file_unchanged(project, api, body):
    api.on("/", body)
    flow = TRIGGER + f"steps: {{get: {{http: {{url: '{api.url}/'}}}}}}\nreturns: [done]"
    project.write({"flows/go.yaml": flow, "flows/go.test.yaml": (before := "tests: [{name: mine, tool: go}]\n")})
    result = project.run_cli("run", "go", "--record")
    assert (result.exit_code, result.stdout, project.read("flows/go.test.yaml")) == (2, "done\n", before)


def test_test_file_symlink_leaving_project_is_rejected_before_run(project, api, tmp_path_factory):
    external_file = tmp_path_factory.mktemp("elsewhere") / "go.test.yaml"
    project.write({"flows/go.yaml": TRIGGER + f"steps: {{a: {{http: {{url: '{api.url}'}}}}}}\nreturns: [x]"})
    (project.root / "flows/go.test.yaml").symlink_to(external_file)
    result = project.run_cli("run", "go", "--record")
    assert (result.exit_code, external_file.exists(), api.requests) == (2, False, [])
    assert "is a link to a path outside the project" in result.stderr


@pytest.mark.parametrize(
    ("response", "sent"), [(MockResponse(200, b"OK", {"Content-Type": "application/json"}), "done"), (DROP, True)]
)
def test_failed_write_is_replayed_with_its_outcome(record, api, response, sent):
    api.on("/", response)
    flow = """steps: {post: {on_error: continue, http: {api: shop, method: POST}}}
returns: ["Sent.", "{{ errors.post }}"]"""
    (test,) = record(flow)
    assert (test["mocks"]["post"]["sent"], len(test["expect"]["text"])) == (sent, 2)


def test_stored_expectation_needs_no_warning_about_an_unknown_write(project):
    flow = """steps: {post: {on_error: continue, http: {url: "https://shop.example.com", method: POST}}}
returns: [Sent.]
output: {count: 1}"""
    tests = """tests:
  - name: passes over a failure
    tool: go
    mocks: {post: {error: invalid JSON, sent: true}}
    expect: {text: Sent., output: {count: 1}, contains: may have been applied}"""
    result = project.write({"flows/go.yaml": TRIGGER + flow, "flows/go.test.yaml": tests}).run_cli("test")
    assert result.exit_code == 0, result.stdout


def test_result_that_contains_an_idempotency_key_is_reproduced(record, api):
    flow = """steps:
  key: {value: "{{ run.idempotency_key }}"}
  post: {http: {api: shop, json: {key: "{{ steps.key }}"}}}
returns: ["{{ steps.key }}"]"""
    (test,) = record(flow)
    assert test["expect"]["text"] == [test["expect"]["calls"]["post"][0]["json"]["key"]]


def test_filter_does_not_disguise_a_secret_that_the_request_did_not_carry(record, project, api):
    api.on("/", {"note": SECRET})
    flow = """steps: {get: {http: {url: "{{ vars.shop }}"}}}
returns: ["{{ steps.get.body.note | upper }}"]"""
    (test,) = record(flow)
    assert test["expect"]["text"] == ["[REDACTED]"]
    assert "s3cr3t" not in project.read("flows/go.test.yaml").lower()

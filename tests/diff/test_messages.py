"""Each change says what changed, from what to what, in bounded text with no credential."""

import json

import pytest
from support.in_memory import diff_files

SECRET = "hunter2hunter2"


def build_project(step=None, settings=None, **keys):
    flow = {"triggers": [{"name": "A", "parameters": {"p": "string"}}], "steps": {"s": step or {"value": 1}}}
    return {"flows/a.yaml": json.dumps(flow | {"returns": ["x"]} | keys), "flowops.yaml": json.dumps(settings or {})}


def build_http(**keys):
    return build_project({"http": {"url": "https://a.test/"} | keys})


def list_messages(before, after):
    return [change.message for change in diff_files(before, after)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            build_http(method="PATCH"),
            build_http(method="DELETE"),
            "step `s`: `http.method` changed from `PATCH` to `DELETE`",
        ),
        (
            build_http(json={"id": "{{ input.p }}", "n": 1}),
            build_http(json={"id": "{{ input.p | upper }}", "n": 1, "owner": None}),
            "step `s`: `http.json.id` changed from `{{ input.p }}` to `{{ input.p | upper }}`; "
            "`http.json.owner` was added, with the value null",
        ),
        (
            build_project({"value": 1}),
            build_project({"value": 1, "when": "now"}),
            "step `s`: `when` changed from nothing to `now`",
        ),
        (build_project(), build_project(returns=["y"]), "`returns[0].text` changed from `x` to `y`"),
        (
            build_project(settings={"vars": {"v": 1}}),
            build_project(settings={"vars": {"v": 2}}),
            "`vars.v.default` changed from `1` to `2`; no tool uses it",
        ),
    ],
)
def test_message_has_the_key_and_both_values(before, after, expected):
    assert list_messages(before, after) == [expected]


@pytest.mark.parametrize(
    "after",
    [
        build_http(json={"auth": "none"}, query={"key": "production"}),
        build_http(url="https://a.test/?key=production"),
        build_project({"command": {"argv": ["mysql", "-p", "shop", "--auth", "none"]}}),
        build_project({"command": {"argv": ["sh", "-c", "mkdir -p out; docker run -u 1000:1000 -p 80:80 web"]}}),
    ],
)
def test_setting_is_not_masked(after):
    assert "***" not in " ".join(list_messages(build_http(), after))


def test_message_is_bounded():
    before, after = (build_http(json={f"key{n}": letter * 5000 for n in range(100)}) for letter in "ab")
    [message] = list_messages(before, after)
    assert len(message) < 2500
    assert message.endswith("; and 95 more")


@pytest.mark.parametrize(
    "after",
    [
        build_http(headers={"Authorization": f"Bearer {SECRET}"}),
        build_http(query={"key": SECRET}),
        build_http(url=f"https://a.test/?api_key={SECRET}"),
        build_http(json={"user": {"password": SECRET}}),
        build_project({"command": {"argv": ["db", "--password", SECRET, f"--token={SECRET}"]}}),
        build_project({"command": {"argv": ["db", f"postgres://me:{SECRET}@db/x"], "env": {"DB_PASSWORD": SECRET}}}),
        build_project({"command": {"argv": ["sh", "-c", f"db --password '{SECRET}'"]}}),
        build_project({"command": {"argv": ["curl", "-u", f"admin:{SECRET}", f"--user=admin:{SECRET}"]}}),
        build_project({"command": {"argv": ["mysql", "-h", "db", f"-p{SECRET}"]}}),
        build_project({"command": {"argv": ["sshpass", "-p", f"two {SECRET}", "ssh"]}}),
        build_project({"command": {"argv": ["sh", "-c", f"redis-cli -a '{SECRET}'; curl -su me:{SECRET} x"]}}),
        build_http(json={"auth": SECRET}),
        build_http(body=json.dumps({"client_secret": SECRET})),
        build_project({"value": f"ghp_{SECRET * 3}"}),
        build_project(settings={"vars": {"api_token": SECRET}}),
    ],
)
def test_hard_coded_credential_is_masked(after):
    before = build_http() | {"flowops.yaml": "vars: {api_token: old}"}
    for old, new in ((before, after), (after, before)):
        text = " ".join(list_messages(old, new))
        assert "***" in text
        assert SECRET not in text

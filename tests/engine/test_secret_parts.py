"""The parts of a secret are redacted too, and common words in it are not."""

import json

import pytest
from support.fake_upstream import FakeUpstream

PEM_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "q7Zq9+Vh/3kTzq9LmNopQrStUvWxYz01", "zq9w=="]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *PEM_LINES, "-----END PRIVATE KEY-----"])
ACCOUNT = json.dumps({"type": "service_account", "private_key": PEM, "auth": {"password": "letmein"}}, indent=2)
TOKEN = "sk-live-4eC39HqLyjWDarjtT1zdp7dc"
IDENTIFIERS = {
    "project_id": "acme-analytics-production",
    "subscriptionId": "3f2b8c1e-9d4a-4e7b-a1c5-7e2d9f0b6a38",
    "token_uri": "https://oauth2.googleapis.com/token",
    "bucket": "acme-analytics-exports-2027",
}
ACCOUNT_IDS = json.dumps(IDENTIFIERS | {"value": TOKEN, "hook": "https://example.com/T0a1B2c3D4e5F6g7"})
KUBECONFIG = f"""apiVersion: v1
kind: Config
users:
- name: production
  user:
    token: abcdef0123456789
    client-key-data: {PEM_LINES[1]}
"""
OPTION_VALUES = ["login", "false", "created_at"]


@pytest.mark.parametrize(
    ("secret", "redacted", "unredacted"),
    [
        (PEM, PEM_LINES, ["-----BEGIN PRIVATE KEY-----"]),
        (ACCOUNT, [*PEM_LINES, "letmein"], ["service_account", "type", "password"]),
        ("postgres://app:p%40ss+w@db.example.com/shop?sslmode=require", ["p@ss+w", "p%40ss+w"], ["app", "require"]),
        ("https://ghp4eC39HqLy@example.com/a?sig=a%2Fbcd&v=2027-01-01", ["ghp4eC39HqLy", "a/bcd"], ["2027-01-01"]),
        ("redis://:let@mein@cache:6379/0", ["let@mein"], ["cache", "6379"]),
        ("app:letmein@tcp(db:3306)/shop?charset=utf8mb4", ["letmein"], ["utf8mb4"]),
        ("host=db user=app password='let me in' sslmode=disable", ["let me in"], ["disable", "app"]),
        ("Server=db;Database=shop;Pwd=letmein;", ["letmein"], ["shop"]),
        ("[default]\nregion = us-east-1\naws_secret_access_key = letmein", ["letmein"], ["us-east-1", "[default]"]),
        ("Server=db;Password=pa ss1234word;User ID=shop", ["pa ss1234word"], ["shop"]),
        ("scott/TigerPw99@db:1521/orcl", ["TigerPw99"], ["scott", "orcl"]),
        ("deploy:Tr0ub4dor3xyz", ["Tr0ub4dor3xyz"], ["deploy"]),
        ("db.example.com:5432/shop", [], ["5432/shop"]),
        ("postgresql://app:Wh?t4pass@db/app", ["Wh?t4pass"], []),
        ("db:5432:shop:app:letmein\ndb:*:shop:admin:opensesame", ["letmein", "opensesame"], ["shop", "admin"]),
        ("machine example.com login admin password letmein", ["letmein"], ["admin", "example.com"]),
        (PEM.replace("\n", r"\n"), PEM_LINES, []),
        (PEM.replace("\n", " "), PEM_LINES, ["PRIVATE"]),
        (ACCOUNT_IDS, [TOKEN, "/T0a1B2c3D4e5F6g7"], [*IDENTIFIERS.values(), "acme-analytics-production/topics"]),
        (KUBECONFIG, ["abcdef0123456789", PEM_LINES[1]], ["apiVersion: v1", "kind: ConfigMap", "name: production"]),
        ("smtp://u:letmein@mail?auth=login&use_token=false&sort_key=created_at", ["letmein"], OPTION_VALUES),
        ("acme-production-4eC39HqLy", [], ["acme-production"]),
        (f"Bearer {TOKEN}", [TOKEN], ["Bearer"]),
        (TOKEN, [TOKEN[:12], TOKEN[:-1], TOKEN[5:]], ["sk-live-", "sk-live-4eC3another"]),
    ],
)
def test_part_of_a_secret_is_redacted(flow, api, monkeypatch, secret, redacted, unredacted):
    monkeypatch.setenv("S", secret)
    api.on("/", [f"<{text}>" for text in redacted + unredacted])
    output = flow.write_step("http: {url: $API}", ".body", settings="secrets: [S]").call().json
    assert output == ["<[redacted]>"] * len(redacted) + [f"<{text}>" for text in unredacted]


def test_filter_cannot_obfuscate_password_in_command_output(flow, monkeypatch):
    monkeypatch.setenv("S", "postgres://app:letmein@db/shop")
    step = "command: {argv: [sh, -c, 'echo wrong password letmein >&2'], env: {URL: '{{ secrets.S }}'}}"
    assert (
        flow.write_step(step, ".stderr | upper", settings="secrets: [S]").call().text == "WRONG PASSWORD [REDACTED]\n"
    )


def test_key_that_a_server_prints_line_by_line_is_not_logged(project, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setenv("S", PEM)
    FakeUpstream(project).configure_stdio(env={"TOKEN": "{{ secrets.S }}"}, secrets=["S"])
    project.call("act", {"how": "print token"})
    assert "[redacted]" in caplog.text
    assert not any(line in caplog.text for line in PEM_LINES)

"""`flowops mcp`, and how lint and flow tests use a pin."""

import json

import pytest
from support.fake_upstream import PROGRAM
from support.upstream_server import TOOLS

from flowops.importers.mcp_config import ImportedServer
from flowops.steps.settings_file import Settings

PIN = "schemas/servers/fake.json"
CLIENT_CONFIGURATION = '{"mcpServers":\r\n{"files": {"command": "serve-files", "args": ["Zürich"]}}}'


def test_add_preserves_comments_and_pins_every_page(project):
    project.write({"flowops.yaml": "# Ours.\nname: acme  # short\n"})
    result = project.run_cli("mcp", "add", "fake", "-e", "API_TOKEN=s3cr3t-value", "-e", "MODE=020", "--", *PROGRAM)
    assert result.exit_code == 0, result.stderr
    assert "Set the secret API_TOKEN" in result.stdout
    assert project.read("flowops.yaml").startswith("# Ours.\nname: acme  # short\n")
    assert "s3cr3t" not in project.read("flowops.yaml") + result.output
    assert project.build_bundle().settings.servers["fake"].env == {
        "API_TOKEN": "{{ secrets.API_TOKEN }}",
        "MODE": "020",
    }
    assert json.loads(project.read(PIN)) == {"version": 1, "tools": TOOLS}


def test_add_url_authenticates_without_saving_credential(upstream, project):
    upstream.serve_http(env={"EXPECTED_TOKEN": "s3cr3t-value"})
    result = project.run_cli("mcp", "add", "far", upstream.url, "-H", "Authorization: Bearer s3cr3t-value")
    assert result.exit_code == 0, result.stderr
    assert project.build_bundle().settings.servers["far"].headers == {"Authorization": "Bearer {{ secrets.FAR_TOKEN }}"}


def test_add_imports_supported_parts_of_client_config(project):
    servers = {
        "My Server": {"command": PROGRAM[0], "args": PROGRAM[1:]},
        "typo": {"command": "no-such-mcp-server"},
        "off": {"command": "x", "disabled": True},
    }
    result = project.run_cli(
        "mcp", "add", "--json", "-", input=b"\xef\xbb\xbf" + json.dumps({"mcpServers": servers}).encode()
    )
    assert result.exit_code == 2
    assert "`typo` was not added" in result.stderr
    assert list(project.build_bundle().pins) == list(project.build_bundle().settings.servers) == ["My-Server"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"env": {"GITHUB_PAT": "hunter2"}}, {"env": {"GITHUB_PAT": "{{ secrets.GITHUB_PAT }}"}}),
        ({"env": {"PGPASSWORD": "hunter2"}}, {"env": {"PGPASSWORD": "{{ secrets.PGPASSWORD }}"}}),
        ({"env": {"X": "hunter2aaaaaaaaaaaaaaaaaaaa"}}, {"env": {"X": "{{ secrets.X }}"}}),
        ({"env": {"DB": "pg://me:hunter2@db/x"}}, {"env": {"DB": "pg://me:{{ secrets.S_PASSWORD }}@db/x"}}),
        ({"env": {"DB": "Host=a;Password=hunter2;"}}, {"env": {"DB": "Host=a;Password={{ secrets.S_PASSWORD }};"}}),
        (
            {"env": {"H": '{"Authorization": "Bearer hunter2", "V": "1"}'}},
            {"env": {"H": '{"Authorization": "Bearer {{ secrets.S_AUTHORIZATION }}", "V": "1"}'}},
        ),
        ({"args": ["--api-key", "hunter2", "x"]}, {"args": ["--api-key", "{{ secrets.S_API_KEY }}", "x"]}),
        ({"args": ["--token=hunter2"]}, {"args": ["--token={{ secrets.S_TOKEN }}"]}),
        ({"args": ["-e", "A_KEY=hunter2"]}, {"args": ["-e", "A_KEY={{ secrets.S_A_KEY }}"]}),
        (
            {"args": ["--header=Authorization: Bearer hunter2"]},
            {"args": ["--header=Authorization: Bearer {{ secrets.S_TOKEN }}"]},
        ),
        ({"url": "https://a.test/mcp?key=hunter2&v=1"}, {"url": "https://a.test/mcp?key={{ secrets.S_KEY }}&v=1"}),
        ({"url": "https://a.test/s/hunter2aaaaaaaaaaaaaaa/mcp"}, {"url": "https://a.test/s/{{ secrets.S_KEY }}/mcp"}),
        ({"env": {"A_TOKEN": "${env:MINE}"}}, {"env": {"A_TOKEN": "{{ secrets.MINE }}"}}),
        ({"env": {"A": "${input:api-key}"}}, {"env": {"A": "{{ secrets.API_KEY }}"}}),
        ({"args": ["${HOME}/x", "${workspaceFolder}/y"]}, {"args": ["{{ vars.HOME }}/x", "./y"]}),
        ({"args": ["{{ 7 }}", 8]}, {"args": ["{{ '{' }}{ 7 }}", "8"]}),
        ({"args": ["-y", "@scope/pkg@1.2", "--no-auth", "docs"], "env": {"USE_AUTH": "true"}}, None),
        ({"url": "https://a.test/mcp", "headers": {"X-Toolsets": "repos"}}, None),
    ],
)
def test_credentials_become_secret_references(arguments, expected):
    start = {} if "url" in arguments else {"command": "run"}
    server = ImportedServer("s", start | arguments, Settings())
    assert server.entry == start | (expected or arguments)
    assert all(value is None or value.startswith("hunter2") for value in server.secrets.values())


def test_secret_of_another_server_is_not_reused():
    server = ImportedServer("s", {"command": "run", "env": {"API_KEY": "x2"}}, Settings(secrets=["API_KEY"]))
    assert server.secrets == {"S_API_KEY": "x2"}


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["fake", "--", "x"], "exists already"),
        (["../up", "--", "x"], "is not a name"),
        (["a"], "give a NAME and either"),
        (["a", "ftp://a.test"], "starts with http"),
        (["a", "-H", "X: 1", "--", "x"], "cannot be used with"),
        (["--json", "{"], "not valid JSON"),
        (["--json", '{"mcpServers": {"a": {"type": "sse", "url": "http://a.test"}}}'], "retired"),
        (["--json", '{"mcpServers": {"a": {"command": "x", "args": 3}}}'], "`args`"),
        (["--json", "missing.json"], "missing.json"),
    ],
)
def test_add_rejects_invalid_input_without_changes(upstream, project, arguments, expected_text):
    before = project.read("flowops.yaml")
    result = project.run_cli("mcp", "add", "--no-sync", *arguments)
    assert (result.exit_code, project.read("flowops.yaml")) == (2, before)
    assert expected_text in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_add_reads_windows_encoded_config(project, encoding):
    project.write({"client.json": CLIENT_CONFIGURATION.encode(encoding)})
    assert project.run_cli("mcp", "add", "--no-sync", "--json", project.root / "client.json").exit_code == 0
    assert "args: [Zürich]" in project.read("flowops.yaml")


@pytest.mark.parametrize(
    ("content", "expected_text"), [(CLIENT_CONFIGURATION.encode("cp1252"), "is not UTF-8 text"), (b"", "is empty")]
)
def test_add_rejects_ambiguous_config(project, content, expected_text):
    result = project.run_cli("mcp", "add", "--no-sync", "--json", "-", input=content)
    assert (result.exit_code, (project.root / "flowops.yaml").exists()) == (2, False)
    assert expected_text in result.stderr


def test_sync_queries_servers_concurrently_and_isolates_failures(project):
    def build_dependent_server(other, own_marker):
        script = f'touch {own_marker}; while [ ! -e {other} ]; do sleep 0.02; done; exec "$@"'
        return {"command": "sh", "args": ["-c", script, "sh", *PROGRAM]}

    servers = {
        "typo": {"command": "no-such-mcp-server"},
        "a": build_dependent_server("b", "a"),
        "b": build_dependent_server("a", "b"),
    }
    result = project.write({"flowops.yaml": json.dumps({"servers": servers})}).run_cli("mcp", "sync", "--timeout", "60")
    assert (result.exit_code, "`typo` could not start" in result.stderr) == (2, True)
    assert result.stdout.splitlines() == [f"{name}: pinned 3 tools in schemas/servers/{name}.json." for name in "ab"]


def test_add_preserves_concurrent_edit(project):
    project.write({"flowops.yaml": "name: acme\n"})
    result = project.run_cli(
        "mcp", "add", "a", "--", "sh", "-c", 'echo "# mine" >> flowops.yaml; exec "$@"', "sh", *PROGRAM
    )
    assert (result.exit_code, "flowops.yaml was changed" in result.stderr) == (2, True)
    assert project.read("flowops.yaml") == "name: acme\n# mine\n"
    assert not (project.root / "schemas").exists()


def test_sync_works_despite_errors_from_missing_pin(upstream, project):
    project.write({PIN: None})
    assert "not pinned" in project.lint()[0]["message"]
    assert project.run_cli("mcp", "sync", "--check").exit_code == 1
    assert project.run_cli("mcp", "sync").exit_code == 0
    assert project.lint() == []
    assert project.run_cli("mcp", "sync", "--check").exit_code == 0


def test_check_distinguishes_compatible_and_incompatible_drift(upstream, project):
    before = project.read(PIN)
    upstream.set_tools(echo={"annotations": {}}, act={"description": "New."}, write=None, new={"inputSchema": {}})
    result = project.run_cli("mcp", "sync", "--check")
    assert (result.exit_code, project.read(PIN)) == (1, before)
    assert result.stdout.splitlines()[1:] == [
        "  compatible: act",
        "  incompatible: echo: it is no longer marked read-only",
        "  added: new",
        "  incompatible: write: the server no longer has it",
    ]


@pytest.mark.parametrize(
    ("fault", "expected_text"), [("broken", "cannot open the database"), ("second-page-fails", "no `tools`")]
)
def test_failed_sync_preserves_pin(upstream, project, fault, expected_text):
    before = project.read(PIN)
    project.write({fault: ""})
    result = project.run_cli("mcp", "sync")
    assert (result.exit_code, project.read(PIN)) == (2, before)
    assert expected_text in result.stderr


def test_sync_times_out_on_unresponsive_program(upstream, project):
    upstream.write_settings({"command": "sleep", "args": ["600"]})
    assert "did not list its tools within 0.1s" in project.run_cli("mcp", "sync", "--timeout", "0.1").stderr


def test_echoed_secret_is_not_pinned(upstream, project, monkeypatch):
    upstream.configure_stdio(env={"TOKEN": "{{ secrets.T }}"}, secrets=["T"])
    assert "the secret T is not set" in project.run_cli("mcp", "sync").stderr
    monkeypatch.setenv("T", "s3cr3t-value")
    upstream.set_tools(act={"description": "Signed in with s3cr3t-value."})
    project.run_cli("mcp", "sync")
    assert "Signed in with [redacted]." in project.read(PIN)


def test_list_starts_no_server(upstream, project):
    assert project.run_cli("mcp", "list").stdout.startswith("fake  3 tools  ")
    assert project.run_cli("mcp", "list", "fake").stdout.splitlines()[1:] == [
        "  - echo  Gives its arguments back.",
        "  - act",
        "  - write (writes)",
    ]
    assert json.loads(project.run_cli("mcp", "list", "--json").stdout)[0]["tools"] == TOOLS
    assert "did you mean `fake`" in project.run_cli("mcp", "list", "fak").stderr.lower()
    assert upstream.pids == []


def test_list_truncates_long_description(upstream, project):
    upstream.set_tools(act={"description": "長" * 200})
    project.run_cli("mcp", "sync")
    assert f"  {'長' * 97}...\n" in project.run_cli("mcp", "list", "fake").stdout


def test_remove_deletes_pin_and_unused_secrets(upstream, project):
    settings = """
        secrets: [OWN, SHARED]  # from the vault
        servers:
          fake: {command: x, env: {A: "{{ secrets.OWN }}", B: "{{ secrets.SHARED }}"}}
          other: {command: y, env: {B: "{{ secrets.SHARED }}"}}
    """
    project.write({"flowops.yaml": settings})
    assert "still called by: calls" in project.run_cli("mcp", "remove", "fake").stderr
    project.write({"flows/calls.yaml": None})
    assert project.run_cli("mcp", "remove", "fake").exit_code == 0
    assert project.read("flowops.yaml").startswith("secrets: [SHARED]  # from the vault\nservers:\n  other:")
    assert not (project.root / PIN).exists()


def build_call_flow(call, returned="steps.s.text"):
    return {
        "flows/calls.yaml": f"triggers: [{{name: T}}]\nsteps:\n  s: {{mcp: {call}}}\nreturns: ['{{{{ {returned} }}}}']"
    }


@pytest.mark.parametrize(
    ("call", "returned", "rule", "expected_text"),
    [
        ("{server: fak, tool: echo}", "steps.s.data.any", "unknown-reference", "no server `fak`"),
        ("{server: fake, tool: ecko}", "steps.s.text", "unknown-reference", "`ecko`"),
        ("{server: fake, tool: echo}", "steps.s.text", "argument", "missing required argument `text`"),
        ("{server: fake, tool: echo, args: {txet: a}}", "steps.s.text", "argument", "unknown argument `txet`"),
        ("{server: fake, tool: echo, args: {text: a, count: b}}", "steps.s.text", "argument", "`count` must be"),
        ("{server: fake, tool: echo, args: {text: a}}", "steps.s.data.pdi", "unknown-reference", "`pdi`"),
        ("{server: fake, tool: echo, args: {text: a}}", "steps.s.data.count", "maybe-absent", "count"),
    ],
)
def test_lint_validates_call_against_pin(upstream, project, call, returned, rule, expected_text):
    [finding] = project.write(build_call_flow(call, returned)).lint()
    assert finding["rule"] == rule
    assert expected_text in finding["message"]
    assert upstream.pids == []


def test_only_a_pinned_read_only_hint_makes_a_tool_read_only(upstream, project):
    tools = project.build_bundle().tools
    assert [tools[name].annotations["readOnlyHint"] for name in ("echo", "write")] == [True, False]


@pytest.mark.parametrize(
    ("mock", "expect", "expected_text"),
    [
        ({"text": "hi", "data": {"text": "hi", "pid": 1}}, {"text": ["hi"]}, None),
        ({"structuredContent": {"text": "hi", "pid": 1}}, {"contains": ["hi"]}, None),
        ({"text": "No.", "isError": True}, {"error": "EXECUTION_ERROR"}, None),
        ("hi", {"text": ["hi"]}, "needs `data`"),
        ({"data": {"text": "hi", "pid": "1"}}, {"contains": ["hi"]}, "forbids this `data.pid`"),
        ({"body": "hi"}, {"text": ["hi"]}, "an object with: text, data"),
    ],
)
def test_mock_is_validated_against_pin(upstream, project, mock, expect, expected_text):
    expect |= {"calls": {"s": [{"tool": "echo", "args": {"text": "a"}}]}}
    tests = {"tests": [{"name": "it", "tool": "t", "mocks": {"s": mock}, "expect": expect}]}
    project.write(
        build_call_flow("{server: fake, tool: echo, args: {text: a}}") | {"flows/calls.test.yaml": json.dumps(tests)}
    )
    result = project.run_cli("test")
    assert result.exit_code == (1 if expected_text else 0), result.output
    assert (expected_text or "") in result.output

"""The lock and the bundle as files, and rebuilding only what changed."""

import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import FLOWOPS, REPOSITORY

from flowops._utils.json import compute_digest
from flowops.analysis.workspace import Workspace
from flowops.bundle.format import read_bundle
from flowops.compiler.build import build_bundle
from flowops.compiler.flows import build_tools, compile_flow
from flowops.errors import FlowopsError
from flowops.lint.registry import RULES
from flowops.source.tree import MemoryTree

FLOW = """
    description: Greets.
    triggers:
      - name: Greet
        when_to_use: At the start.
        when_not_to_use: At the end.
        parameters: {who: string, times: {type: integer, default: 1}}
      - {name: Later, active: false}
      - {name: Helper, as: internal}
    output: {who: "{{ input.who }}", times: "{{ input.times }}"}
    """


def test_lock_contains_tool_definitions(project):
    project.write({"flows/a.yaml": FLOW}).run_cli("compile")
    lock = json.loads(project.read("flowops.lock"))
    assert project.read("flowops.lock") == json.dumps(lock, indent=2, sort_keys=True) + "\n"
    assert (lock["version"], list(lock["tools"]), lock["tools"]["later"]["active"]) == (1, ["greet", "later"], False)
    greet = lock["tools"]["greet"]
    assert greet["description"] == "Greets.\n\nWHEN TO USE:\nAt the start.\n\nWHEN NOT TO USE:\nAt the end."
    assert greet["inputSchema"] == {
        "type": "object",
        "properties": {"who": {"type": "string"}, "times": {"type": "integer", "default": 1}},
        "required": ["who"],
        "additionalProperties": False,
    }
    assert greet["outputSchema"]["properties"] == {"who": {"type": "string"}, "times": {"type": "integer"}}
    assert greet["annotations"] == {"readOnlyHint": True, "openWorldHint": False}


def test_check_fails_only_on_client_visible_change_and_writes_nothing(project):
    assert project.write({"flows/a.yaml": FLOW}).run_cli("compile", "--check").exit_code == 1
    assert sorted(path.name for path in project.root.iterdir()) == ["flows"]
    project.run_cli("compile")
    windows = project.read("flowops.lock").replace("\n", "\r\n").encode("utf-8-sig")
    project.write({"flows/a.yaml": FLOW + "version: 2  # a comment", "flowops.lock": windows})
    assert project.run_cli("compile", "--check").exit_code == 0
    result = project.write({"flows/a.yaml": FLOW.replace("At the end", "Never")}).run_cli("compile", "--check")
    assert result.exit_code == 1
    assert "changed: greet" in result.stderr
    assert (project.root / "flowops.lock").read_bytes() == windows


def test_error_leaves_lock_and_bundle_unchanged(project):
    project.write({"flows/a.yaml": FLOW}).run_cli("compile")
    before = project.read("flowops.lock"), project.read(".flowops/bundle.json")
    result = project.write({"flows/b.yaml": "triggers: [{name: B}]\nreturns: ['{{ nope }}']"}).run_cli("compile")
    assert (result.exit_code, "flows/b.yaml:2:15" in result.stderr) == (1, True)
    assert (project.read("flowops.lock"), project.read(".flowops/bundle.json")) == before


@pytest.mark.parametrize("source_path", ["flowops.lock", "flows/a.yaml"])
def test_bundle_output_cannot_overwrite_source_files(project, source_path):
    project.write({"flows/a.yaml": FLOW}).run_cli("compile")
    before = project.read(source_path)
    assert (project.run_cli("compile", "-o", project.root / source_path).exit_code, project.read(source_path)) == (
        2,
        before,
    )


def test_bundle_is_deterministic_and_round_trips(tmp_path):
    for seed in "12":
        command = [*FLOWOPS, "-C", REPOSITORY, "compile", "-o", tmp_path / seed]
        subprocess.run([*command[:-2], "--check"], check=True, capture_output=True)
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed})
    content = (tmp_path / "1").read_bytes()
    assert content == (tmp_path / "2").read_bytes()
    assert str(REPOSITORY).encode() not in content
    assert read_bundle(content, "bundle").to_bytes() == content


@pytest.mark.parametrize(
    ("corruption", "expected_text"),
    [
        (lambda content: content[:-20], "not a bundle"),
        (lambda content: b"[]", "not a bundle"),
        (lambda content: content.replace(b"Greets", b"Edited"), "has changed"),
        (lambda content: content.replace(b'"version":1', b'"version":2', 1), "version 2"),
    ],
)
def test_corrupt_bundle_is_rejected(project, corruption, expected_text):
    with pytest.raises(FlowopsError, match=expected_text):
        read_bundle(corruption(project.write({"flows/a.yaml": FLOW}).build_bundle().to_bytes()), "bundle")


def test_checksum_is_independent_of_json_formatting(project):
    flow = 'triggers: [{name: A}]\nreturns: ["Café \\x7f \\U0001F600 \\t \\\\u00e9"]'
    content = project.write({"flows/a.yaml": flow}).build_bundle().to_bytes()
    stored = json.loads(content)
    indented = json.dumps(stored, indent=2).encode()
    assert stored.pop("checksum") == compute_digest(stored)
    assert read_bundle(content, "bundle").to_bytes() == read_bundle(indented, "bundle").to_bytes() == content


def build_flow_versions(name):
    trigger = f"triggers: [{{name: {name}, as: internal}}]\n"
    calls = [f"{trigger}steps: {{s: {{flow: {other}}}}}\noutput: {{x: '{{{{ steps.s.data.x }}}}'}}" for other in "abc"]
    return [
        None,
        "not: [yaml",
        trigger + "output: {x: 1}",
        trigger + "output: {y: text}",
        trigger + "steps: {w: {command: {argv: [ls]}}}\noutput: {x: '{{ vars.x }}'}",
        trigger + "steps: {t: {template: {file: t.md}}}\noutput: {x: '{{ steps.t }}'}",
        trigger + "steps: {m: {mcp: {server: up, tool: go}}}\noutput: {x: '{{ steps.m.text }}'}",
        "triggers: [{name: Same}]\noutput: {x: true}",
        "triggers: [{name: First, as: internal}, {name: Same}]\noutput: {x: true}",
        "triggers: [{name: Same, tool: exact}]\noutput: {x: true}",
        "triggers: [{name: Same, aliases: [exact]}]\noutput: {x: true}",
        *calls,
        *(call.replace(", as: internal", "") for call in calls),
    ]


def build_pin(**tool):
    return json.dumps({"version": 1, "tools": {"go": {"inputSchema": {"type": "object"}, **tool}}})


SERVERS = "servers: {up: {command: x}}\n"
VERSIONS = {
    **{f"flows/{name}.yaml": build_flow_versions(name) for name in "abc"},
    "flowops.lock": [None, "{", json.dumps({"version": 1, "tools": {"old": {"flow": "a", "trigger": "Same"}}})],
    "flows/t.md": ["one", "two", "{{ broken", None],
    "flowops.yaml": [SERVERS + "vars: {x: 1}", SERVERS + "vars: {x: text}", "limits: {steps: 1, yaml_depth: 3}", None],
    "schemas/servers/up.json": [build_pin(), build_pin(annotations={"readOnlyHint": True}), "{", None],
}
EDITS = st.sampled_from([(path, version) for path, versions in VERSIONS.items() for version in versions])


@given(st.lists(EDITS, min_size=5, max_size=25))
def test_incremental_rebuild_equals_cold_compile(edits):
    files = {path: versions[0] for path, versions in VERSIONS.items()}
    files |= {f"flows/{name}.yaml": build_flow_versions(name)[2] for name in "abc"}
    workspace = Workspace(RULES)
    for path, version in edits:
        files[path] = version
        tree = MemoryTree({name: text and text.encode() for name, text in files.items()})
        warm, cold = workspace.analyze(tree), Workspace(RULES).analyze(tree)
        assert (warm.findings, warm.names) == (cold.findings, cold.names)
        assert {i: (build_tools(f), compile_flow(f) and compile_flow(f).dump()) for i, f in warm.flows.items()} == {
            i: (build_tools(f), compile_flow(f) and compile_flow(f).dump()) for i, f in cold.flows.items()
        }
        if not cold.has_errors:
            assert build_bundle(warm).to_bytes() == build_bundle(cold).to_bytes()


def test_only_changed_flow_and_its_callers_are_rechecked():
    versions = {name: build_flow_versions(name) for name in "abc"}
    files = {"flows/a.yaml": versions["a"][-5], "flows/b.yaml": versions["b"][2], "flows/c.yaml": versions["c"][2]}
    workspace = Workspace(RULES)
    before = workspace.analyze(MemoryTree({path: text.encode() for path, text in files.items()})).flows
    files["flows/b.yaml"] += "\n# edited"
    after = workspace.analyze(MemoryTree({path: text.encode() for path, text in files.items()})).flows
    assert [name for name in "abc" if after[name] is not before[name]] == ["a", "b"]


def test_git_tracks_lock_and_ignores_bundle_without_init(project):
    project.write({"flows/a.yaml": "triggers: [{name: Go}]\nreturns: [done]"}).run_git("init")
    project.run_cli("compile")
    assert (project.root / ".flowops/bundle.json").exists()
    assert project.run_git("ls-files", "--others", "--exclude-standard").split() == ["flowops.lock", "flows/a.yaml"]

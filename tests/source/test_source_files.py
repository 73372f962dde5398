"""Encodings of source files, YAML scalar resolution, and the limits on sources."""

import json
import unicodedata

import pytest
from support.project import ProjectBuilder

from flowops.errors import FlowopsError
from flowops.source.atomic import write_in_project

FLOW = """\
description: Café crème
triggers:
  - name: Café menu
    parameters: {dish: string}
steps:
  text:
    template: {file: menu du jour.md}
returns:
  - |
    {{ steps.text }}
    Bon appétit
"""
TEMPLATE = "Entrée:\n{{ input.dish }}"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def compile_outputs(project):
    assert project.run_cli("compile").exit_code == 0
    return project.read("flowops.lock"), project.read(".flowops/bundle.json")


@pytest.mark.parametrize("saved_as", SAVED)
def test_encoding_and_line_endings_do_not_change_output(project, tmp_path, saved_as):
    project.write({"flows/mes cafés/carte.yaml": FLOW, "flows/mes cafés/menu du jour.md": TEMPLATE})
    directory, encode = unicodedata.normalize("NFD", "flows/mes cafés"), SAVED[saved_as]
    other = ProjectBuilder(tmp_path / "a folder with spaces")
    other.write({f"{directory}/carte.yml": encode(FLOW), f"{directory}/menu du jour.md": encode(TEMPLATE)})
    assert compile_outputs(other) == compile_outputs(project)
    assert other.call("cafe_menu", {"dish": "soupe"}).texts == ["Entrée:\nsoupe\nBon appétit\n"]


def test_text_that_is_not_utf8_is_rejected_at_its_line(project):
    (finding,) = project.write({"flows/a.yaml": "name: a\ndescription: café\n".encode("latin-1")}).lint()
    assert (finding["rule"], finding["line"]) == ("yaml", 2)
    assert "UTF-8" in finding["message"]


def test_scalars_follow_yaml_1_2(project):
    written = "[no, on, 12:30, 2026-01-01, 02134, 1_000, .inf, 12, -1.5, 1e3, 0x1F, true, ~, '7', !!str 8]"
    project.write({"flows/a.yaml": f"triggers: [{{name: A}}]\noutput: {{all: {written}, 200: ok}}"})
    texts_first = ["no", "on", "12:30", "2026-01-01", "02134", "1_000", ".inf"]
    expected = {"all": [*texts_first, 12, -1.5, 1000.0, 31, True, None, "7", "8"], "200": "ok"}
    assert json.dumps(project.call("a")["structuredContent"]) == json.dumps(expected)


def test_string_field_keeps_scalar_as_written(project):
    flow = """
        triggers:
          - name: A
            description: 1.10
            parameters:
              release: {type: string, enum: [1.10, 1.20, True], default: 1.10}
              all: {type: array, items: string, default: [1.50]}
        steps:
          text: {template: 1e3}
        returns: [2.50, "{{ steps.text }} {{ input.release }} {{ input.all }}"]
        """
    project.write({"flows/a.yaml": flow})
    tool = project.build_bundle().tools["a"]
    assert (tool.description, tool.inputSchema["properties"]["release"]["enum"]) == ("1.10", ["1.10", "1.20", "True"])
    assert project.call("a").texts == ["2.50", '1e3 1.10 ["1.50"]']


def test_dot_files_backups_and_tests_are_not_flows(project):
    names = [".a.yaml", ".git/a.yaml", "a.yaml~", "#a.yaml#", "a.yaml.orig", "a_BACKUP_123.yaml", "a.test.yaml"]
    project.write({f"flows/{name}": "not: [valid" for name in names})
    project.write({"flows/SET_BASE_URL.yaml": "triggers: [{name: A}]\nreturns: [a]"})
    assert list(project.build_bundle().flows) == ["SET_BASE_URL"]


def test_two_files_cannot_share_an_id(project):
    flow = "triggers: [{name: A}]\nreturns: [a]"
    (finding,) = project.write({"flows/a.yaml": flow, "flows/a.yml": flow}).lint()
    assert "both the flow `a`" in finding["message"]


@pytest.mark.parametrize(("target", "expected_text"), [("../../private.txt", "outside"), ("../.env", "dot file")])
@pytest.mark.parametrize("link", ["flows/text.md", "flows/other.yaml"])
def test_symlink_cannot_expose_forbidden_file(project, link, target, expected_text):
    project.write({"../private.txt": "hidden: {{", ".env": "hidden: {{", "flows/text.md": "fine"})
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [{file: text.md}]"})
    (project.root / link).unlink(missing_ok=True)
    (project.root / link).symlink_to(target)
    result = project.run_cli("lint")
    assert result.exit_code == 1
    assert expected_text in result.stdout
    assert "hidden" not in result.stdout


def test_directory_symlink_cycle_is_read_once(project):
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [a]"})
    (project.root / "flows/again").symlink_to(".")
    assert list(project.build_bundle().flows) == ["a"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("#" * (2**20 + 1), "file_bytes"),
        ("a: " + "[" * 500_000, "yaml_depth"),
        (DEEP_BY_ALIAS, "yaml_depth"),
        (BOMB, "yaml_nodes"),
        ("a: [" + "1," * 100_001 + "]", "yaml_nodes"),
        ("steps:\n" + "".join(f"  s{n}: {{value: 1}}\n" for n in range(1001)), "steps"),
    ],
    ids=["size", "depth", "depth by alias", "alias bomb", "nodes", "steps"],
)
def test_source_over_limit_is_rejected_with_limit_name(project, source, limit):
    (finding,) = project.write({"flows/a.yaml": source}).lint()
    assert f"limits.{limit}" in finding["message"]


def test_limits_can_be_set(project):
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [a]\n#" + "x" * 2**20})
    assert project.write({"flowops.yaml": "limits: {file_bytes: 2MiB}"}).lint() == []


def test_chain_of_a_thousand_steps_in_reverse_order_runs(project):
    steps = "".join(f"  s{n}: {{value: '{{{{ steps.s{n + 1} + 1 }}}}'}}\n" for n in range(999))
    flow = f"triggers: [{{name: A}}]\nsteps:\n{steps}  s999: {{value: 1}}\nreturns: ['{{{{ steps.s0 }}}}']"
    project.write({"flows/a.yaml": flow})
    assert project.call("a").texts == ["1000"]


@pytest.mark.parametrize("was_read", [False, True])
@pytest.mark.parametrize(
    ("link", "target"),
    [("out/file", "../../victim/file"), ("out", "../victim"), ("out/file", "../.git/file"), ("out", ".git")],
)
def test_symlink_never_redirects_write_to_external_or_dot_file(tmp_path, link, target, was_read):
    root, protected_files = tmp_path / "project", [tmp_path / "victim/file", tmp_path / "project/.git/file"]
    for path in protected_files:
        path.parent.mkdir(parents=True)
        path.write_text("kept")
    (root / link).parent.mkdir(exist_ok=True)
    (root / link).symlink_to(target)
    with pytest.raises(FlowopsError, match="link"):
        write_in_project(root, "out/file", b"new", was_read=was_read)
    assert [path.read_text() for path in protected_files] == ["kept", "kept"]


def test_link_within_the_project_is_written_through_only_if_it_was_read(tmp_path):
    (tmp_path / "project").mkdir()
    (root := tmp_path / "current").symlink_to("project")
    write_in_project(root, "real", b"kept")
    (root / "link").symlink_to("real")
    with pytest.raises(FlowopsError, match="link"):
        write_in_project(root, "link", b"new")
    assert (root / "real").read_text() == "kept"
    write_in_project(root, "link", b"new", was_read=True)
    assert (root / "real").read_text() == "new"

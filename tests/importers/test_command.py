"""Behavior common to all importers: input encodings, validation and atomic writes."""

import json
import subprocess

import pytest
from support.import_command import call_for_texts, import_expecting_error, import_successfully, run_import, save_input
from support.project import FLOWOPS

TEMPLATE = {"title": "Café", "template": "Un café\npour {qui}", "variables": ["qui"]}
LISTS = {"name": "Café", "toolName": "cafe", "returnValues": [{"text": "Un café\ncrème"}]}
OPENAPI = """\
openapi: 3.1.0
info: {title: Café}
servers: [{url: "https://example.com"}]
paths:
  /menu:
    get:
      description: |
        Un café
        crème
"""


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("source", "content"), [("flowyprompt", TEMPLATE), ("manifest", LISTS), ("openapi", OPENAPI)])
def test_windows_encoded_file_imports_identically(project, source, content, encoding):
    import_successfully(project, source, {"file": content})
    clean = project.read_tree()
    assert any("Un café".encode() in text for text in clean.values() if text)
    import_successfully(project, source, {"file": as_text(content).replace("\n", "\r\n").encode(encoding)}, "--force")
    assert project.read_tree() == clean


@pytest.mark.parametrize("source", ["flowyprompt", "manifest", "openapi"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "f.json is empty"),
        (b'{\n  "name": "cut', "f.json:2:"),
        ('{\n"name": "Café"}'.encode("cp1252"), "f.json:2 is not UTF-8"),
        (b"[" * 5000, "is not valid JSON"),
        (b"5", "f.json is not a"),
        (b'```json\n{"name": "A"}\n```', "f.json:1:1 is not valid JSON: unexpected Markdown code fence"),
        ('{"name": "Café",\n  // why\n"a": 1}'.encode(), "f.json:2:3 is not valid JSON: JSON has no comments"),
        (b"\n<!DOCTYPE html>\n<title>api.json</title>", "f.json is a web page"),
        (b'{"a": NaN}', "NaN is not a JSON value"),
        (b"[" * 1000 + b"]" * 1000, "f.json is not a"),
    ],
)
def test_corrupt_file_is_rejected_with_cause(project, source, content, message):
    assert message in import_expecting_error(project, source, {"f.json": content})


def test_missing_file_is_reported(project):
    result = project.run_cli("import", "manifest", "nowhere.json")
    assert (result.exit_code, "cannot read nowhere.json" in result.stderr) == (2, True)


def test_one_bad_file_stops_the_whole_import(project):
    assert "b.json" in import_expecting_error(project, "manifest", {"a.json": LISTS, "b.json": "{"})


def test_only_force_overwrites(project):
    project.write({"flows/cafe.yaml": "triggers: [{name: Mine}]\nreturns: [mine]\n"})
    assert "flows/cafe.yaml exists already; use --force" in import_expecting_error(
        project, "manifest", {"f.json": LISTS}
    )
    import_successfully(project, "manifest", {"f.json": LISTS}, "--force")
    assert (list(project.read_locked_tools()), call_for_texts(project, "cafe")) == (["cafe"], ["Un café\ncrème"])


def test_import_that_would_add_errors_writes_nothing(project):
    project.write(
        {
            "flows/cafe.yaml": "triggers: [{name: Mine}]\nreturns: [mine]\n",
            "flows/user.yaml": "triggers: [{name: U}]\nsteps: {a: {flow: {id: cafe, trigger: Mine}}}\nreturns: [x]\n",
        }
    )
    before = project.read_tree()
    result = run_import(project, "manifest", {"f.json": LISTS}, "--force")
    assert (result.exit_code, project.read_tree()) == (1, before)
    assert "flows/user.yaml" in result.stdout + result.stderr


def test_existing_errors_prevent_only_lock_update(project):
    project.write({"flows/broken.yaml": "triggers: 5\n"})
    result = run_import(project, "manifest", {"f.json": LISTS})
    assert (result.exit_code, "the lock is not updated" in result.stdout) == (0, True)
    assert "flows/cafe.yaml" in project.read_tree() and "flowops.lock" not in project.read_tree()


def test_invalid_settings_are_not_edited(project):
    project.write({"flowops.yaml": "secrets: 5\n"})
    assert "flowops.yaml:1" in import_expecting_error(project, "openapi", {"api.yaml": OPENAPI})


def test_failed_write_is_rolled_back(project):
    project.write({"flowops.yaml": "name: ours\n", "flows/cafe": "a file where a folder must go"})
    assert "cannot write flows/cafe/get_menu.yaml" in import_expecting_error(project, "openapi", {"api.yaml": OPENAPI})


def test_link_out_of_the_project_is_not_written_through(project, tmp_path_factory):
    external_directory = tmp_path_factory.mktemp("outside")
    project.write({"flowops.yaml": "name: ours\n"})
    (project.root / "flows").mkdir(exist_ok=True)
    (project.root / "flows/cafe.yaml").symlink_to(external_directory / "cafe.yaml")
    import_expecting_error(project, "manifest", {"f.json": LISTS}, "--force")
    assert list(external_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("../../etc/passwd", "etc_passwd"),
        (".git", "git"),
        ("a.test", "a_test"),
        ("NUL", "nul_flow"),
        ("…", "flow"),
        ("x" * 300, "x" * 64),
    ],
)
def test_name_cannot_traverse_paths(project, name, stem):
    import_successfully(project, "manifest", {"f.json": LISTS | {"name": name}})
    assert [path for path in project.read_tree() if path.startswith("flows/")] == [f"flows/{stem}.yaml"]


def test_imported_text_cannot_escape_comment_or_control_terminal(project):
    nodes = [{"id": "a", "type": "Odd", "name": "x\nreturns: [taken]\u2028\x1b[2J"}]
    report = import_successfully(project, "manifest", {"f.json": {"name": "F", "toolName": "f", "nodes": nodes}})
    assert "\x1b" not in report and "\nreturns" not in report


def test_import_creates_project_in_current_directory(project, tmp_path_factory):
    directory = tmp_path_factory.mktemp("empty")
    subprocess.run([*FLOWOPS, "import", "manifest", save_input(project, "f.json", LISTS)], cwd=directory, check=True)
    assert subprocess.check_output([*FLOWOPS, "run", "cafe"], cwd=directory, encoding="utf-8") == "Un café\ncrème\n"

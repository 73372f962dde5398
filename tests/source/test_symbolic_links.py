"""A pull request can commit a link. No command writes or deletes through one that leaves the project."""

import pytest
from support.fake_upstream import PROGRAM

PROTECTED_FILES = ["victim", "bundle.json", "flow.schema.json", "old.json", "new.json"]


@pytest.mark.parametrize(
    ("link", "target", "command_line"),
    [
        (".flowops/bundle.json", "victim", ["compile"]),
        (".flowops/.gitignore", "victim", ["compile"]),
        (".flowops", "", ["compile"]),
        ("schemas/flow.schema.json", "victim", ["schema"]),
        ("schemas", "", ["schema"]),
        ("schemas/flow.schema.json", "not-there-yet", ["init"]),
        (".github", "", ["init"]),
        (".gitignore", "victim", ["init"]),
        ("flowops.yaml", "victim", ["mcp", "add", "--no-sync", "new", "--", "x"]),
        ("schemas/servers", "", ["mcp", "add", "new", "--", *PROGRAM]),
        ("schemas/servers", "", ["mcp", "remove", "old"]),
    ],
)
def test_external_files_are_unchanged(project, tmp_path_factory, link, target, command_line):
    external_directory = tmp_path_factory.mktemp("outside")
    for name in PROTECTED_FILES:
        (external_directory / name).write_text("name: private")
    project.write({"flowops.yaml": "servers: {old: {command: x}}" if "mcp" in command_line else "name: mine"})
    (project.root / link).parent.mkdir(parents=True, exist_ok=True)
    (project.root / link).unlink(missing_ok=True)
    (project.root / link).symlink_to(external_directory / target)
    result = project.run_cli(*command_line)
    assert (result.exit_code, "link" in result.stderr) == (2, True), result.output
    assert {path.name: path.read_text() for path in external_directory.iterdir()} == dict.fromkeys(
        PROTECTED_FILES, "name: private"
    )

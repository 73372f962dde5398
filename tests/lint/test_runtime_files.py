"""The `unavailable-file` rule on disk, in a commit and under editor buffers."""

import pytest
from support.project import ProjectBuilder
from support.serving import serve_http
from support.single_flow import SingleFlow

from flowops.analysis.workspace import Workspace
from flowops.lint.registry import RULES
from flowops.source.git import GitTree
from flowops.source.tree import DiskTree, MemoryTree, Snapshot

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
SHARED_FLOW = "triggers: [{name: Shared}]\nreturns: [shared]"


def commit_all(project):
    project.run_git("init", "--quiet")
    project.commit()


def lint_tree(tree, workspace=None):
    return [(each.severity, each.message) for each in (workspace or Workspace(RULES)).analyze(tree).findings]


@pytest.mark.parametrize("is_server", [False, True])
@pytest.mark.parametrize(
    ("argv", "cwd", "message"),
    [
        ("./missing.sh", ".", "there is no file missing.sh"),
        ("bin/plain.sh", ".", "bin/plain.sh is not executable"),
        ("./bin", ".", "bin is a directory"),
        ("ls", "work", "there is no directory work"),
        ("ls", "bin/run.sh", "bin/run.sh is not a directory"),
        ("python job.py", "bin", "there is no file bin/job.py"),
        ("sh bin/large.sh", ".", "bin/large.sh is a Git LFS pointer, not the file's content"),
        ("./run.sh", "bin", None),
        ("./link.sh", ".", None),
        ("sh bin/plain.sh", ".", None),
        ("/opt/missing", "/elsewhere", None),
        (
            "sh ../job.sh",
            ".",
            "../job.sh is outside the project, and `serve --git` checks out only the project's directory",
        ),
        ("sh ../bin/plain.sh", "bin", None),
        ("python -u job.py", ".", "there is no file job.py"),
        ("sh -c ./job.sh", ".", "there is no file job.sh"),
        ("sh -c ./bin/ru?.sh", ".", None),
        ("bash bin/deploy", ".", "there is no file bin/deploy"),
        ("psql --file=report.sql", ".", "there is no file report.sql"),
        ("uv run job.py", ".", "there is no file job.py"),
        ("timeout 5s env A=b node job.js", ".", "there is no file job.js"),
        ("uv run --directory bin job.py", ".", None),
        ("docker exec app python job.py", ".", None),
        ("python -um json.tool", ".", None),
    ],
)
def test_program_and_cwd_are_checked_in_every_tree(project, is_server, argv, cwd, message):
    project.write({"bin/run.sh": "#!/bin/sh", "bin/plain.sh": "#!/bin/sh", "bin/large.sh": LFS_POINTER})
    (project.root / "bin/run.sh").chmod(0o755)
    (project.root / "link.sh").symlink_to("bin/run.sh")
    program, *arguments = argv.split()
    if is_server:
        project.write({"flowops.yaml": f"servers: {{it: {{command: {program}, args: {arguments}, cwd: {cwd}}}}}"})
    else:
        SingleFlow(project).write_step(f"command: {{argv: {argv.split()}, cwd: {cwd}}}")
    commit_all(project)
    disk = DiskTree(project.root)
    severity = "warning" if message and ("LFS" in message or "outside" in message) else "error"
    for tree in (disk, GitTree(project.root, "HEAD", is_served=True), MemoryTree({}, Snapshot(disk))):
        assert lint_tree(tree) == ([(severity, message)] if message else [])
    assert lint_tree(GitTree(project.root, "HEAD")) == ([("warning", message)] if message else [])  # a diff's base


@pytest.mark.parametrize(
    ("steps", "gitignore", "severity"),
    [
        ("it: {command: {argv: [./tool]}}", "other", "error"),
        ("it: {command: {argv: [./tool]}}", "/tool", "warning"),
        ("it: {command: {argv: [out/tool]}}", "\ufeffout/\r\n", "warning"),
        ("it: {command: {argv: [ls], cwd: out}}", "out/", "warning"),
        ("it: {command: {argv: [web/node_modules/.bin/tool]}}", "", "warning"),
        ("it: {command: {argv: [./tool]}, on_error: continue}", "", "warning"),
        ("compile: {command: {argv: [make]}}\nit: {command: {argv: [./tool]}}", "", "warning"),
    ],
)
def test_missing_file_is_an_error_unless_it_may_be_built_or_optional(project, steps, gitignore, severity):
    flow = SingleFlow(project.write({".gitignore": gitignore})).write(steps, "{{ steps }}")
    assert [finding[:2] for finding in flow.lint()] == [("unavailable-file", severity)]


@pytest.mark.parametrize(("var", "rules"), [("work", ["unavailable-file"]), ("{env: WORK, default: work}", [])])
def test_constant_var_in_cwd_is_checked(project, var, rules):
    step = "command: {argv: [ls], cwd: '{{ vars.directory }}'}"
    flow = SingleFlow(project).write_step(step, settings=f"vars: {{directory: {var}}}")
    assert [finding[0] for finding in flow.lint()] == rules


def test_program_that_is_built_later_fails_only_strict_lint(project):
    SingleFlow(project).write_step("command: {argv: [dist/tool]}")
    project.write({"flows/shared.yaml": SHARED_FLOW})
    assert [project.run_cli(*command.split()).exit_code for command in ("compile", "lint", "lint --strict")] == [
        0,
        0,
        1,
    ]
    commit_all(project)
    assert project.run_cli("diff", "--against", "HEAD", "--fail-on", "review").exit_code == 0
    with serve_http(project.root, "--git", project.root) as server:
        assert "shared" in server.post("modern", "tools/list").text


def test_creating_a_script_and_changing_its_mode_invalidate_the_analysis(project):
    SingleFlow(project).write_step("command: {argv: [./run.sh]}")
    workspace, script = Workspace(RULES), project.root / "run.sh"
    for message, repair in (
        ("there is no file run.sh", script.touch),
        ("run.sh is not executable", lambda: script.chmod(0o755)),
    ):
        snapshot = Snapshot(DiskTree(project.root))
        assert lint_tree(snapshot, workspace) == [("error", message)]
        assert "run.sh" in snapshot.contents
        repair()
        assert not snapshot.matches(DiskTree(project.root))
    assert lint_tree(DiskTree(project.root), workspace) == []


@pytest.mark.parametrize("usage", ["directory", "symlink", "template", "unused"])
def test_needed_submodule_is_reported_on_disk_and_in_a_commit(project, tmp_path_factory, usage):
    library = ProjectBuilder(tmp_path_factory.mktemp("library")).write({"shared.yaml": SHARED_FLOW, "text.md": "Hello"})
    commit_all(library)
    path = "flows/shared" if usage == "directory" else "vendor"
    project.run_git("init", "--quiet")
    project.run_git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(library.root), path)
    if usage == "symlink":
        (project.root / "flows/shared").symlink_to("../vendor")
    elif usage == "template":
        project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [{file: ../vendor/text.md}]"})
    commit_all(project)
    message = f"{path} is a git submodule, which `serve --git` and `diff` do not fetch"
    assert lint_tree(DiskTree(project.root)) == ([] if usage == "unused" else [("warning", message)])
    severity = "error" if usage == "template" else "warning"
    assert lint_tree(GitTree(project.root, "HEAD")) == ([] if usage == "unused" else [(severity, message)])
    if usage != "unused":
        project.write({"flowops.yaml": "name: it"}).run_cli("compile")
        project.commit()
        with pytest.raises(AssertionError, match="is a git submodule"), serve_http(project.root, "--git", project.root):
            pass


def test_lfs_pointer_is_not_served_as_an_image(project):
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [{image: a.png}]", "flows/a.png": LFS_POINTER})
    assert [finding["rule"] for finding in project.lint()] == ["unavailable-file"]
    commit_all(project)
    with pytest.raises(AssertionError, match="Git LFS pointer"), serve_http(project.root, "--git", project.root):
        pass


def test_lfs_pointer_in_the_base_does_not_make_it_invalid(project):
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: [{image: a.png}]", "flows/a.png": LFS_POINTER})
    commit_all(project)
    result = project.write({"flows/a.png": b"\x89PNG"}).run_cli("diff", "--against", "HEAD")
    assert result.exit_code == 0
    assert "base-invalid" not in result.output


def test_diff_compares_the_steps_of_a_base_that_has_these_findings(project):
    flow = SingleFlow(project).write_step("command: {argv: [./missing.sh]}, timeout: 25m")
    commit_all(project)
    flow.write_step("command: {argv: [ls]}")
    result = project.run_cli("diff", "--against", "HEAD")
    assert result.exit_code == 0
    assert "step `it`" in result.stdout

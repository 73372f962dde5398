"""The checks of action.yml, run on a pull request in a scratch repository."""

import sys
from pathlib import Path

import pytest
from support.github_action import SCRIPTS, ActionRun
from support.project import ProjectBuilder

FLOW = "triggers: [{name: %s, description: Greets.}]\nreturns: ['%s']\n"
# This name would run a command if it were interpolated into a script.
PROJECT_DIRECTORY = "my tools $(touch pasted)"


@pytest.fixture
def pull_request(tmp_path):
    repository = ProjectBuilder(tmp_path / "repository")
    project = ProjectBuilder(repository.root / PROJECT_DIRECTORY)
    project.write({"flows/a.yaml": FLOW % ("Greet", "Hello")})
    project.write({"flows/a.test.yaml": "tests: [{name: greets, tool: greet, expect: {text: Hello}}]"})
    project.run_cli("compile")
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"], ["update-ref", "refs/remotes/origin/main", "@"]):
        repository.run_git(*command)

    def open_pull_request(files, base_ref="main", **inputs):
        project.write(files)
        run = ActionRun(repository.root, tmp_path, {"directory": PROJECT_DIRECTORY, **inputs}, base_ref)
        run.values["steps.install.outputs.flowops"] = str(Path(sys.executable).with_name("flowops"))
        return run

    yield open_pull_request
    assert not (repository.root / "pasted").exists()


def test_no_expression_is_interpolated_into_scripts():
    assert [name for name, step in SCRIPTS.items() if "${{" in step["run"]] == []


def test_valid_change_passes_every_check(pull_request):
    run = pull_request({"flows/a.yaml": "# A comment.\n" + FLOW % ("Greet", "Hello")}, junit="out dir/junit.xml")
    assert [run.run_step(name).returncode for name in ("lint", "lock", "test", "diff")] == [0, 0, 0, 0]
    assert 'tests="1"' in (run.workspace / "out dir/junit.xml").read_text()


def test_annotations_use_repository_relative_locations(pull_request):
    linted = pull_request({"flows/a.yaml": FLOW % ("Greet", "{{ input.x }}")}).run_step("lint")
    assert (linted.returncode, linted.stdout.partition(",col")[0]) == (
        1,
        f"::error file={PROJECT_DIRECTORY}/flows/a.yaml,line=2",
    )
    tested = pull_request({"flows/a.yaml": FLOW % ("Greet", "Hi")}).run_step("test")
    assert (tested.returncode, tested.stdout.partition(",line")[0]) == (
        1,
        f"::error file={PROJECT_DIRECTORY}/flows/a.test.yaml",
    )


@pytest.mark.parametrize(("strict", "code"), [("false", 0), ("true", 1), ("yes", 2)])
def test_strict_fails_on_a_warning(pull_request, strict, code):
    assert pull_request({"flows/b.yaml": "returns: [a]"}, strict=strict).run_step("lint").returncode == code


def test_breaking_change_fails_and_is_written_to_summary(pull_request):
    renamed = {"flows/a.yaml": FLOW % ("Welcome", "Hello")}
    run = pull_request(renamed)
    assert [run.run_step(name).returncode for name in ("lock", "diff")] == [1, 1]
    assert "breaking" in run.summary.read_text().lower()
    assert pull_request(renamed, **{"fail-on": "never"}).run_step("diff").returncode == 0


def test_removing_auth_fails_with_the_default_inputs(pull_request, tmp_path):
    repository = ProjectBuilder(tmp_path / "repository")
    repository.commit({f"{PROJECT_DIRECTORY}/flowops.yaml": "secrets: [T]\nauth: {tokens: [{secret: T}]}"})
    repository.run_git("update-ref", "refs/remotes/origin/main", "@")
    run = pull_request({"flowops.yaml": "secrets: [T]"})
    assert run.run_step("diff").returncode == 1
    assert "auth-weakened" in run.summary.read_text()


def test_diff_error_does_not_refer_to_summary(pull_request):
    result = pull_request({"flows/a.yaml": "["}).run_step("diff")
    assert result.returncode == 1
    assert "::error::flowops diff could not compare" in result.stdout


def test_push_is_compared_only_with_explicit_ref(pull_request):
    renamed = {"flows/a.yaml": FLOW % ("Welcome", "Hello")}
    assert pull_request(renamed, base_ref="").run_step("diff").returncode == 0
    assert pull_request(renamed, base_ref="", against="HEAD").run_step("diff").returncode == 1
    assert pull_request(renamed, against="x; touch pasted").run_step("diff").returncode == 2

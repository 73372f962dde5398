"""`flowops diff` follows directories, conventions and scripts anywhere in the repository, and skips look-alikes."""

import json

import pytest
from support.project import ProjectBuilder


def list_changed_scripts(repository, argv, files, edited_path):
    """Commit a project in `tools/` that runs `argv`, edit `edited_path`, and return the paths that `diff` reports."""
    flow = {"triggers": [{"name": "A"}], "steps": {"s": {"command": {"argv": argv}}}, "returns": ["x"]}
    project = ProjectBuilder(repository.root / "tools")
    project.write({"flows/a.yaml": json.dumps(flow), edited_path: "1\n"} | files)
    repository.run_git("init", "-q")
    repository.commit()
    result = project.write({edited_path: "2\n"}).run_cli("diff", "--against", "HEAD", "--format", "json")
    assert result.exit_code == 0, result.output
    return [change["message"].split("`")[1] for change in json.loads(result.stdout)]


@pytest.mark.parametrize(
    ("argv", "files", "edited_path"),
    [
        (["sh", "x.sh"], {"x.sh": "kubectl apply -f manifests"}, "manifests/a.yaml"),
        (["sh", "x.sh"], {"x.sh": "cd infra && terraform apply"}, "infra/main.tf"),
        (["python", "job.py"], {"job.py": "Path('prompts').iterdir()"}, "prompts/a.md"),
        (["python", "job.py"], {"job.py": "os.system('make all')"}, "Makefile"),
        (["sh", "../bin/x.sh"], {"../bin/x.sh": "psql -f ../bin/q.sql"}, "../bin/q.sql"),
        (["python", "../bin/job.py"], {"../bin/job.py": "from lib.db import run"}, "../bin/lib/db.py"),
        (["sh", ".ci/x.sh"], {".ci/x.sh": "python job.py"}, "job.py"),
        (["terraform", "apply"], {}, "main.tf"),
        (["alembic", "upgrade"], {"alembic.ini": "script_location = migrations"}, "migrations/versions/1.py"),
        (["uv", "run", "clean"], {"pyproject.toml": 'clean = "acme.cli:main"'}, "src/acme/cli.py"),
        (["npm", "start"], {"package.json": '{"scripts": {"start": "node server"}}'}, "server.js"),
        (["sh", "-c", "./my\\ job.sh"], {}, "my job.sh"),
        (["sh", "-c", "sh 'old (2)/job.sh'"], {}, "old (2)/job.sh"),
        (["go", "run", "."], {}, "main.go"),
        (["cp", "-r", "docs/", "/srv"], {}, "docs/a.md"),
    ],
)
def test_loaded_file_is_reported(project, argv, files, edited_path):
    assert list_changed_scripts(project, argv, files, edited_path) == [edited_path]


@pytest.mark.parametrize(
    ("argv", "files", "edited_path"),
    [
        (["jq", ".", "data.json"], {}, "job.py"),
        (["gh", "issue", "create", "--label", "docs"], {}, "docs/a.md"),
        (["git", "log"], {}, "lib/log.py"),
        (["sh", "x.sh"], {"x.sh": "# covered by the tests\nls"}, "tests/a.py"),
        (["python", "job.py"], {"job.py": "tests = []"}, "tests/a.py"),
    ],
)
def test_unrelated_file_is_not_reported(project, argv, files, edited_path):
    assert list_changed_scripts(project, argv, files, edited_path) == []


def test_link_out_of_the_repository_is_not_read(project, tmp_path_factory):
    external = tmp_path_factory.mktemp("external") / "x.sh"
    external.write_text("python job.py")
    (project.root / "x.sh").symlink_to(external)
    assert list_changed_scripts(project, ["sh", "../x.sh"], {}, "job.py") == []

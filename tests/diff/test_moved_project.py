"""A moved project is compared with its former settings and flows, on real git repositories."""

import pytest
from support.project import ProjectBuilder

FLOW = "triggers: [{name: Hello}]\nreturns: [Hi.]\n"
AUTH = "secrets: [T]\nauth: {tokens: [{secret: T}]}\n"


@pytest.fixture
def repository(project):
    project.run_git("init", "-q")
    project.commit({"old/flows/a.yaml": FLOW, "old/flowops.yaml": AUTH})
    return project


@pytest.mark.parametrize(
    "files",
    [
        {"old/flowops.yaml": None, "old/flows/a.yaml": None, "new/flows/a.yaml": FLOW},
        {"old/flowops.yaml": None, "old/flows/a.yaml": None, "new/flows/renamed.yaml": FLOW},
        {"old/flows/a.yaml": None, "new/flows/renamed.yaml": FLOW},
        {"old/flowops.yaml": None, "new/flows/a.yaml": FLOW},
    ],
)
def test_losing_auth_in_a_move_fails_the_default_gate(repository, files):
    repository.write(files)
    result = ProjectBuilder(repository.root / "new").run_cli("diff", "--against", "HEAD")
    assert (result.exit_code, result.stdout.split(":")[0]) == (1, "breaking[auth-weakened]")


def test_second_project_is_not_a_move(repository):
    repository.write({"new/flows/a.yaml": FLOW})
    result = ProjectBuilder(repository.root / "new").run_cli("diff", "--against", "HEAD")
    assert (result.exit_code, result.stdout.split(":")[0]) == (0, "safe[text-tool-added] hello")

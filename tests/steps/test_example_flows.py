"""The examples in flows/git and flows/github, on a real repository and a loopback API."""

import shutil

import pytest
from support.mock_server import MockResponse
from support.project import REPOSITORY

from flowops.engine.call_types import CallOptions
from flowops.steps.runtime import Answer

LAMP = {"owner": "acme", "repository": "lamp"}


@pytest.fixture
def examples(project, api, monkeypatch):
    for directory in ("flows/git", "flows/github", "schemas", "examples"):
        shutil.copytree(REPOSITORY / directory, project.root / directory)
    shutil.copy(REPOSITORY / "flowops.yaml", project.root)
    monkeypatch.setenv("GITHUB_API_URL", api.url)
    project.run_git("init")
    for subject in ("Start", "Add café export", "Fix a\ttab", "Rename a flag"):
        project.run_git("commit", "--allow-empty", "-m", subject)
    return project


def test_release_summary(examples):
    renamed, fixed, added = examples.run_git("log", "-3", "--format=%h").split()
    assert examples.call("summarise_release", {"since": "HEAD~3"}).texts == [
        f"# Changes since HEAD~3\n\n## Added\n- Add café export ({added})\n\n"
        f"## Changed\n- Rename a flag ({renamed})\n\n"
        f"## Fixed\n- Fix a\ttab ({fixed})\n\nBy Test."
    ]
    assert examples.call("summarise_release", {"since": "HEAD"}).texts[0].endswith("Nothing has changed.")
    assert "v9..HEAD" in examples.call("summarise_release", {"since": "v9"}).report["message"]


@pytest.mark.parametrize("agrees", [True, False])
def test_release_is_tagged_only_if_user_approves(examples, agrees):
    async def respond(question):
        assert question.message.endswith("Rename a flag as v1.4.0?")
        return Answer(agrees)

    examples.call("tag_release", {"version": "1.4.0"}, CallOptions(ask=respond))
    assert examples.run_git("tag") == ("v1.4.0" if agrees else "")


def test_latest_release(examples, api):
    api.on("/repos/acme/lamp/releases/latest", {"tag_name": "v2", "html_url": "https://example.com/v2", "body": None})
    assert examples.call("get_latest_release", LAMP).texts == ["v2: https://example.com/v2"]


def test_tags_come_from_every_page(examples, api):
    second = "/repositories/7/tags?per_page=100&page=2"
    api.on("/repos/acme/lamp/tags", MockResponse(200, [{"name": "v2"}], {"Link": f'<{api.url}{second}>; rel="next"'}))
    api.on("/repositories/7/tags", MockResponse(200, [{"name": "v1"}], {"Link": f'<{api.url}/first>; rel="prev"'}))
    assert examples.call("list_repository_tags", LAMP)["structuredContent"] == {"tags": ["v2", "v1"]}
    assert [request.target for request in api.requests] == ["/repos/acme/lamp/tags?per_page=100", second]

"""An approval is bound to the scripts that its commands load and to their secrets, but not to data files."""

import json

import pytest

from flowops.engine.call_types import ResumeRequest
from flowops.engine.fingerprint import MAX_HASHED_BYTES, MAX_LISTED_ENTRIES
from flowops.steps.runtime import Answer

pytestmark = pytest.mark.anyio


async def check_voided(flow, command, apply_change):
    """Pause before `command`, call `apply_change`, and return whether the answer is refused."""
    step = {"command": command, "when": "not now"}  # never runs, so the program need not be installed
    flow.write(f"sure: {{ask: Sure}}\nrun: {json.dumps(step)}", settings="secrets: [S]")
    async with flow.open_session() as call:
        state = (await call(pauses=True)).outcome.paused.state
    apply_change()
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest(state, Answer(True)))
    assert result.is_error == ("changed while the question was open" in result.serialized)
    return result.is_error


@pytest.fixture(autouse=True)
def set_secret(monkeypatch):
    monkeypatch.setenv("S", "first-value")


@pytest.mark.parametrize(
    ("command", "files", "edited_path", "expected"),
    [
        ({"argv": ["sh", "wipe"]}, {}, "wipe", True),
        ({"argv": ["sh", "-c", "cd ops; bash -e wipe"]}, {}, "ops/wipe", True),
        ({"argv": ["sh"], "stdin": ". ./a.sh"}, {}, "a.sh", True),
        ({"argv": ["sh"], "env": {"ENV": ".ci/a.sh"}}, {}, ".ci/a.sh", True),
        ({"argv": ["make", "-s", "all"]}, {}, "Makefile", True),
        ({"argv": ["make"]}, {"Makefile": "all:\n\tpython -m job", "job.py": "import lib.db"}, "lib/db.py", True),
        ({"argv": ["terraform", "apply"], "cwd": "infra"}, {}, "infra/main.tf", True),
        ({"argv": ["terraform", "apply"], "cwd": "infra"}, {}, "infra/terraform.tfstate", False),
        ({"argv": ["sh", "a.sh", "state"]}, {"a.sh": "true"}, "state", False),
        ({"argv": ["sh", "a.sh"]}, {"a.sh": "date >> log; rm -f log"}, "log", False),
        ({"argv": ["python", "job.py"]}, {"job.py": "from os import state\nopen('out')"}, "out/state.json", False),
        ({"argv": ["ls"]}, {}, "a.sh", False),
    ],
)
async def test_only_a_loaded_script_voids_the_approval(flow, project, command, files, edited_path, expected):
    project.write(files | {edited_path: "true"})
    assert await check_voided(flow, command, lambda: project.write({edited_path: "false"})) == expected


async def test_named_scripts_are_bound_past_the_work_limits(flow, project):
    project.write({f"many/{index}.sh": "" for index in range(MAX_LISTED_ENTRIES // 4)})
    project.write({"many/large.sh": "#" * (MAX_HASHED_BYTES + 1)})
    for path in ("many/7.sh", "many/large.sh"):
        text = (project.root / path).read_text() + "#"
        assert await check_voided(flow, {"argv": ["sh", path]}, lambda files={path: text}: project.write(files))


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("DB_KEY", "host=%s", True),
        ("SORT_KEY", "%s", True),
        ("AUTH_HOST", "%s", True),
        ("DB_CREDENTIALS", "host=%s password=abc", True),
        ("DB_CREDENTIALS", '{"project":"%s"}', True),
        ("DB_CREDENTIALS", "/run/secrets/%s", True),
        ("DB_PASSWORD", "%s-1234", False),
        ("API_TOKEN", "Bearer %s==", False),
    ],
)
async def test_secret_is_bound_unless_it_is_only_a_credential(flow, monkeypatch, name, template, expected):
    monkeypatch.setenv("S", template % "staging")
    command = {"argv": ["env"], "env": {name: "{{ secrets.S }}"}}
    assert await check_voided(flow, command, lambda: monkeypatch.setenv("S", template % "production")) == expected

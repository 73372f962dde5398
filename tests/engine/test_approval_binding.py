"""An approval is invalidated by a change to anything that its steps depend on."""

import pytest

from flowops.engine.call_types import ResumeRequest
from flowops.steps.runtime import Answer

pytestmark = pytest.mark.anyio

ENVIRONMENT = {
    "STAGE": "staging",
    "UNUSED": "a",
    "HOOK": "http://$HOST/staging-hook",
    "TOKEN": "first-token",
    "TENANT": "first-tenant",
    "DSN": "postgres://app:first-password@staging.example/db",
}
SETTINGS = """
vars: {stage: {env: STAGE}, unused: {env: UNUSED}, script: wipe.sh}
secrets: [HOOK, TOKEN, TENANT, DSN]
apis:
  db:
    url: $API/v1
    headers: {Authorization: "Bearer {{ secrets.TOKEN }}", X-Tenant: "{{ secrets.TENANT }}"}
"""
STEPS = """
    sure: {ask: Wipe?}
    wipe: {http: {api: db, method: DELETE, path: "/{{ vars.stage }}"}}
    notify: {http: {method: POST, url: "{{ secrets.HOOK }}"}}
    script: {command: {argv: [sh, "{{ vars.script }}", data.txt], env: {DB_KEY: "{{ secrets.DSN }}"}}}
"""


@pytest.fixture(autouse=True)
def write_project(flow, project, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, flow.substitute(value))
    flow.write(STEPS, settings=SETTINGS)
    project.write({"wipe.sh": "true", "data.txt": "1"})


@pytest.mark.parametrize(
    ("name", "value", "is_void"),
    [
        ("STAGE", "production", True),
        ("HOOK", "http://$HOST/production-hook", True),
        ("TENANT", "second-tenant", True),
        ("DSN", "postgres://app:first-password@production.example/db", True),
        ("flowops.yaml", SETTINGS.replace("/v1", "/v2"), True),
        ("wipe.sh", "true; true", True),
        ("UNUSED", "b", False),
        ("TOKEN", "second-token", False),
        ("DSN", "postgres://app:second-password@staging.example/db", False),
        ("data.txt", "2", False),
    ],
)
async def test_change_invalidates_only_dependent_approval(flow, api, monkeypatch, name, value, is_void):
    async with flow.open_session() as call:
        state = (await call(pauses=True)).outcome.paused.state
    if name in ENVIRONMENT:
        monkeypatch.setenv(name, flow.substitute(value))
    else:
        flow.project.write({name: flow.substitute(value)})
    async with flow.open_session() as call:
        result = await call(resume=ResumeRequest(state, Answer(True)))
    assert (result.is_error, len(api.requests)) == ((True, 0) if is_void else (False, 2))
    assert ("changed while the question was open" in result.serialized) == is_void


async def test_script_edit_during_elicitation_invalidates_approval(flow, api):
    async def edit_and_accept(question):
        flow.project.write({"wipe.sh": "false"})
        return Answer(True)

    async with flow.open_session() as call:
        assert "changed" in (await call(ask=edit_and_accept)).error and not api.requests

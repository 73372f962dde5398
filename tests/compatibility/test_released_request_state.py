"""During a rolling upgrade, one release pauses a run and the next release resumes it."""

import math

import pytest
from support.result import CallResult

from flowops.engine.call_types import CallOptions, ResumeRequest
from flowops.steps.runtime import Answer

FLOW = """\
triggers: [{name: Sure, parameters: {n: {type: number, default: 1.0e-7}}}]
steps:
  sum: {value: "Café {{ input.n }}", timeout: 1.5s}
  sure: {ask: "{{ steps.sum }}?"}
returns: ["{{ steps.sum }}"]
"""
SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
FINISHED = {"path": "sum", "kind": "value", "started_at": 1799087122.58, "shown": True, "status": "done"}
# As saved by 0.1.0, except `expires` and the output, which is changed to show that the step does not run again.
STATE = {
    "call": "e60c9bee55d8584bf8f0b58fb46decd9252dbe1432aa0d68e630bc34ac5378d5",
    "flows": "0a57bda26a559d4e95490467c9e7eaad502500fbeec6c11abc257e1ca12b454f",
    "id": "819f0888-e821-437a-8d66-a11419c20f0e",
    "now": "2027-01-04T18:25:22Z",
    "time_left": 299.9,
    "expires": math.inf,
    "question": {"step": "sure", "message": "Café 1e-07?", "schema": SCHEMA, "timeout": 600.0},
    "finished": [FINISHED | {"duration": 0.0001, "output": "from before", "error": None, "errors": []}],
    "writes": [],
}


@pytest.mark.anyio
async def test_run_paused_by_first_release_resumes(project):
    async with project.write({"flows/sure.yaml": FLOW}).open_engine() as manager:
        key, resume = manager.bundle.callable["sure"].key, ResumeRequest(STATE, Answer(True, {}))
        outcome = await manager.call(key, {}, CallOptions(pauses=True), resume)
    assert CallResult(outcome.result).texts == ["from before"]

"""Limits that are too small to work, waits that exceed `limits.run_timeout`, and large call graphs."""

import pytest
from support.single_flow import SingleFlow

from flowops.analysis.workspace import Workspace
from flowops.bundle.format import read_bundle
from flowops.lint.registry import RULES
from flowops.source.tree import DiskTree

GET = "http: {url: 'https://a.example'}"
POLL = f"{GET}, repeat: {{until: result.body.done, wait: 10s, max: 20}}"
ERROR, WARNING = [("run-timeout", "error")], [("run-timeout", "warning")]


@pytest.mark.parametrize(
    ("limit", "severity"),
    [
        ("request_bytes: 8", "error"),
        ("request_bytes: 200", "warning"),
        ("result_bytes: 16", "warning"),
        ("run_timeout: 0.1ms", "warning"),
        ("run_timeout: 5ms", "warning"),
    ],
)
def test_limit_that_is_too_small_is_reported(project, limit, severity):
    ((rule, actual_severity, message),) = (
        SingleFlow(project).write_step("value: 1", settings=f"limits: {{{limit}}}").lint()
    )
    assert (rule, actual_severity) == ("schema", severity)
    assert f"limits.{limit.partition(':')[0]}" in message


def test_stored_bundle_with_a_small_limit_still_loads(project):
    bundle = SingleFlow(project).write_step("value: 1", settings="limits: {request_bytes: 1KiB}").project.build_bundle()
    bundle.settings.limits.request_bytes = 8
    assert read_bundle(bundle.to_bytes(), "bundle.json").settings.limits.request_bytes == 8


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([f"{GET}, timeout: 25m"], ERROR),
        ([f"{GET}, timeout: 5m"], []),
        ([f"{GET}, repeat: {{until: result.body.done, wait: 15s, max: 100}}"], ERROR),
        ([f"{GET}, repeat: {{until: result.body.done, wait: 15s}}"], WARNING),
        ([f"{GET}, repeat: {{until: result.body.done, wait: 1h}}"], WARNING),
        ([f"{GET}, repeat: {{until: result.body.done}}, timeout: 10s"], []),
        ([f"{GET}, retry: {{attempts: 3, wait: 4m}}"], ERROR),
        ([f"{GET}, retry: {{attempts: 3}}, timeout: 4m"], WARNING),
        (["ask: Proceed?, timeout: 1h"], []),
        ([POLL, POLL], []),
        ([POLL, f"{POLL}, needs: [s0]"], WARNING),
        ([POLL, "ask: Proceed?", POLL], WARNING),
        (["flow: poll"], []),
        (["flow: poll", "flow: poll, needs: [s0]"], WARNING),
        (["flow: poll, retry: {attempts: 2}"], WARNING),
    ],
)
def test_waits_are_compared_with_the_run_timeout(project, steps, expected):
    callee = f"triggers: [{{name: Poll}}]\nsteps: {{poll: {{{POLL}}}}}\nreturns: ['{{{{ steps.poll }}}}']"
    project.write({"flows/poll.yaml": callee})
    text = "\n".join(f"s{index}: {{{step.replace('Proceed?', 'Proceed')}}}" for index, step in enumerate(steps))
    flow = SingleFlow(project).write(text, "{{ steps }}")
    assert [finding[:2] for finding in flow.lint()] == expected
    project.write({"flowops.yaml": "limits: {run_timeout: 100h}"})
    assert flow.lint() == []


def write_chain(project, length):
    for index in range(length):
        step = f"flow: f{index + 1}" if index + 1 < length else "command: {argv: [ls]}"
        text = f"triggers: [{{name: F{index}}}]\nsteps: {{next: {{{step}}}}}\nreturns: [done]"
        project.write({f"flows/f{index}.yaml": text})


def test_analysis_of_a_deep_chain_does_not_accumulate_resources(project):
    write_chain(project, 60)
    analysis = Workspace(RULES).analyze(DiskTree(project.root))
    assert [finding.file for finding in analysis.findings] == ["flows/f26.yaml"]
    assert {len(flow.effects["next"].resources) for flow in analysis.flows.values()} == {1}


def test_plan_lists_the_resources_of_all_callees(project):
    write_chain(project, 3)
    bundle = project.build_bundle()
    tool = bundle.tools["f0"]
    assert bundle.get_plan(tool.key).resources == [["command", "ls", ""], ["flow", "f1", "F1"], ["flow", "f2", "F2"]]
    assert tool.annotations == {"readOnlyHint": False, "openWorldHint": True}

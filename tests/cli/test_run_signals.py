"""Stopping `flowops run` does not split a flow between its writes."""

import signal
import subprocess

import pytest
from support.project import FLOWOPS
from support.serving import wait_until


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_plain_steps_finish_after_a_signal_and_a_loop_does_not_start(flow, project, signal_number):
    flow.write("""\
        first: {command: {argv: [sh, -c, 'touch began; until [ -e go ]; do sleep 0.05; done; sleep 0.3; touch done']}}
        second: {command: {argv: [touch, more]}}
        loop: {command: {argv: [touch, item]}, for_each: '[1]'}
        """)
    with subprocess.Popen([*FLOWOPS, "run", "go"], cwd=project.root, stderr=subprocess.PIPE, text=True) as run:
        wait_until((project.root / "began").exists, "the write to begin", 20)
        run.send_signal(signal_number)
        project.write({"go": ""})
        stderr = run.communicate(timeout=20)[1]
    assert run.returncode == 1 and "Writes: `first` (done), `second` (done).\n" in stderr
    assert [(project.root / name).exists() for name in ("done", "more", "item")] == [True, True, False]

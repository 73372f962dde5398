"""The official MCP conformance suite, against ordinary flows."""

import re
import subprocess
from pathlib import Path

import pytest
from support.project import FLOWOPS, REPOSITORY
from support.serving import VERSIONS, WITHOUT_FAST_PATH, build_patched_command, serve_http

FIXTURES = Path(__file__).parent / "conformance"


def run_conformance(*arguments, cwd):
    result = subprocess.run(["conformance", *arguments], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "program", [FLOWOPS, build_patched_command(WITHOUT_FAST_PATH)], ids=["with the fast path", "without it"]
)
@pytest.mark.parametrize("version", VERSIONS.values())
def test_only_baseline_scenarios_fail_and_docs_state_count(version, program, tmp_path):
    with serve_http(FIXTURES, program=program) as server:
        baseline = FIXTURES / f"baseline-{version}.yaml"
        options = ["--url", server.url, "--requirements", version, "--expected-failures", baseline]
        report = run_conformance("server", *options, cwd=tmp_path)
        assert "Traceback" not in server.log
    listed = run_conformance("list", "--requirements", version, cwd=tmp_path)
    scored = set(re.findall(r"- (\S+)", listed.partition("Server scenarios")[2].partition("Client scenarios")[0]))
    passed = scored.intersection(re.findall(r"✓ (\S+): [1-9]\d* passed, 0 failed", report))
    assert f"| {version} | {len(passed)} of {len(scored)} |" in (REPOSITORY / "docs/serving.md").read_text()

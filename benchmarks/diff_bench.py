"""`flowops diff` and `flowops graph` on 1,000 flows, against a cold lint of the same project."""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import FLOWOPS, BenchmarkResult, generate_project, make_flow_path, time_against_lint

FLOWS = 1000
GIT = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "commit.gpgsign=false"]


def _replace(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def _capture_output(command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure():
    with tempfile.TemporaryDirectory() as temporary:
        root = generate_project(Path(temporary), FLOWS)
        (root / "flowops.yaml").write_text("vars: {unit: kg}\n")
        for n in range(FLOWS):
            _replace(root / make_flow_path(n), "Amount:", "Amount in {{ vars.unit }}:")
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Base"]):
            _capture_output([*GIT, "-C", root, *arguments])
        assert _capture_output([*FLOWOPS, "-C", root, "graph"]).count(" --> ") == 2 * FLOWS
        yield BenchmarkResult("graph, 1,000 flows", *time_against_lint(root, ["graph"]), "cold lint")
        diff = ["diff", "--against", "HEAD", "--format", "json"]
        for label, files, old, rule, tools, goal in [
            ("one changed", [make_flow_path(500)], "Amount", "logic-changed", 2, 1.5),
            ("all changed", map(make_flow_path, range(FLOWS)), "Amount", "logic-changed", 2 * FLOWS, None),
            ("a var of all changed", ["flowops.yaml"], "kg", "var-changed", 2 * FLOWS, None),
        ]:
            for file in files:
                _replace(root / file, old, "Total")
            changes = json.loads(_capture_output([*FLOWOPS, "-C", root, *diff]))
            assert [change["rule"] for change in changes] == [rule] * tools
            yield BenchmarkResult(f"diff, 1,000 flows, {label}", *time_against_lint(root, diff), "cold lint", goal=goal)
            _capture_output([*GIT, "-C", root, "restore", "."])

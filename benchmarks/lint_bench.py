"""`flowops lint` against check-jsonschema, which checks only the editor schema; and how lint and compile grow."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import (
    FLOWOPS,
    MAX_GROWTH,
    PEERS,
    REPOSITORY,
    BenchmarkResult,
    generate_project,
    measure_command_megabytes,
    measure_interleaved,
    time_command,
)
from benchmarks.lint_projects import generate_long_flow_project, generate_mixed_project

MISSPELT = "triggers: [{name: Misspelt, descripton: Both must find this key.}]\nreturns: [Done]\n"


def make_lint_command(root: Path) -> list:
    return [*FLOWOPS, "-C", root, "lint", "--strict"]


def make_compile_command(root: Path) -> list:
    return [*FLOWOPS, "-C", root, "compile"]


def make_peer_command(root: Path) -> list:
    schema = REPOSITORY / "schemas/flow.schema.json"
    return [PEERS / "check-jsonschema", "--schemafile", schema, *sorted(root.glob("flows/**/*.yaml"))]


def check_outputs(root: Path, tools: int):
    """Assert that the whole project is compiled, and that both programs report an error in its last file."""
    subprocess.run(make_compile_command(root), check=True, capture_output=True)
    assert len(json.loads((root / "flowops.lock").read_bytes())["tools"]) == tools
    (invalid_file := root / "flows/zz.yaml").write_text(MISSPELT)
    for command in (make_lint_command(root), make_peer_command(root)):
        completed = subprocess.run(command, capture_output=True, text=True)
        assert completed.returncode == 1 and "descripton" in completed.stdout, completed
    invalid_file.unlink()


def compare_with_peer(label: str, root: Path, tools: int, goal: float, rounds: int):
    check_outputs(root, tools)
    return BenchmarkResult(
        label,
        *measure_interleaved(time_command, [make_lint_command(root), make_peer_command(root)], rounds),
        "check-jsonschema",
        goal=goal,
    )


def measure_growth(label: str, large: list, small: list):
    yield BenchmarkResult(label, *measure_interleaved(time_command, [large, small]), "a tenth of it", goal=MAX_GROWTH)
    yield BenchmarkResult(
        f"{label}, memory", *map(measure_command_megabytes, [large, small]), "a tenth of it", "MB", MAX_GROWTH
    )


def measure_renamed_directory(root: Path):
    """Time lint when every call into a renamed directory gets a finding with a suggestion."""
    renamed = shutil.copytree(root, root.with_name("renamed"))
    (renamed / "flows/review").rename(renamed / "flows/reviews")
    # The exit code is 1, which `time_command` would treat as a failure.
    report = renamed / "findings.json"
    command = ["sh", "-c", '"$@" > "$0" || true', report, *make_lint_command(renamed), "--format", "json"]
    broken, clean = measure_interleaved(time_command, [command, make_lint_command(root)])
    findings = json.loads(report.read_bytes())
    assert ["did you mean `reviews/" in finding["message"] for finding in findings] == [True] * 474
    return BenchmarkResult("lint, 1,000 mixed flows, 474 wrong calls", broken, clean, "with none")


def measure():
    with tempfile.TemporaryDirectory() as temporary:
        small, large, huge = (generate_project(Path(temporary, str(flows)), flows) for flows in (10, 1000, 10_000))
        mixed = generate_mixed_project(Path(temporary, "mixed"), 1000)
        short, long = (generate_long_flow_project(Path(temporary, f"{steps} steps"), steps) for steps in (100, 1000))
        yield compare_with_peer("lint, 10 flows", small, tools=20, goal=1, rounds=9)
        yield compare_with_peer("lint, 1,000 flows", large, tools=2000, goal=1 / 3, rounds=5)
        yield compare_with_peer("lint, 1,000 mixed flows", mixed, tools=1000, goal=1 / 3, rounds=5)
        yield measure_renamed_directory(mixed)
        yield from measure_growth("lint, 10,000 flows", make_lint_command(huge), make_lint_command(large))
        yield from measure_growth("compile, 10,000 flows", make_compile_command(huge), make_compile_command(large))
        yield from measure_growth("lint, a 1,000-step flow", make_lint_command(long), make_lint_command(short))
        yield from measure_growth("compile, a 1,000-step flow", make_compile_command(long), make_compile_command(short))
        yield BenchmarkResult(
            "compile, 1,000 flows",
            *measure_interleaved(time_command, [make_compile_command(large), make_lint_command(large)]),
            "lint",
        )

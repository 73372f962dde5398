"""Shared by the benchmarks: generated projects, timers and the result type."""

import operator
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

REPOSITORY = Path(__file__).parents[1]
PEERS = REPOSITORY / ".tools/peers/bin"
FLOWOPS = [str(Path(sys.executable).with_name("flowops"))]
MAX_GROWTH = 12  # for ten times the input


class BenchmarkResult(NamedTuple):
    """`measured` over `baseline`, both from one run. Smaller is better, and `goal` is the maximum ratio."""

    label: str
    measured: float
    baseline: float
    baseline_name: str
    unit: str = "s"
    goal: float | None = None


# All templates but one differ from flow to flow, so a cache saves next to nothing.
_FLOW = """\
name: Flow {n}
description: Generated flow number {n}.
triggers:
  - name: Describe item {n}
    description: Describe one item of catalogue {n}.
    parameters:
      name: {{type: string, description: The item's name}}
      count: {{type: integer, default: 3, minimum: 1, maximum: 50}}
  - name: Summarise item {n}
    description: Summarise one item of catalogue {n}.
    parameters:
      name: string
      style: {{type: string, enum: [short, long], default: short}}
steps:
  title:
    template: "Item {{{{ input.name }}}} of catalogue {n}"
  amount:
    only: [Describe item {n}]
    value: "{{{{ input.count * {n} }}}}"
  tone:
    only: [Summarise item {n}]
    template: "Style {n}: {{{{ input.style | upper }}}}"
  facts:
    value: {{title: "{{{{ steps.title }}}}", catalogue: {n}}}
  detail:
    template: |
      {{{{ steps.facts.title }}}} (number {n})
      {{% if steps.amount %}}
      Amount: {{{{ steps.amount }}}}
      {{% endif %}}
  summary:
    template: "{{{{ steps.detail }}}}{{{{ steps.tone | default('plain {n}') }}}}"
returns:
  - "Report {n}: {{{{ steps.summary }}}}"
"""


def make_flow_path(n: int) -> str:
    return f"flows/group_{n // 100}/flow_{n}.yaml"


def make_flow_text(n: int) -> str:
    """Render flow `n`, whose tools are describe_item_N (name, count) and summarise_item_N (name, style)."""
    return _FLOW.format(n=n)


def generate_project(root: Path, flows: int = 1000) -> Path:
    """Write `flows` flows of 2 triggers and 6 steps, with a current lock."""
    for n in range(flows):
        path = root / make_flow_path(n)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(make_flow_text(n))
    subprocess.run([*FLOWOPS, "-C", root, "compile"], check=True, capture_output=True)
    return root


def time_command(command: list, expected: str = "") -> float:
    """Return the wall time of a new process, which must succeed and print `expected`."""
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - started
    assert expected.encode() in printed, (command, printed[:500])
    return seconds


def measure_command_megabytes(command: list) -> float:
    """Return the peak RSS. GNU time starts the process, since a child's peak begins at its parent's size."""
    completed = subprocess.run(["time", "--format", "%M", *command], check=True, capture_output=True)
    return int(completed.stderr.splitlines()[-1]) / 1024


def measure_interleaved(measure: Callable, subjects: Sequence, rounds: int = 3) -> list[float]:
    """Return each subject's median. Subjects alternate, so that a change in machine speed affects all equally."""
    samples = [[measure(subject) for subject in subjects] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def time_interleaved(*timings: Callable[[], float], rounds: int = 3) -> list[float]:
    return measure_interleaved(operator.call, timings, rounds)


def time_cold_lint(root: Path) -> float:
    return time_command([*FLOWOPS, "-C", root, "lint"], "No findings")


def time_against_lint(root: Path, arguments: list, expected: str = "", rounds: int = 3) -> list[float]:
    """Time a flowops command in the project, and a cold lint of it."""
    timed = partial(time_command, [*FLOWOPS, "-C", root, *arguments], expected)
    return time_interleaved(timed, partial(time_cold_lint, root), rounds=rounds)


def measure_resident_megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def measure_cpu_seconds(pid: int) -> float:
    """Return the user and system time of a process so far, without its children."""
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system

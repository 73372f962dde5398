"""`flowops test` on 1,000 tests, one for each of 1,000 flows, against a cold lint of the same project."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BenchmarkResult, generate_project, make_flow_path, time_against_lint

TESTS = 1000
_TEST = """\
tests:
  - name: describes an item
    tool: describe_item_{n}
    arguments: {{name: Lamp, count: 2}}
    expect:
      text: "Report {n}: Item Lamp of catalogue {n} (number {n})\\n{amount}plain {n}"
"""


def measure():
    with TemporaryDirectory() as directory:
        root = generate_project(Path(directory), TESTS)
        for n in range(TESTS):
            amount = f"Amount: {2 * n}\\n" if n else ""
            (root / make_flow_path(n)).with_suffix(".test.yaml").write_text(_TEST.format(n=n, amount=amount))
        seconds = time_against_lint(root, ["test"], f"{TESTS:,} passed")
        yield BenchmarkResult(f"{TESTS:,} flow tests", *seconds, "a cold lint", goal=3)

"""The latency of `flowops ui` in Chromium, on a large and a small project. It needs Chromium on PATH."""

import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.harness import FLOWOPS, MAX_GROWTH, BenchmarkResult, generate_project, make_flow_path, make_flow_text
from tests.support.large_flow import build_large_flow, build_long_edge_flow

# Each gives the median milliseconds from an event to the end of the frame that shows it.
_TIMED = """async () => {
  const times = [];
  const frameEnd = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  for (let round = 0; round < ROUNDS; round++) {
    const before = document.body.innerHTML;
    await frameEnd();
    const started = performance.now();
    ACT;
    await frameEnd();
    times.push(performance.now() - started);
    if (document.body.innerHTML === before) throw new Error(`round ${round} changed nothing`);
  }
  return times.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)];
}"""
_SEARCH = """const box = document.querySelector("input"); box.value = round % 2 ? "item" : "flow 1";
    box.dispatchEvent(new Event("input"))"""
_PAN = """document.querySelector(".frame").dispatchEvent(new WheelEvent("wheel", {deltaY: round % 2 ? 40 : -40}))"""
_SELECT = """document.querySelectorAll(".node")[round % 2].click()"""
_SORT = """document.querySelector(".sort").click()"""
_FILTER = _SEARCH.replace('"item" : "flow 1"', '"person" : "person 1"')
_TABLE = """\
triggers: [{name: Table, description: Shows rows.}]
steps:
  hundreds:
    for_each: range(HUNDREDS)
    template: >-
      {% for n in range(item * 100, item * 100 + 100) %}{{ '' if loop.first else ',' }}
      {"name": "Person {{ n * 7919 % 50000 }}", "amount": {{ n * 31 % 997 }} }{% endfor %}
views:
  - layout: table
    rows: "{{ ('[' ~ steps.hundreds | join(',') ~ ']') | from_json }}"
    columns: [name, {key: amount, type: number}]
"""


@contextmanager
def _launch(flows, steps, rows):
    """Yield the project's root, the page's link, and the milliseconds until the link was printed."""
    with tempfile.TemporaryDirectory() as directory:
        (root := Path(directory)).joinpath("flows").mkdir()
        (root / "flows/canvas.yaml").write_text(build_large_flow(steps))
        (root / "flows/tangled.yaml").write_text(build_long_edge_flow(steps))
        (root / "flows/table.yaml").write_text(_TABLE.replace("HUNDREDS", str(rows // 100)))
        command = [*FLOWOPS, "-C", generate_project(root, flows - 3), "ui", "--no-open"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                yield root, process.stdout.readline().strip(), (time.perf_counter() - started) * 1000
            finally:
                process.terminate()


def _time_frame(page, act, rounds=21):
    return page.evaluate(_TIMED.replace("ACT", act).replace("ROUNDS", str(rounds)))


def _time_until(page, act, condition):
    started = time.perf_counter()
    act()
    page.wait_for_function(f"() => {condition}")
    return (time.perf_counter() - started) * 1000


def _measure_table(page, rows):
    page.evaluate("location.hash = '#/flows/table'")
    page.get_by_role("heading", name="table", exact=True).wait_for()
    page.get_by_role("button", name="Try it").click()
    shown = []
    for _ in range(3):
        started = time.perf_counter()
        page.get_by_role("button", name="Run", exact=True).dispatch_event("click")
        view = page.wait_for_selector("iframe").content_frame()
        view.wait_for_function("() => document.querySelector('td')")
        shown.append((time.perf_counter() - started) * 1000)
    assert f"of {rows:,} rows" in view.text_content(".position")
    return {
        "table": statistics.median(shown),
        "sort": _time_frame(view, _SORT, 1),
        "filter": _time_frame(view, _FILTER),
    }


def _measure_ui(browser, flows, steps, rows):
    with _launch(flows, steps, rows) as (root, link, start), browser.new_page(bypass_csp=True) as page:
        page.goto(link)
        page.wait_for_selector(".card")
        timings = {
            "list": statistics.median(
                _time_until(page, page.reload, "document.querySelector('.card')") for _ in range(5)
            )
        }
        timings["start"] = start
        timings["search"] = _time_frame(page, _SEARCH)
        page.get_by_role("searchbox").fill("")
        edited = make_flow_text(0).replace("Flow 0", "Edited")
        timings["change"] = _time_until(
            page, lambda: (root / make_flow_path(0)).write_text(edited), "document.body.textContent.includes('Edited')"
        )
        return timings | _measure_canvas(page, root, steps) | _measure_table(page, rows)


def _measure_canvas(page, root, steps):
    def time_opening(flow, trigger):
        shown = f"document.querySelector('.node')?.textContent.includes('{trigger}')"
        waited = _time_until(page, lambda: page.evaluate(f"location.hash = '#/flows/{flow}'"), shown)
        assert page.locator(".node.steps").count() == steps
        return waited

    timings = {"tangled": time_opening("tangled", "Tangled"), "open": time_opening("canvas", "Large")}
    timings |= {"pan": _time_frame(page, _PAN), "select": _time_frame(page, _SELECT)}
    page.locator(".node.triggers").dispatch_event("click")
    page.locator(".drawer button", has_text="Edit").click()
    page.locator(".drawer input").first.fill("Renamed")
    submit = "document.querySelector('.drawer form').requestSubmit()"
    timings["save"] = _time_until(page, lambda: page.evaluate(submit), "document.getElementById('toast').textContent")
    assert "name: Renamed" in (root / "flows/canvas.yaml").read_text()
    return timings


def measure():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        small, large = _measure_ui(browser, 100, 100, 5000), _measure_ui(browser, 1000, 1000, 50_000)
    for key, label in [
        ("start", "ui: start, 1,000 flows"),
        ("list", "ui: load the list of 1,000 flows"),
        ("search", "ui: a key in the search of 1,000 flows"),
        ("change", "ui: show a changed file among 1,000"),
        ("open", "ui: open a 1,000-step canvas"),
        ("tangled", "ui: open one with a wide fan and long arrows"),
        ("pan", "ui: a frame of panning 1,000 steps"),
        ("select", "ui: select a node among 1,000 steps"),
        ("save", "ui: rename a trigger of 1,000 steps"),
        ("table", "view: run and show a table of 50,000 rows"),
        ("sort", "view: first sort of 50,000 rows, by text"),
        ("filter", "view: a key in the filter of 50,000 rows"),
    ]:
        yield BenchmarkResult(label, large[key], small[key], "a tenth", "ms", goal=MAX_GROWTH)

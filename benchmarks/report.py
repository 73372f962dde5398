"""Results as Markdown tables and as a chart."""

import re

from matplotlib import pyplot

from benchmarks.harness import REPOSITORY, BenchmarkResult

HEADING = "| Work | flowops | Against | Ratio | Goal |\n|---|---|---|---|---|"
PAGE = REPOSITORY / "docs/performance.md"
CHART = REPOSITORY / "docs/images/performance.svg"
PEER_COLORS = {"MCP Toolbox": "#d55e00", "FastMCP": "#0072b2", "check-jsonschema": "#009e73"}


def _format_amount(amount: float, digits: int) -> str:
    return f"{float(f'{amount:.{digits}g}'):,g}"


def format_row(result: BenchmarkResult) -> str:
    ratio = result.measured / result.baseline
    goal = (
        "" if result.goal is None else f"≤ {_format_amount(result.goal, 2)}{'' if ratio <= result.goal else ', missed'}"
    )
    ours, theirs = (f"{_format_amount(amount, 3)} {result.unit}" for amount in (result.measured, result.baseline))
    shown = f"{ratio:.2f}" if ratio >= 0.01 else "< 0.01"
    return f"| {result.label} | {ours} | {result.baseline_name}: {theirs} | {shown} | {goal} |"


def record(results: dict[str, list[BenchmarkResult]]) -> None:
    """Replace the table below the comment that names each benchmark, and redraw the chart."""
    page = PAGE.read_text()
    for name, own in results.items():
        table = "\n".join([HEADING, *map(format_row, own)])
        page, count = re.subn(rf"(<!-- {name} -->\n\n)(\|.*\n)+", rf"\1{table}\n", page)
        if count != 1:
            raise RuntimeError(f"{PAGE.name} needs one table below `<!-- {name} -->`")
    PAGE.write_text(page)
    _draw([result for own in results.values() for result in own if result.baseline_name in PEER_COLORS])


def _draw(results: list[BenchmarkResult]) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "flowops", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(8, 1 + len(results) * 0.24), layout="constrained")
    for peer, color in PEER_COLORS.items():
        gains = {
            at: result.baseline / result.measured for at, result in enumerate(results) if result.baseline_name == peer
        }
        bars = axes.barh(list(gains), [gain - 1 for gain in gains.values()], left=1, color=color, label=peer)
        axes.bar_label(bars, [_format_amount(gain, 2) for gain in gains.values()], padding=3)
    axes.set_yticks(range(len(results)), [result.label for result in results])
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("The peer's cost over flowops's. Left of 1, the peer wins.")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(CHART, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))

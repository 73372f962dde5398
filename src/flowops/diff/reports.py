"""Text, JSON and Markdown (pull-request comment) formats of a diff."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from flowops.diff.changes import Change
from flowops.diff.compare import ProjectDiff
from flowops.diff.describe import quote
from flowops.diff.graph import RESULT_NODE, GraphNode, Mark, is_drawable, render_flow_graph

# GitHub rejects a comment of more than 65,536 characters.
MAX_TABLE_CHARACTERS = 40_000
MAX_GRAPH_CHARACTERS = 20_000
MAX_TOOLS_PER_ROW = 50
_CODE = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~|$!]")
_LINK_START = re.compile(r"(?:[@#:]|www|GH(?=-))(?=\S)", re.IGNORECASE)


def _escape_line(text: str) -> str:
    """Escape non-printable characters and CI runner commands."""
    escaped = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return escaped.replace("##[", "## [")


def _format_totals(changes: list[Change]) -> str:
    counts = Counter(change.level for change in changes)
    return f"{counts['breaking']} breaking, {counts['review']} to review, {counts['safe']} safe"


def format_json(diff: ProjectDiff) -> str:
    entries = [{"level": c.level, "rule": c.rule, "tool": c.tool, "message": c.message} for c in diff.changes]
    return json.dumps(entries, indent=2).replace("##[", "##\\u005b") + "\n"


def format_text(diff: ProjectDiff) -> str:
    lines = [f"{c.level}[{c.rule}]{f' {c.tool}' if c.tool else ''}: {_escape_line(c.message)}" for c in diff.changes]
    return "\n".join([*lines, "", _format_totals(diff.changes)] if lines else ["No changes."]) + "\n"


def _escape_cell(message: str) -> str:
    """Escape a message for a table cell: keep code spans, and disable other markup, links and mentions."""
    parts = _CODE.split(_escape_line(message))
    for index, part in enumerate(parts):
        if index % 2:
            parts[index] = "`" + part.replace("|", "\\|") + "`"
        else:
            parts[index] = _LINK_START.sub(r"\g<0>&#8203;", _MARKUP.sub(r"\\\g<0>", part))
    return "".join(part or "&#8203;" * (0 < index < len(parts) - 1) for index, part in enumerate(parts))


def _render_rows(changes: list[Change]) -> Iterator[str]:
    """Yield one table row for each distinct change, listing the tools that it affects."""
    tools: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for change in changes:
        tools[change.level, change.rule, change.message].append(quote(change.tool) if change.tool else "all")
    for (level, rule, message), names in tools.items():
        more = f" and {len(names) - MAX_TOOLS_PER_ROW} more" if len(names) > MAX_TOOLS_PER_ROW else ""
        label = f"**{level}**" if level == "breaking" else level
        yield f"| {label} | {', '.join(names[:MAX_TOOLS_PER_ROW])}{more} | `{rule}` | {_escape_cell(message)} |"


def _collect_marks(diff: ProjectDiff) -> dict[str, dict[GraphNode, Mark]]:
    """Map each flow id to its added, changed and removed graph nodes."""
    marks: dict[str, dict[GraphNode, Mark]] = defaultdict(dict)
    for tool in diff.added.values():
        marks[tool.flow]["trigger", tool.trigger] = "added"
        known = diff.old.flows[tool.flow].flow.steps if tool.flow in diff.old.flows else {}
        marks[tool.flow] |= {("step", step): "added" for step in diff.new.flows[tool.flow].flow.steps.keys() - known}
    for new, old in diff.behavior.edited_triggers.items():
        edits = diff.behavior.get_edits(old, new)
        if edits is not None:
            marked, steps = marks[new.flow], diff.new.flows[new.flow].flow.steps
            marked |= {("step", step): "added" for step in edits.added}
            marked |= {("step", step): "changed" if step in steps else "removed" for step in edits.removed}
            marked |= {("step", step): "changed" for step in edits.changed}
            marked |= {RESULT_NODE: "changed"} if edits.result or edits.views else {}
    for change in diff.changes:
        if (served := diff.new.tools.get(change.tool or "")) and not marks[served.flow]:
            marks[served.flow]["trigger", served.trigger] = "changed"
    return marks


def _render_graphs(diff: ProjectDiff) -> Iterator[str]:
    # Flows with marked steps come first, since later graphs may be omitted.
    for flow, marks in sorted(_collect_marks(diff).items(), key=lambda entry: all(n[0] == "trigger" for n in entry[1])):
        graph = render_flow_graph(flow, diff.new.flows[flow], diff.new.names, marks)
        fits = is_drawable(graph) and len(graph) < MAX_GRAPH_CHARACTERS / 2
        body = f"```mermaid\n{graph}```" if fits else "Too large to draw here."
        yield f"\n### {_escape_cell(quote(flow))}\n\n{body}"


def _limit_length(remaining_length: int, parts: Iterator[str], noun: str, command: str) -> Iterator[str]:
    """Yield `parts` while they fit in `remaining_length`, then a notice if any is omitted."""
    for part in parts:
        remaining_length -= len(part) + 1
        if remaining_length < 0:
            yield f"\nMore {noun} do not fit here: run `flowops {command}`."
            return
        yield part


def format_markdown(diff: ProjectDiff) -> str:
    if not diff.changes:
        return "## Tool changes\n\nNo changes.\n"
    lines = [f"## Tool changes: {_format_totals(diff.changes)}\n\n| Level | Tool | Rule | Change |\n|---|---|---|---|"]
    lines += _limit_length(MAX_TABLE_CHARACTERS, _render_rows(diff.changes), "changes", "diff")
    lines += _limit_length(MAX_GRAPH_CHARACTERS, _render_graphs(diff), "graphs", "graph FLOW")
    return "\n".join(lines) + "\n"


FORMATS = {"text": format_text, "json": format_json, "markdown": format_markdown}

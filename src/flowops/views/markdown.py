"""Render evaluated views as Markdown, for the model and for hosts without MCP Apps. Data is escaped."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from flowops._utils.json import Json, JsonObject, format_time
from flowops.expr.values import to_text

EMPTY_TEXT = "Nothing to show."

# A model reads this too, so only possible markup is escaped: not the `_` in a_b, or the `&` in Q&A.
_MARKUP = re.compile(r"[\\`*\[\]<|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_MAY_NEED_ESCAPE = re.compile(r"[\\`*\[\]<|~&_\n\r\v\f\x85\u2028\u2029]")  # a much faster pre-check
_BLOCK_START = re.compile(r"^(?:[#>+-]|[0-9]{1,9}[.)](?=\s|$))")
_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_SAFE_URL = re.compile(r"(?:https?://|mailto:)[^\x00-\x1f\x7f]+", re.IGNORECASE)
_URL_DELIMITER = re.compile(r"[ <>()\\|`]")
_ENTITY_START = re.compile(r"&(?=#?[0-9A-Za-z]+;)")  # entities are decoded even in a link target


def to_markdown(views: Sequence[JsonObject]) -> str:
    return "\n\n".join(block for view in views for block in _iter_blocks(view)) or EMPTY_TEXT


def escape(value: Json) -> str:
    """Format `value` as one escaped line. None becomes an empty string."""
    if value is None:
        return ""
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join(map(escape, value))
    text = to_text(value).strip()
    if not _MAY_NEED_ESCAPE.search(text):
        return text
    return _LINE_BREAK.sub("<br>", _MARKUP.sub(lambda markup: "\\" + markup[0], text))


def _format_paragraph(value: Json) -> str:
    return _BLOCK_START.sub(lambda start: f"{start[0][:-1]}\\{start[0][-1]}", escape(value), count=1)


def _format_heading(prefix: str, text: str) -> str:
    """Format a heading, escaping a trailing `#`, which Markdown would drop."""
    return f"{prefix} {text[:-1]}\\#" if text.endswith("#") else f"{prefix} {text}"


def _format_link(label: Json, url: Json) -> str:
    if not isinstance(url, str) or not _SAFE_URL.fullmatch(url):
        return escape(label)
    target = _URL_DELIMITER.sub(lambda character: f"%{ord(character[0]):02X}", url)
    return f"[{escape(label)}]({_ENTITY_START.sub('&amp;', target)})"


def _iter_blocks(view: JsonObject) -> Iterator[str]:
    if title := escape(view.get("title")):
        yield _format_heading("##", title)
    yield _RENDERERS[view["layout"]](view) or EMPTY_TEXT
    action_lines = [
        f"- {_format_paragraph(action['label'])}: call `{action['tool']}`"
        + (f" with {escape(action['args'])}" if action["args"] else "")
        for action in view.get("actions", ())
        if "tool" in action
    ]
    item_actions = (action for actions in view.get("itemActions", ()) for action in actions)
    by_tool = {action["tool"]: action for action in item_actions if "tool" in action}
    action_lines += [
        f"- For one item: call `{tool}`" + (f" with its {escape(list(action['args']))}" if action["args"] else "")
        for tool, action in by_tool.items()
    ]
    if action_lines:
        yield "Actions:\n" + "\n".join(action_lines)


def _render_table(view: JsonObject) -> str:
    columns = view["columns"]
    if not view["rows"] or not columns:
        return ""
    header = [escape(column["header"]) for column in columns]
    separator = ["---:" if column["type"] == "number" else "---" for column in columns]
    formatters = [(_CELLS.get(column["type"], escape), column["key"]) for column in columns]
    by_column = [map(formatter, [row.get(key) for row in view["rows"]]) for formatter, key in formatters]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, separator, *zip(*by_column, strict=True)))


def _format_date(value: Json) -> Json:
    """Convert a Unix timestamp to ISO 8601; return any other value unchanged."""
    if type(value) in (int, float):
        with suppress(ValueError, OverflowError, OSError):
            return format_time(datetime.fromtimestamp(value, UTC))
    return value


def _format_link_cell(value: Json) -> str:
    if isinstance(value, dict) and "url" in value:
        return _format_link(value.get("label") or value["url"], value["url"])
    return _format_link(value, value)


def _render_posts(view: JsonObject) -> str:
    return "\n\n".join(block for post in view["posts"] for block in _iter_post_blocks(post) if block)


def _iter_post_blocks(post: JsonObject) -> Iterator[str]:
    yield _format_heading("###", _format_link(post.get("title") or "Untitled", post.get("url")))
    yield " · ".join(filter(None, map(_format_paragraph, (post.get("author"), _format_date(post.get("date"))))))
    yield _format_paragraph(post.get("excerpt"))
    if tags := escape(post.get("tags")):
        yield f"Tags: {tags}"
    # A link, since a client would fetch an embedded image from a host that the author never allowed.
    if _SAFE_URL.fullmatch(str(post.get("image"))):
        yield _format_link("Image", post["image"])


def _render_stats(view: JsonObject) -> str:
    lines = []
    for stat in view["stats"]:
        change = stat.get("change")
        signed = f"+{change}" if type(change) in (int, float) and change > 0 else escape(change)
        figure = f"{escape(stat.get('value'))} ({signed})" if signed else escape(stat.get("value"))
        lines.append(f"- {_format_paragraph(stat.get('label'))}: {figure}")
    return "\n".join(lines)


def _render_data(view: JsonObject) -> str:
    if view["data"] is None:
        return "This view is a page, for clients that show MCP Apps."
    # No line of indented JSON can start with a backtick, so nothing in it can close the fence.
    return f"```json\n{json.dumps(view['data'], indent=2, ensure_ascii=False)}\n```"


_CELLS: dict[str, Callable[[Json], str]] = {"link": _format_link_cell, "date": lambda raw: escape(_format_date(raw))}
_RENDERERS = {"table": _render_table, "post-list": _render_posts, "stat-card": _render_stats, "html": _render_data}

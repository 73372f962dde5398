"""The Markdown of views, read back by a real parser."""

from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flowops.views.markdown import to_markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|~&#!+-=.:; \n1aé", "&amp;", "<b>", "](", "---", "```", "12. ", "javascript:"]
special_texts = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "".join(pieces).strip()).filter(bool)


def parse_view(view):
    """Return `(tag, text)` for each inline block; markup other than a line break appears as `<type>`."""
    tokens = PARSER.parse(to_markdown([view]))

    def render_inline(child):
        return child.content if child.type == "text" else "\n" if child.content == "<br>" else f"<{child.type}>"

    return [
        (opening.tag, "".join(map(render_inline, token.children)))
        for opening, token in pairwise(tokens)
        if token.type == "inline"
    ]


def build_table(rows, type="text", header="a"):
    return {"layout": "table", "columns": [{"key": "a", "header": header, "type": type}], "rows": rows}


@given(special_texts)
@example("a | b")
@example("a\\|b")
@example("<img src=x onerror=alert(1)>")
@example("[x](javascript:alert(1))")
@example("a #")
@example("a\\#")
@example("1. one")
def test_any_text_round_trips_in_every_position(text):
    assert parse_view(build_table([{"a": text}], header=text) | {"title": text}) == [
        ("h2", text),
        ("th", text),
        ("td", text),
    ]
    post = {"title": text, "author": text, "excerpt": text, "tags": [text]}
    assert parse_view({"layout": "post-list", "posts": [post]}) == [
        ("h3", text),
        ("p", text),
        ("p", text),
        ("p", f"Tags: {text}"),
    ]
    stat = {"label": text, "value": text, "change": text}
    assert parse_view({"layout": "stat-card", "stats": [stat]}) == [("p", f"{text}: {text} ({text})")]


def test_plain_words_are_not_escaped():
    assert "| snake_case, Q&A (v1.2) - 50% > 3 |" in to_markdown(
        [build_table([{"a": "snake_case, Q&A (v1.2) - 50% > 3"}])]
    )


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " javascript:x", "data:text/html,x", "//a.example", "http://a\nb"]
)
def test_only_web_and_mail_urls_become_links(url):
    post = {"title": "Post", "url": url, "image": url}
    markdown = to_markdown([build_table([{"a": url}], "link"), {"layout": "post-list", "posts": [post]}])
    assert "](" not in markdown


def test_link_keeps_its_whole_target():
    markdown = to_markdown([build_table([{"a": {"label": "A]", "url": "https://a.example/x (1)|?a&copy;=1"}}], "link")])
    assert '<a href="https://a.example/x%20%281%29%7C?a&amp;copy;=1">A]</a>' in PARSER.render(markdown)


def test_page_data_cannot_escape_code_block():
    (token,) = PARSER.parse(to_markdown([{"layout": "html", "data": {"a": "\n```\n# out"}}]))
    assert token.type == "fence"


def test_unix_timestamp_is_rendered_as_date():
    columns = [{"key": "at", "header": "At", "type": "date"}]
    table = {"layout": "table", "columns": columns, "rows": [{"at": 86400}, {"at": 10**15}]}
    text = to_markdown([table, {"layout": "post-list", "posts": [{"title": "A", "date": 0}]}])
    assert "| 1970-01-02T00:00:00Z |\n| 1000000000000000 |" in text
    assert text.endswith("1970-01-01T00:00:00Z")

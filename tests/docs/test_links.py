"""Links resolve to files and headings, and the README links to every page."""

import re

import pytest
from markdown_it import MarkdownIt
from support.project import REPOSITORY
from walkthrough import list_pages


def parse_inline_tokens(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [(tokens[index - 1].type, token.children) for index, token in enumerate(tokens) if token.type == "inline"]


def list_anchors(page):
    """Return the heading anchors of `page`, as GitHub generates them."""
    headings = [
        "".join(s.content for s in spans) for inside, spans in parse_inline_tokens(page) if inside == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    targets = [span.attrGet("href") or span.attrGet("src") for _, spans in parse_inline_tokens(page) for span in spans]
    return [target for target in targets if target and not target.startswith("https://")]


def find_broken_links(page):
    def is_resolvable(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in list_anchors(target))

    return [link for link in list_links(page) if not is_resolvable(link)]


@pytest.mark.parametrize("page", [*list_pages(), REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    assert find_broken_links(page) == []


def test_broken_link_is_detected(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# It's `here`\n\n[a](#its-here) [b](a.md#gone) ![c](c.png)\n\n| x |\n|---|\n| [d](d.md) |\n")
    assert find_broken_links(page) == ["a.md#gone", "c.png", "d.md"]


def test_readme_links_to_every_page():
    readme, *others = list_pages()
    assert {f"docs/{page.name}" for page in others} <= set(list_links(readme))

"""Candidate splices for each kind of edit, best first. `YamlEditSession` verifies each result."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowops._utils.json import Json
from flowops.source.yaml import writer
from flowops.source.yaml.syntax_tree import SyntaxEntry, SyntaxNode, SyntaxTree

_WORDS = re.compile(r"\s*\S+|\s+")
_MAX_LINE_GROWTH = 30  # characters that a line of a folded scalar may gain before the scalar is rewrapped


class Splice(NamedTuple):
    """A replacement of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    pieces, offset = [], 0
    for start, end, new in sorted(splices):
        pieces += [text[offset:start], new]
        offset = end
    return "".join(pieces) + text[offset:]


def _make_splice(tree: SyntaxTree, start: int, end: int, text: str) -> Splice:
    return Splice(start, end, text.replace("\n", tree.newline))


def _format_like(old: SyntaxNode, value: Json, in_flow: bool) -> str:
    if isinstance(value, str) and old.style == '"':
        return writer.quote_double(value)
    quoted = isinstance(value, str) and old.style == "'" and writer.quote_single(value)
    return quoted or writer.format_inline(value, in_flow=in_flow)


def _replace_words(tree: SyntaxTree, old: SyntaxNode, text: str) -> Iterator[Splice]:
    """Propose a change within one line of a folded scalar, leaving its other lines unchanged."""
    old_words, new_words = _WORDS.findall(old.text), _WORDS.findall(text)
    differing = (n for n, (one, other) in enumerate(zip(old_words, new_words, strict=False)) if one != other)
    first = next(differing, min(len(old_words), len(new_words)))
    while len(old_words) > first and len(new_words) > first and old_words[-1] == new_words[-1]:
        old_words.pop(), new_words.pop()
    # Anchor a pure insertion or deletion on the previous word.
    first -= first > 0 and first in (len(old_words), len(new_words))
    removed, added = "".join(old_words[first:]).lstrip(), "".join(new_words[first:]).lstrip()
    if not removed or "\n" in added or len(added) - len(removed) > _MAX_LINE_GROWTH:
        return
    offsets = [match.start() for match in re.compile(re.escape(removed)).finditer(tree.text, old.start, old.end)]
    for start in offsets["".join(old_words[:first]).count(removed) :][:1]:
        yield _make_splice(tree, start, start + len(removed), added)


def replace_value(tree: SyntaxTree, parent: SyntaxNode, entry: SyntaxEntry, value: Json) -> Iterator[Splice]:
    old, indent = entry.value, tree.get_indent(entry)
    if old.kind == "scalar" and isinstance(value, str) and tree.find_line_end(old.start) < old.end:
        yield from _replace_words(tree, old, value)
    anchor = f"&{old.anchor} " if old.anchor else ""
    one_line = anchor + _format_like(old, value, parent.is_flow)
    is_block = old.style in ("|", ">") or (bool(old.entries) and not old.is_flow)
    is_multiline = "\n" in value if isinstance(value, str) else isinstance(value, dict | list)
    if parent.is_flow or (old.is_flow and old.entries) or not (is_block or is_multiline or old.start == old.end):
        kept = "".join(f" {comment}\n{indent}  " for comment in tree.find_comments(old.start, old.end))
        yield _make_splice(tree, old.start, old.end, " " * (old.start == old.end) + kept + one_line)
        return
    start, end = tree.find_indicator_end(entry), tree.find_end(entry)
    inline_comments = tree.find_comments(start, tree.find_line_end(start))
    trailing = [indent + comment for comment in tree.find_comments(start, end)[len(inline_comments) :]]
    for first, *rest in [*_iter_block_forms(entry, value, indent), [f" {one_line}"]]:
        if anchor and not first.startswith(f" {anchor}"):
            first = f" {anchor}{first.lstrip()}".rstrip()
        yield _make_splice(tree, start, end, "\n".join(["  ".join([first, *inline_comments]), *rest, *trailing]))


def _iter_block_forms(entry: SyntaxEntry, value: Json, indent: str) -> Iterator[list[str]]:
    style, child_indent = entry.value.style, indent + "  "
    literal = writer.format_literal(value, child_indent) if isinstance(value, str) and style in ("|", ">") else None
    if literal and style == ">" and len(literal) == 2:
        wrapped = textwrap.wrap(value, 100 - len(child_indent), break_long_words=False, break_on_hyphens=False)
        yield [f" >{literal[0][1:]}", *(child_indent + line for line in wrapped)]
    if literal:
        yield [f" {literal[0]}", *literal[1:]]
    elif isinstance(value, list) and value and entry.key and entry.value.is_flow:
        yield ["", *writer.format_block(value, child_indent)]
    elif not (entry.value.anchor and entry.key is None):
        yield writer.format_entry("", value, indent, is_item=entry.key is None)


def insert_entry(tree: SyntaxTree, parent: SyntaxNode, index: int, key: str | None, value: Json) -> Iterator[Splice]:
    one_line = writer.format_inline(value) if key is None else writer.format_inline_entry(key, value)
    if parent.is_flow:
        yield _insert_in_flow(tree, parent, index, one_line)
        return
    entries = parent.entries
    neighbor = entries[min(index, len(entries) - 1)]
    indent = tree.get_indent(neighbor)
    last_start = tree.find_start(entries[-1])
    is_spaced = len(entries) > 1 and tree.text[tree.find_end(entries[-2]) : last_start].isspace()
    gap = "\n\n" if is_spaced and tree.text.count("\n", entries[-2].value.end, last_start) > 1 else "\n"
    block = "\n".join(_format_new_entry(key, value, indent, neighbor))[len(indent) :]
    for text in (block, f"- {one_line}" if key is None else one_line):
        if index == len(entries):
            end = tree.find_end(neighbor)
            yield _make_splice(tree, end, end, gap + indent + text)
        else:
            # The comments above a file's first key describe the whole file.
            start = neighbor.start if parent is tree.root and index == 0 else tree.find_start(neighbor)
            yield _make_splice(tree, start, start, text + gap + indent)


def _format_new_entry(key: str | None, value: Json, indent: str, neighbor: SyntaxEntry) -> list[str]:
    """Format an entry: an object item in its neighbor's style, and a top-level array in block style."""
    if key is None and isinstance(value, dict) and value and neighbor.value.kind == "map":
        if neighbor.value.is_flow:
            return [f"{indent}- {writer.format_inline(value)}"]
        first, *rest = writer.format_block(value, indent + "  ")
        return [f"{indent}- {first.lstrip(' ')}", *rest]
    if key is not None and not indent and isinstance(value, list) and value:
        return [f"{writer.format_inline(key, in_flow=False)}:", *writer.format_block(value, "  ")]
    return writer.format_block([value] if key is None else {key: value}, indent)


def _insert_in_flow(tree: SyntaxTree, parent: SyntaxNode, index: int, text: str) -> Splice:
    if not parent.entries:
        return _make_splice(tree, parent.end - 1, parent.end - 1, text)
    neighbor = parent.entries[min(index, len(parent.entries) - 1)]
    gap = f"\n{tree.get_indent(neighbor)}" if tree.is_first_on_line(neighbor) else " "
    if index < len(parent.entries):
        return _make_splice(tree, neighbor.start, neighbor.start, f"{text},{gap}")
    end, line_end = neighbor.value.end, tree.find_line_end(neighbor.value.end)
    if line_end >= parent.end or gap == " ":
        return _make_splice(tree, end, end, f",{gap}{text}")
    rest = tree.text[end:line_end]
    has_comma = "," in tree.skeleton[end:line_end]
    return _make_splice(tree, end, line_end, f"{rest}{gap}{text}," if has_comma else f",{rest}{gap}{text}")


def delete_entry(tree: SyntaxTree, parent: SyntaxNode, index: int) -> Iterator[Splice]:
    """Propose removing an entry. Its comments remain, each on its own line."""
    entries, entry = parent.entries, parent.entries[index]
    indent, start = tree.get_indent(entry), entry.start
    is_last = index == len(entries) - 1
    if parent.is_flow and is_last:
        start, end = entries[index - 1].value.end if index else start, entry.value.end
        end = end if index else parent.end - 1
        kept = "".join(f"  {comment}\n{indent}" for comment in tree.find_comments(start, end))
        yield _make_splice(tree, start, end, kept)
    elif parent.is_flow or not tree.is_first_on_line(entry):
        end = entries[index + 1].start
        kept = "".join(f"{comment}\n{indent}" for comment in tree.find_comments(start, end))
        yield _make_splice(tree, start, end, " " * bool(kept and tree.text[start - 1] in "[{,") + kept)
    else:
        end = tree.find_end(entry)
        if comments := tree.find_comments(start, end):
            yield _make_splice(tree, start, end, f"\n{indent}".join(comments))
        elif is_last and tree.find_start(entry) == start:
            yield _make_splice(tree, len(tree.text[:start].rstrip()), end, "")
            yield _make_splice(tree, tree.find_line_start(start), end, "")
        elif is_last:
            yield _make_splice(tree, tree.find_line_end(tree.find_line_start(tree.find_line_start(start) - 1)), end, "")
        else:
            following = len(tree.text) - len(tree.text[end:].lstrip())
            yield _make_splice(tree, tree.find_line_start(start), tree.find_line_start(following), "")


def reorder_entries(tree: SyntaxTree, parent: SyntaxNode, order: list[int]) -> Iterator[Splice]:
    """Propose reordering entries. A block entry's comments move with it; blank lines between entries do not."""
    text = tree.text
    if parent.is_flow:
        spans = [(entry.start, entry.value.end) for entry in parent.entries]
    else:
        spans = [(tree.find_start(entry), tree.find_end(entry)) for entry in parent.entries]
    swaps = [Splice(*span, text[slice(*spans[source])]) for span, source in zip(spans, order, strict=True)]
    yield Splice(0, len(text), apply_splices(text, swaps))


def rename_key(tree: SyntaxTree, parent: SyntaxNode, key: SyntaxNode, name: str) -> Iterator[Splice]:
    yield _make_splice(tree, tree.find_content_start(key), key.end, _format_like(key, name, parent.is_flow))


def add_final_newline(tree: SyntaxTree) -> str:
    """Append a newline to the text without adding one to the value of a final block scalar."""
    last = tree.last_scalar
    if last and last.style in ("|", ">") and last.end == len(tree.text):
        header = tree.find_content_start(last) + 1
        if "-" not in tree.text[header : header + 2]:
            stripping = Splice(header, header + (tree.text[header] == "+"), "-")
            return apply_splices(tree.text, [stripping]) + tree.newline
    return tree.text + tree.newline

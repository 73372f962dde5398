"""The positions of the values, indicators and comments in a YAML text."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import yaml

from flowops._utils.json import Json

_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*\s*)*")
_COMMENT = re.compile(r"#[^\r\n]*")
_LINE_END = re.compile(r"[\r\n]|\Z")
_NEXT_COMMENT_LINE = re.compile(r"(?:[ \t]*\r?\n)+( *)#[^\r\n]*")


@dataclass
class SyntaxNode:
    """A value's span, from its anchor or tag, if any, to its last character."""

    kind: Literal["map", "list", "scalar", "alias"]
    start: int
    end: int
    anchor: str | None = None
    style: str = ""  # a scalar's quote or block indicator
    text: str = ""
    is_flow: bool = False
    entries: list[SyntaxEntry] = field(default_factory=list)

    @cached_property
    def key_indexes(self) -> dict[str, int]:
        return {entry.key.text: index for index, entry in enumerate(self.entries) if entry.key}


@dataclass
class SyntaxEntry:
    """A mapping entry, or a sequence item, which has no key."""

    key: SyntaxNode | None
    value: SyntaxNode
    start: int  # offset of its key or dash


class SyntaxTree:
    """The concrete syntax tree of a YAML text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.last_scalar: SyntaxNode | None = None
        self._masked = list(text)
        events = yaml.parse(text, yaml.CSafeLoader)
        self.root = self._build_node(next(event for event in events if isinstance(event, yaml.NodeEvent)), events)
        self._without_scalars = "".join(self._masked)
        # Only indicators, anchors and whitespace remain in this.
        self.skeleton = _COMMENT.sub(lambda comment: " " * len(comment[0]), self._without_scalars)
        self._find_dashes(self.root)

    def _build_node(self, event: Json, events: Json) -> SyntaxNode:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return SyntaxNode("alias", start, end)
        if isinstance(event, yaml.ScalarEvent):
            return self._mask_scalar(SyntaxNode("scalar", start, end, event.anchor, event.style or "", event.value))
        is_map = isinstance(event, yaml.MappingStartEvent)
        node = SyntaxNode("map" if is_map else "list", start, end, event.anchor, is_flow=bool(event.flow_style))
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            first = self._build_node(event, events)
            key, value = (first, self._build_node(next(events), events)) if is_map else (None, first)
            node.entries.append(SyntaxEntry(key, value, first.start))
        assert event.end_mark is not None
        node.end = event.end_mark.index if node.is_flow else node.entries[-1].value.end
        return node

    def _mask_scalar(self, node: SyntaxNode) -> SyntaxNode:
        body = self.find_content_start(node)
        if node.style in ("|", ">"):
            header, body = body, self.find_line_end(body)
            lines = self.text[body : node.end]
            if "+" in self.text[header : header + 3]:
                node.end = body + len(lines.removesuffix("\n").removesuffix("\r"))
            else:
                node.end = self.find_line_end(body + len(lines.rstrip(" \r\n")))
        self._masked[body : node.end] = ["\n" if node.style in ("|", ">") else "x"] * (node.end - body)
        self.last_scalar = node
        return node

    def _find_dashes(self, node: SyntaxNode) -> None:
        for entry in node.entries:
            if node.kind == "list" and not node.is_flow:
                entry.start = self.skeleton.rfind("-", 0, entry.value.start)
            self._find_dashes(entry.value)

    def find_content_start(self, node: SyntaxNode) -> int:
        properties = _PROPERTIES.match(self.text, node.start, node.end)
        return properties.end() if properties else node.start

    def find_comments(self, start: int = 0, end: int | None = None) -> list[str]:
        return _COMMENT.findall(self._without_scalars[start:end])

    def match_comments(self) -> list[re.Match[str]]:
        return list(_COMMENT.finditer(self._without_scalars))

    def find_line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def find_line_end(self, offset: int) -> int:
        return next(_LINE_END.finditer(self.text, offset)).start()

    def get_indent(self, entry: SyntaxEntry) -> str:
        return " " * (entry.start - self.find_line_start(entry.start))

    def is_first_on_line(self, entry: SyntaxEntry) -> bool:
        return not self.text[self.find_line_start(entry.start) : entry.start].strip()

    def find_indicator_end(self, entry: SyntaxEntry) -> int:
        """Return the offset just past the entry's colon or dash."""
        return (self.skeleton.find(":", entry.key.end) if entry.key else entry.start) + 1

    def find_start(self, entry: SyntaxEntry) -> int:
        """Return the start of a block entry, including the comments directly above it."""
        start, comment_prefix = entry.start, self.get_indent(entry) + "#"
        while self.is_first_on_line(entry) and (line := self.find_line_start(start)):
            previous_line = self.find_line_start(line - 1)
            if not self._without_scalars.startswith(comment_prefix, previous_line):
                break
            start = previous_line + len(comment_prefix) - 1
        return start

    def find_end(self, entry: SyntaxEntry) -> int:
        """Return the end of a block entry, including the comments indented under it."""
        end = self.find_line_end(entry.value.end)
        while (comment := _NEXT_COMMENT_LINE.match(self.text, end)) and len(comment[1]) > len(self.get_indent(entry)):
            end = comment.end()
        return end

"""A source file's text, and the mapping from key paths to positions in it."""

import json
import re
from bisect import bisect_right
from functools import cached_property

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from flowops.diagnostics import KeyPath, Span
from flowops.source.yaml.syntax_tree import SyntaxTree

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")
_IGNORE = re.compile(r"#\s*flowops:\s*ignore\[([^\][]*)\]")
_WHOLE_LINE_COMMENT = re.compile(r"[ \t]*\{?#")
_JINJA_COMMENT = re.compile(r"\{#.*?(?:(#\})|\Z)", re.DOTALL)  # an unclosed one ends the search, keeping it linear
_SPACES = " \t\n\x85\u2028\u2029"


def decode(content: bytes, errors: str = "strict") -> str:
    return content.decode(json.detect_encoding(content), errors).replace("\r\n", "\n")


class SourceDocument:
    """A source file. Positions are computed lazily, since most files have no diagnostic."""

    def __init__(self, path: str, content: bytes, *, is_yaml: bool = True) -> None:
        self.path = path
        self.content = content
        self._is_yaml = is_yaml
        # A misspelled key is checked under its corrected name, so lookups by that name must find it.
        self.corrected_keys: dict[KeyPath, str] = {}
        self._entry_cache: dict[Node, dict[str, tuple[Node, Node]]] = {}
        self._offsets: dict[Node, list[int]] = {}

    @cached_property
    def text(self) -> str:
        return decode(self.content, "replace").replace("\r", "\n")

    @cached_property
    def root(self) -> Node | None:
        """The composed node tree. Read it only after `load_yaml` accepts the file: composing has no depth limit."""
        try:
            node: Node | None = yaml.compose(self.text, yaml.CBaseLoader)
        except yaml.YAMLError:
            return None
        return node

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def get_position(self, offset: int) -> tuple[int, int]:
        """Return the 1-based line and column of `offset`."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def get_offset(self, line: int, column: int) -> int:
        """Return the offset of a 0-based line and column, as in YAML's marks."""
        starts = self._line_starts
        return min(starts[line] + column, len(self.text)) if line < len(starts) else len(self.text)

    def get_line(self, offset: int, max_length: int | None = None) -> str:
        """Return the line that contains `offset`, truncated to `max_length` characters."""
        start = self._line_starts[self.get_position(offset)[0] - 1]
        limit = len(self.text) if max_length is None else start + max_length
        end = self.text.find("\n", start, limit)
        return self.text[start : end if end >= 0 else limit]

    @cached_property
    def ignored_rules(self) -> dict[int, set[str]]:
        """Suppressed rule ids by line. A comment alone on its line also covers the next line."""
        ignored: dict[int, set[str]] = {}
        for comment in self._find_comments() if _IGNORE.search(self.text) else ():
            for match in _IGNORE.finditer(self.text, *comment.span()):
                line_number, column = self.get_position(match.start())
                is_whole_line = _WHOLE_LINE_COMMENT.match(self.text, match.start() - column + 1) is not None
                for covered_line in range(line_number, line_number + 1 + is_whole_line):
                    ignored.setdefault(covered_line, set()).update(re.split(r"[\s,]+", match[1]))
        return ignored

    def _find_comments(self) -> list[re.Match[str]]:
        """Return the Jinja and YAML comments. Any other `#` is part of a string."""
        in_templates = [comment for comment in _JINJA_COMMENT.finditer(self.text) if comment[1]]
        return in_templates + (SyntaxTree(self.text).match_comments() if self._is_yaml and self.root else [])

    def find(self, path: KeyPath) -> tuple[Node | None, Node | None]:
        """Return the key and value nodes at `path`, or at its longest prefix in the file."""
        key, node = None, self.root
        for depth, part in enumerate(path, 1):
            source_key = self.corrected_keys.get(path[:depth], str(part))
            if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                key, node = None, node.value[part]
            elif isinstance(node, MappingNode) and source_key in self._get_entries(node):
                key, node = self._get_entries(node)[source_key]
            else:
                break
        return key, node

    def _get_entries(self, node: MappingNode) -> dict[str, tuple[Node, Node]]:
        if node not in self._entry_cache:
            entries = self._entry_cache[node] = {k.value: (k, v) for k, v in node.value if isinstance(k, ScalarNode)}
            merged = entries["<<"][1] if "<<" in entries else None
            for source in merged.value if isinstance(merged, SequenceNode) else [merged]:
                if isinstance(source, MappingNode):
                    self._entry_cache[node] = self._get_entries(source) | self._entry_cache[node]
        return self._entry_cache[node]

    def get_span(self, path: KeyPath, *, on_key: bool = False, within: Span | None = None) -> Span:
        """Return the span of the value at `path`, of its key, or of the range `within` its string."""
        key, node = self.find(path)
        if node is None:
            return Span(0, 0)
        if within and isinstance(node, ScalarNode) and (offsets := self.get_scalar_offsets(node)):
            last = len(offsets) - 1
            start = offsets[min(within.start, last)]
            return Span(start, max(offsets[min(max(within.end - 1, 0), last)], start) + 1)
        is_block = not isinstance(node, ScalarNode) and not getattr(node, "flow_style", False)
        target = key if key is not None and (on_key or is_block or node.value == "") else node
        return Span(target.start_mark.index, target.end_mark.index)

    def get_scalar_offsets(self, node: ScalarNode) -> list[int]:
        """Return the file offset of each character of a scalar's value."""
        if node not in self._offsets:
            self._offsets[node] = self._map_offsets(node)
        return self._offsets[node]

    def _map_offsets(self, node: ScalarNode) -> list[int]:
        text, end = self.text, node.end_mark.index
        properties = _PROPERTIES.match(text, node.start_mark.index)
        offset = properties.end() if properties else node.start_mark.index
        if node.style in ("|", ">"):
            offset = text.find("\n", offset) + 1
        elif node.style:
            offset += 1
        offsets = []
        for character in node.value:
            # Folding and indentation only add or change whitespace, so other characters map one to one.
            while offset < end and (
                (text[offset] in _SPACES and character not in _SPACES)
                or (node.style == '"' and text.startswith("\\\n", offset))
            ):
                offset += 1 if text[offset] in _SPACES else 2
            offsets.append(min(offset, end - 1))
            escape = _ESCAPE.match(text, offset) if node.style == '"' else None
            if escape and (character not in _SPACES or escape[1] in " tnNLP\t" or len(escape[1]) > 1):
                offset = escape.end()
            elif character == "'" and node.style == "'":
                offset += 2
            elif character not in _SPACES or text[offset : offset + 1] in _SPACES:
                offset += 1
        return offsets

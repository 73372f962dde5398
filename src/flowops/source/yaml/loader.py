"""Loading YAML as JSON values, within limits. It iterates over the C parser's events, so it never recurses."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import yaml
from yaml import AliasEvent, DocumentStartEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from flowops._utils.json import Json
from flowops.diagnostics import KeyPath
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.errors import UNQUOTED_TEMPLATE_MESSAGE, YamlProblem, explain_error
from flowops.source.yaml.scalars import resolve_plain

_TOO_DEEP = "this is nested more than {} deep (limits.yaml_depth)"
_TRUNCATING_COMMENT = re.compile(r"(?<![ \t])[ \t]+(#)(?![ \t])[^\n#]*\{[{%]")
_STRING_TAGS = ("!", "tag:yaml.org,2002:str")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")}
_NO_KEY = sentinel("_NO_KEY")
_MERGE = sentinel("_MERGE")


class YamlError(Exception):
    """The file is not valid YAML, or exceeds a limit."""

    def __init__(self, *problems: YamlProblem) -> None:
        super().__init__(problems[0].message)
        self.problems = problems


class DuplicateKeysError(YamlError):
    """The only errors are duplicate keys, so linting can continue. `value` has the last value at each of `paths`."""

    def __init__(self, problems: list[YamlProblem], value: Json, paths: list[KeyPath]) -> None:
        super().__init__(*problems)
        self.value = value
        self.paths = set(paths)


@dataclass(slots=True)
class _Frame:
    """A mapping or sequence whose end event has not arrived."""

    value: Json
    anchor: str | None
    start: int
    nodes_before: int
    key: Json = _NO_KEY
    height: int = 0
    merged: list[Json] = field(default_factory=list)


def load_yaml(document: SourceDocument, *, max_depth: int = 64, max_nodes: int = 100_000) -> Json:
    try:
        return _ValueBuilder(document, max_depth, max_nodes).build()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # the C scanner looks ahead, and has its own depth limit
            error.problem, error.context = _TOO_DEEP.format(max_depth), None
        raise YamlError(explain_error(error, document)) from error
    except yaml.reader.ReaderError as error:
        offset = len(document.content[: error.position].decode("utf-8-sig", "replace").replace("\r\n", "\n"))
        raise YamlError(YamlProblem(f"this is not UTF-8 text that YAML allows: {error.reason}", offset)) from error


class _ValueBuilder:
    def __init__(self, document: SourceDocument, max_depth: int, max_nodes: int) -> None:
        self._document = document
        self._max_depth = max_depth
        self._max_nodes = max_nodes
        self._anchors: dict[str, tuple[Json, int, int]] = {}
        self._problems: list[YamlProblem] = []
        self._duplicate_paths: list[KeyPath] = []

    def build(self) -> Json:
        next_event: Callable[[], Json] = yaml.CBaseLoader(self._document.content).get_event
        top = _Frame([], None, 0, 0)
        stack: list[_Frame] = []
        node_count = document_count = 0
        may_truncate = b"#" in self._document.content and _TRUNCATING_COMMENT.search(self._document.text) is not None
        while (event := next_event()) is not None:
            kind = type(event)
            if kind is ScalarEvent:
                node_count += 1
                value = event.value
                if event.tag is not None or event.anchor is not None:
                    self._record_properties(event)
                if top.key is _NO_KEY and type(top.value) is dict:
                    top.key = self._read_key(event, top, stack)
                    continue
                if not event.style and event.tag not in _STRING_TAGS:
                    value = resolve_plain(value)
                    if may_truncate:
                        self._check_comment(event)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                self._check_collection_start(event, top, len(stack))
                stack.append(top)
                top = _Frame({} if kind is MappingStartEvent else [], event.anchor, event.start_mark.index, node_count)
                node_count += 1
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                closed, top = top, stack.pop()
                value = _apply_merges(closed) if closed.merged else closed.value
                top.height = max(top.height, closed.height + 1)
                if closed.anchor is not None:
                    self._anchors[closed.anchor] = (value, node_count - closed.nodes_before, closed.height + 1)
            elif kind is AliasEvent:
                value, size, height = self._resolve_alias(event, top, node_count, len(stack))
                node_count += size
                top.height = max(top.height, height)
            else:
                document_count += kind is DocumentStartEvent
                if document_count > 1:
                    raise self._build_error("a second YAML document starts here: a file can hold only one", event)
                continue
            if node_count > self._max_nodes:
                raise self._build_size_error(event)
            if top.key is _NO_KEY:
                top.value.append(value)
            elif top.key is _MERGE:
                self._merge(top, value, event)
            else:
                top.value[top.key] = value
                top.key = _NO_KEY
        if not top.value or top.value[0] is None:
            raise YamlError(YamlProblem("this file is empty", 0))
        if len(self._problems) == len(self._duplicate_paths) > 0:
            raise DuplicateKeysError(self._problems, top.value[0], self._duplicate_paths)
        if self._problems:
            raise YamlError(*self._problems)
        return top.value[0]

    def _read_key(self, event: Json, top: _Frame, stack: list[_Frame]) -> Json:
        if event.value == "<<" and not event.style:
            if len(stack) == 2 and stack[1].key == "steps":
                self._report("`<<` is not allowed directly under `steps`: it would reorder them", event)
            return _MERGE
        if event.value in top.value:
            self._report(f"the key `{event.value}` is given twice", event)
            parent_keys = (each.key if type(each.value) is dict else len(each.value) for each in stack[1:])
            self._duplicate_paths.append((*(part for part in parent_keys if part is not _MERGE), event.value))
        return event.value

    def _record_properties(self, event: Json) -> None:
        self._check_tag(event)
        if event.anchor is not None:
            is_string = event.style or event.tag in _STRING_TAGS
            self._anchors[event.anchor] = (event.value if is_string else resolve_plain(event.value), 1, 0)

    def _check_comment(self, event: Json) -> None:
        end = self._document.get_offset(event.end_mark.line, event.end_mark.column)
        if match := _TRUNCATING_COMMENT.match(self._document.text, end):
            message = "this `#` starts a YAML comment: quote the value, or put a space after the `#`"
            self._problems.append(YamlProblem(message, match.start(1)))

    def _check_tag(self, event: Json) -> None:
        if event.tag is not None and event.tag not in _STRING_TAGS and event.tag not in _CORE_TAGS:
            self._report(f"the tag `{event.tag}` is not supported; quote the value if it is a string", event)

    def _check_collection_start(self, event: Json, top: _Frame, depth: int) -> None:
        if top.key is _NO_KEY and type(top.value) is dict:
            mark, is_map = event.start_mark, type(event) is MappingStartEvent
            if is_map and event.flow_style and mark.index == top.start + 1:
                offset = self._document.get_offset(mark.line, mark.column) - 1
                raise YamlError(*self._problems, YamlProblem(UNQUOTED_TEMPLATE_MESSAGE, offset, 2))
            raise self._build_error("a key must be a string, not an object or an array", event)
        if depth >= self._max_depth:
            raise self._build_error(_TOO_DEEP.format(self._max_depth), event)
        self._check_tag(event)

    def _resolve_alias(self, event: Json, top: _Frame, node_count: int, depth: int) -> tuple[Json, int, int]:
        if top.key is _NO_KEY and type(top.value) is dict:
            raise self._build_error("a key must be a string, not an alias", event)
        if event.anchor not in self._anchors:
            raise self._build_error(f"no anchor `&{event.anchor}` is complete above this line", event)
        value, size, height = self._anchors[event.anchor]
        if node_count + size > self._max_nodes:
            raise self._build_size_error(event)
        if depth + height > self._max_depth:
            raise self._build_error(_TOO_DEEP.format(self._max_depth), event)
        return copy.deepcopy(value), size, height

    def _merge(self, top: _Frame, value: Json, event: Json) -> None:
        maps = value if isinstance(value, list) else [value]
        if all(isinstance(entry, dict) for entry in maps):
            top.merged += maps
        else:
            self._report("`<<` takes an object, or an array of objects", event)
        top.key = _NO_KEY

    def _report(self, message: str, event: Json) -> None:
        start, end = event.start_mark, event.end_mark
        offset = self._document.get_offset(start.line, start.column)
        self._problems.append(YamlProblem(message, offset, max(end.index - start.index, 1)))

    def _build_error(self, message: str, event: Json) -> YamlError:
        self._report(message, event)
        return YamlError(*self._problems)

    def _build_size_error(self, event: Json) -> YamlError:
        message = f"this file has more than {self._max_nodes:,} nodes, aliases expanded (limits.yaml_nodes)"
        return self._build_error(message, event)


def _apply_merges(closed: _Frame) -> Json:
    """Apply `<<`: a mapping's own keys override merged ones, and an earlier merged mapping overrides a later one."""
    inherited: Json = {}
    for source in closed.merged:
        for key, value in source.items():
            inherited.setdefault(key, value)
    return inherited | closed.value

"""A YAML file during one edit: resolving key paths, and verifying candidate texts."""

import codecs
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from flowops._utils.json import Json, format_key_path, get_at_path, to_canonical
from flowops._utils.key_paths import has_key
from flowops.diagnostics import KeyPath
from flowops.errors import FlowopsError
from flowops.source.yaml import splices
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import YamlError, load_yaml
from flowops.source.yaml.splices import Splice, apply_splices
from flowops.source.yaml.syntax_tree import SyntaxNode, SyntaxTree
from flowops.source.yaml.writer import to_yaml

_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class YamlEditSession:
    """Verifies edits against `data`, which starts as the file's value and is mutated to the expected result."""

    def __init__(self, content: bytes) -> None:
        self._encoding = _UTF16.get(content[:2], "utf-8")
        try:
            text = content.decode(self._encoding)
            self._bom, self._text = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
            is_blank = all(line.lstrip()[:1] in ("", "#") for line in self._text.splitlines())
            self.data: Json = None if is_blank else load_yaml(SourceDocument("", content))
        except (YamlError, UnicodeDecodeError) as error:
            raise FlowopsError(f"the file cannot be edited until it is valid YAML: {error}") from error

    @cached_property
    def tree(self) -> SyntaxTree:
        return SyntaxTree(self._text)

    def _encode(self, text: str) -> bytes:
        return (self._bom + text).encode(self._encoding)

    def initialize_with(self, value: Json) -> bytes:
        newline = "\r\n" if "\r\n" in self._text else "\n"
        comments = self._text and self._text.rstrip() + newline
        return self._encode(comments + to_yaml(value).replace("\n", newline))

    def get_value(self, path: KeyPath) -> Json:
        return get_at_path(self.data, path)

    def find_existing_prefix(self, path: KeyPath) -> KeyPath:
        for length, part in enumerate(path):
            if not has_key(self.get_value(path[:length]), part):
                return path[:length]
        return path

    def require_path(self, path: KeyPath) -> None:
        if not path or self.find_existing_prefix(path) != path:
            raise FlowopsError(f"there is no {format_path(path)}")

    def get_items(self, path: KeyPath) -> list[Json]:
        items = self.get_value(path) if self.find_existing_prefix(path) == path else None
        if not isinstance(items, list | None):
            raise FlowopsError(f"{format_path(path)} is not an array")
        return items or []

    def is_explicit(self, path: KeyPath) -> bool:
        """Return False for an alias, or for a key merged in by `<<`."""
        try:
            return get_node(self.tree, path) is not None
        except FlowopsError:
            return False

    def add_key(self, path: KeyPath, rest: KeyPath, value: Json, before: Collection[str]) -> bytes:
        key, inner = str(rest[0]), wrap_in_path(rest, value)[rest[0]]
        if not isinstance(self.get_value(path), dict):
            raise FlowopsError(f"cannot set {format_path((*path, key))}: {format_path(path)} is not an object")
        self.get_value(path)[key] = inner

        def generate_splices(tree: SyntaxTree) -> Iterable[Splice]:
            parent = get_node(tree, path)
            indexes = (index for index, entry in enumerate(parent.entries) if entry.key and entry.key.text in before)
            return splices.insert_entry(tree, parent, next(indexes, len(parent.entries)), key, inner)

        return self.apply_edit((*path, key), generate_splices)

    def replace(self, path: KeyPath, value: Json) -> bytes:
        if not path:
            raise FlowopsError("the whole file cannot be replaced by an edit")
        if _find_index(get_node(self.tree, path[:-1]), path[-1]) is None:
            return self.add_key(path[:-1], path[-1:], value, ())
        self.get_value(path[:-1])[path[-1]] = value

        def generate_splices(tree: SyntaxTree) -> Iterable[Splice]:
            parent, index = locate_entry(tree, path)
            return splices.replace_value(tree, parent, parent.entries[index], value)

        return self.apply_edit(path, generate_splices)

    def apply_edit(self, path: KeyPath, generate_splices: Callable[[SyntaxTree], Iterable[Splice]]) -> bytes:
        """Return the content after the first proposed splice that passes verification."""
        original = self.tree
        is_terminated = self._text.endswith("\n")
        for tree in [original] if is_terminated else [original, SyntaxTree(splices.add_final_newline(original))]:
            for splice in generate_splices(tree):
                if content := self.verify_text(apply_splices(tree.text, [splice])):
                    return content
        if anchor := next(iter(_find_shared_anchors(original, path)), None):
            reason = f"is shared through the anchor `&{anchor}`; its aliases would change"
            raise FlowopsError(f"{format_path(path)} {reason}")
        raise FlowopsError(f"{format_path(path)} cannot be changed without altering adjacent content; edit it by hand")

    def verify_text(self, text: str) -> bytes | None:
        """Return `text` encoded, if it loads as exactly `data` and keeps every comment."""
        try:
            matches_data = to_canonical(load_yaml(SourceDocument("", text.encode()))) == to_canonical(self.data)
        except YamlError:
            return None
        is_valid = matches_data and Counter(SyntaxTree(text).find_comments()) == Counter(self.tree.find_comments())
        return self._encode(text) if is_valid else None


def format_path(path: KeyPath) -> str:
    return f"`{format_key_path(path)}`" if path else "the file"


def wrap_in_path(path: KeyPath, value: Json) -> Json:
    """Wrap `value` in one object for each key of `path`."""
    for part in reversed(path):
        if isinstance(part, int):
            raise FlowopsError(f"there is no item {part} to set")
        value = {part: value}
    return value


def _find_index(parent: SyntaxNode, part: str | int) -> int | None:
    return part if isinstance(part, int) else parent.key_indexes.get(part)


def locate_entry(tree: SyntaxTree, path: KeyPath) -> tuple[SyntaxNode, int]:
    """Return the collection node that contains the entry at `path`, and the entry's index."""
    parent = get_node(tree, path[:-1])
    if (index := _find_index(parent, path[-1])) is None:
        raise FlowopsError(f"{format_path(path)} comes from an anchor through `<<`; edit it there, by hand")
    return parent, index


def get_node(tree: SyntaxTree, path: KeyPath) -> SyntaxNode:
    if not path:
        return tree.root
    parent, index = locate_entry(tree, path)
    node = parent.entries[index].value
    if node.kind == "alias":
        raise FlowopsError(f"{format_path(path)} is the alias `{tree.text[node.start : node.end]}` of a shared anchor")
    return node


def _find_shared_anchors(tree: SyntaxTree, path: KeyPath) -> list[str]:
    """Return the referenced anchors on the ancestors and descendants of `path`."""
    nodes = [tree.root]
    for part in path:
        if (index := _find_index(nodes[-1], part)) is None:
            break
        nodes.append(nodes[-1].entries[index].value)
    else:
        descendants = [nodes.pop()]
        for node in descendants:
            descendants += [entry.value for entry in node.entries]
        nodes += descendants
    return [node.anchor for node in nodes if node.anchor and f"*{node.anchor}" in tree.skeleton]

"""Minimal edits of a YAML file's bytes, by key path.

Comments, layout, quoting, the byte order mark and line endings are preserved. Each result is reloaded, and the edit is
rejected with a FlowopsError unless it changed the intended value and nothing else.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice

from flowops._utils.json import Json, to_canonical
from flowops.diagnostics import KeyPath
from flowops.errors import FlowopsError
from flowops.source.yaml import splices
from flowops.source.yaml.edit_session import YamlEditSession, format_path, get_node, locate_entry, wrap_in_path
from flowops.source.yaml.splices import Splice, apply_splices
from flowops.source.yaml.syntax_tree import SyntaxTree


def set_value(content: bytes, path: KeyPath, value: Json, *, before: Collection[str] = ()) -> bytes:
    """Set `path`, editing only entries that differ. A new key goes last, or above the first key in `before`."""
    session = YamlEditSession(content)
    if session.data is None:
        return session.initialize_with(wrap_in_path(path, value))
    if (prefix := session.find_existing_prefix(path)) != path:
        rest = path[len(prefix) :]
        if prefix and session.get_value(prefix) in (None, {}):
            return set_value(content, prefix, wrap_in_path(rest, value))
        return session.add_key(prefix, rest, value, before)
    old = session.get_value(path)
    if to_canonical(old) == to_canonical(value) and not (isinstance(old, dict) and list(old) != list(value)):
        return content
    if type(old) is type(value) and isinstance(old, dict | list) and old and value and session.is_explicit(path):
        if isinstance(old, list):
            return _patch_array(content, path, old, value)
        if [key for key in old if key in value] == [key for key in value if key in old]:
            return _patch_object(content, path, old, value)
    return session.replace(path, value)


def delete(content: bytes, path: KeyPath) -> bytes:
    """Remove a key or an array item, keeping its comments."""
    session = YamlEditSession(content)
    session.require_path(path)
    if len(session.get_value(path[:-1])) == 1 and len(path) > 1 and session.is_explicit(path):
        return session.replace(path[:-1], type(session.get_value(path[:-1]))())
    del session.get_value(path[:-1])[path[-1]]
    return session.apply_edit(path, lambda tree: splices.delete_entry(tree, *locate_entry(tree, path)))


def update_items(content: bytes, changes: Sequence[tuple[KeyPath, str | None]]) -> bytes:
    """Set many scalars, or delete those given None, with one reload if possible. `changes` are in file order."""
    if len(changes) < 2:
        for path, text in changes:
            content = delete(content, path) if text is None else set_value(content, path, text)
        return content
    session, batch = YamlEditSession(content), list[Splice]()
    for path, text in reversed(changes):
        session.require_path(path)
        with suppress(FlowopsError):  # an alias's value may change through its anchor
            parent, index = locate_entry(session.tree, path)
            if text is None:
                batch += islice(splices.delete_entry(session.tree, parent, index), 1)
            else:
                batch += islice(splices.replace_value(session.tree, parent, parent.entries[index], text), 1)
        if text is None:
            del session.get_value(path[:-1])[path[-1]]
        else:
            session.get_value(path[:-1])[path[-1]] = text
    half = len(changes) // 2
    verified = session.verify_text(apply_splices(session.tree.text, batch))
    return verified or update_items(update_items(content, changes[half:]), changes[:half])


def insert(content: bytes, path: KeyPath, index: int, value: Json) -> bytes:
    """Insert an item into the array at `path`, creating the array if it is missing."""
    session = YamlEditSession(content)
    items = session.get_items(path)
    if not 0 <= index <= len(items):
        raise FlowopsError(f"{format_path(path)} has {len(items)} items, so index {index} is out of range")
    if not items:
        return set_value(content, path, [value])
    items.insert(index, value)
    return session.apply_edit(path, lambda tree: splices.insert_entry(tree, get_node(tree, path), index, None, value))


def append(content: bytes, path: KeyPath, value: Json) -> bytes:
    return insert(content, path, len(YamlEditSession(content).get_items(path)), value)


def move(content: bytes, path: KeyPath, index: int, target_index: int) -> bytes:
    """Move the item at `index` of the array at `path` to `target_index`."""
    session = YamlEditSession(content)
    items = session.get_items(path)
    session.require_path((*path, index))
    session.require_path((*path, target_index))
    order = list(range(len(items)))
    order.insert(target_index, order.pop(index))
    items[:] = [items[source] for source in order]
    return session.apply_edit(path, lambda tree: splices.reorder_entries(tree, get_node(tree, path), order))


def rename_key(content: bytes, path: KeyPath, name: str) -> bytes:
    session = YamlEditSession(content)
    session.require_path(path)
    container = session.get_value(path[:-1])
    if not isinstance(container, dict):
        raise FlowopsError(f"{format_path(path[:-1])} is not an object")
    if name == path[-1]:
        return content
    if name in container:
        raise FlowopsError(f"{format_path((*path[:-1], name))} exists already")
    container[name] = container.pop(path[-1])

    def generate_splices(tree: SyntaxTree) -> Iterable[Splice]:
        parent, index = locate_entry(tree, path)
        key = parent.entries[index].key
        return splices.rename_key(tree, parent, key, name) if key else ()

    return session.apply_edit(path, generate_splices)


def _patch_object(content: bytes, path: KeyPath, old: Json, new: Json) -> bytes:
    keys = list(new)
    for index, key in enumerate(keys):
        if key not in old or json.dumps(old[key]) != json.dumps(new[key]):
            content = set_value(content, (*path, key), new[key], before=keys[index + 1 :])
    for key in old:
        if key not in new:
            content = delete(content, (*path, key))
    return content


def _patch_array(content: bytes, path: KeyPath, old: Json, new: Json) -> bytes:
    matcher = SequenceMatcher(None, list(map(json.dumps, old)), list(map(json.dumps, new)), autojunk=False)
    for opcode, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
        if opcode == "equal":
            continue
        for index, item in enumerate(new[new_start:new_end], start):
            content = set_value(content, (*path, index), item) if index < end else insert(content, path, index, item)
        for index in reversed(range(start + new_end - new_start, end)):
            content = delete(content, (*path, index))
    return content

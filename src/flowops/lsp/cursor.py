"""Find the key path of the cursor in possibly incomplete YAML.

A marker is inserted at the cursor, the line is completed if necessary, and the loaded data is searched for the marker.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flowops._utils.json import Json
from flowops._utils.key_paths import find_at_path
from flowops.diagnostics import KeyPath
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import YamlError, load_yaml
from flowops.source.yaml.writer import format_inline, quote_double

MARKER = "flowopscursor0"
_ENDINGS = [quote + brackets for brackets in ("", "}", "]", "}}", "}]", "]}") for quote in ("", '"', "'")]


class Cursor(NamedTuple):
    """A position in a YAML file, as a key path and the surrounding text."""

    file: str
    path: KeyPath  # of the value at the cursor, or of the object if the cursor is in a key
    on_key: bool
    before: str  # the key's or value's text on each side of the cursor
    after: str
    data: Json  # the whole file, with the marker in it
    starts_line: bool  # the key or value is first on its line, so a key is valid there
    template_file: str | None = None  # set if the cursor is in the template file that the value at `path` names

    def get_value(self, *path: str | int) -> Json:
        """Return the value at `path` in the file, or None."""
        return find_at_path(self.data, path)


def find_cursor(document: SourceDocument, offset: int) -> Cursor | None:
    head, tail = document.text[:offset], document.text[offset:]
    rest_of_line, newline, later_lines = tail.partition("\n")
    starts_line = re.fullmatch(r"[ -]*\w*", head.rpartition("\n")[2]) is not None
    tails = [tail, f"{rest_of_line}:{newline}{later_lines}", *(ending + newline + later_lines for ending in _ENDINGS)]
    for candidate in dict.fromkeys(tails):
        try:
            data = load_yaml(SourceDocument(document.path, (head + MARKER + candidate).encode()))
        except YamlError:
            continue
        for path, on_key, text in _iter_markers(data, ()):
            before, _, after = text.partition(MARKER)
            return Cursor(document.path, path, on_key, before, after, data, starts_line)
        return None  # in a comment
    return None


def _iter_markers(value: Json, path: KeyPath) -> Iterator[tuple[KeyPath, bool, str]]:
    if isinstance(value, str) and MARKER in value:
        yield path, False, value
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in entries:
        if MARKER in str(key):
            yield path, True, str(key)
        yield from _iter_markers(item, (*path, key))


def escape_name(name: str, quote: str) -> str:
    """Escape `name` for the scalar that `quote` opens, or as a whole scalar if `quote` is not a quote."""
    if quote == "'":
        return name.replace("'", "''")
    return quote_double(name)[1:-1] if quote == '"' else format_inline(name)

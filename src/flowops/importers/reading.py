"""Read an input file as JSON or YAML."""

import json
import re
from pathlib import Path
from typing import BinaryIO

from flowops._utils import json as json_utils
from flowops._utils.json import Json
from flowops.errors import FlowopsError
from flowops.source.yaml.document import SourceDocument, decode
from flowops.source.yaml.loader import YamlError, load_yaml

MAX_BYTES = 128 * 2**20
_MAX_YAML_DEPTH = 256
_MAX_YAML_NODES = 10_000_000
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
# Common syntax errors whose cause the parser's message does not name, with the prefixes that identify them.
_JSON_HINTS = {
    "unexpected Markdown code fence; remove it and the closing one": ("```",),
    "JSON has no comments": ("//", "/*", "#"),
}


def read_json(path: Path) -> Json:
    return parse_json(str(path), _read_file(path))


def read_json_or_yaml(path: Path) -> Json:
    text = _read_file(path)
    if path.suffix == ".json" or text.lstrip().startswith('{"'):
        return parse_json(str(path), text)
    document = SourceDocument(str(path), text.encode())
    try:
        return load_yaml(document, max_depth=_MAX_YAML_DEPTH, max_nodes=_MAX_YAML_NODES)
    except YamlError as error:
        line, column = document.get_position(error.problems[0].offset)
        raise FlowopsError(f"{path}:{line}:{column} is not valid YAML: {error}") from error


def _read_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return read_text(str(path), file)
    except OSError as error:
        raise FlowopsError(f"cannot read {path}: {error.strerror}") from error


def read_text(name: str, file: BinaryIO) -> str:
    content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FlowopsError(f"{name} is larger than {MAX_BYTES // 2**20} MiB, the maximum size of an import")
    try:
        text = decode(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FlowopsError(f"{name}:{line} is not UTF-8 text; save the file as UTF-8") from error
    if not text.strip():
        raise FlowopsError(f"{name} is empty")
    if _WEB_PAGE.match(text):
        raise FlowopsError(f"{name} is a web page; download the raw file that it shows")
    return text


def parse_json(name: str, text: str) -> Json:
    try:
        return json_utils.parse_json(text)
    except json.JSONDecodeError as error:
        hints = (message for message, prefixes in _JSON_HINTS.items() if text.startswith(prefixes, error.pos))
        reason = next(hints, error.msg)
        raise FlowopsError(f"{name}:{error.lineno}:{error.colno} is not valid JSON: {reason}") from error
    except ValueError as error:
        raise FlowopsError(f"{name} is not valid JSON: {error}") from error

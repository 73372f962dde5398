"""Access to a flow's unvalidated YAML data, so that a flow with errors can still be shown and edited."""

from collections.abc import Iterator
from contextlib import suppress

from flowops._utils.json import Json, JsonObject, iter_strings
from flowops.diagnostics import KeyPath
from flowops.expr.syntax import ExprSyntaxError, Template, parse_template
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import YamlError, load_yaml
from flowops.steps.flow_file import is_bare_expression


def parse_yaml(content: bytes) -> Json:
    return load_yaml(SourceDocument("", content))


def load_root_object(document: SourceDocument) -> JsonObject | None:
    """Return the document's data, or None if it is invalid YAML or not an object."""
    with suppress(YamlError):
        return data if isinstance(data := load_yaml(document), dict) else None
    return None


def iter_templates(value: Json, path: KeyPath, files: JsonObject | None = None) -> Iterator[tuple[KeyPath, Template]]:
    """Yield each string in `value` that parses. With `files`, a `file` value yields that file's template."""
    for key_path, text in iter_strings(value, path):
        source = files.get(text, text) if files and key_path[-1] == "file" else text
        with suppress(ExprSyntaxError):
            yield key_path, parse_template(source, expression=is_bare_expression(key_path))

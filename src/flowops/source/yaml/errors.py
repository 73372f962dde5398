"""Explaining YAML syntax errors by their most likely cause."""

import re
from dataclasses import dataclass

import yaml

from flowops.source.yaml.document import SourceDocument

UNQUOTED_TEMPLATE_MESSAGE = 'a value with `{{` or `{%` must be quoted here, as in "{{ input.name }}"'
_QUOTED_STRING = re.compile(r"\"(?:[^\"\\]|\\.)*\"|'[^']*'")
_JINJA_OPENING = re.compile(r"\{[{%]")


@dataclass(frozen=True)
class YamlProblem:
    """An error message and its position in the text."""

    message: str
    offset: int
    length: int = 1


def explain_error(error: yaml.MarkedYAMLError, document: SourceDocument) -> YamlProblem:
    mark = error.problem_mark or error.context_mark
    offset = document.get_offset(mark.line, mark.column) if mark else 0
    opening = error.context_mark
    if opening and not document.text[offset:].strip():  # the file ended, so point at the unclosed construct
        offset = min(document.get_offset(opening.line, opening.column), len(document.text.rstrip()) - 1)
        opening = None
    line_start = document.text.rfind("\n", 0, offset) + 1
    line = document.get_line(offset)
    if conflict := re.search(r"^<{7} ", document.text, re.MULTILINE):
        return YamlProblem("this file has an unresolved merge conflict", conflict.start(), 7)
    unquoted = _JINJA_OPENING.search(_QUOTED_STRING.sub(lambda quoted: " " * len(quoted[0]), line))
    if unquoted and "\t" not in line and re.search(r"[-:\[,]", line[: unquoted.start()]):
        return YamlProblem(UNQUOTED_TEMPLATE_MESSAGE, line_start + unquoted.start(), 2)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return YamlProblem("YAML is indented with spaces, not tabs", line_start + line.index("\t"))
    if fence := re.match(r"\s*```", document.text):
        message = "this file starts with a Markdown code fence; remove it and the closing one"
        return YamlProblem(message, fence.end() - 3, 3)
    if space := re.search(r"(?:^ *|: *|- *)\xa0", document.text[: line_start + len(line)], re.MULTILINE):
        return YamlProblem("this is a no-break space, which YAML does not treat as whitespace", space.end() - 1)
    if "mapping values are not allowed" in (error.problem or ""):
        message = "this `:` cannot start a mapping here: quote a string that contains `: `, or fix the indentation"
        return YamlProblem(message, offset)
    context = f" ({error.context} that starts on line {opening.line + 1})" if error.context and opening else ""
    return YamlProblem(f"{error.problem}{context}", offset)

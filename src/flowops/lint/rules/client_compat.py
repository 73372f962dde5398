import re
from collections.abc import Iterator, Mapping

from flowops._utils.casing import to_snake_case
from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.naming import MAX_LENGTH
from flowops.analysis.rule import Rule
from flowops.diagnostics import KeyPath
from flowops.model.parameter import ParameterSpec

MAX_QUALIFIED_LENGTH = 60
PORTABLE_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def check(facts: FlowFacts) -> Iterator[Problem]:
    for each in facts.triggers:
        trigger, base = each.trigger, ("triggers", each.index)
        if trigger.as_ != "tool" or not trigger.active:
            continue
        name, name_path = trigger.tool or to_snake_case(trigger.name), (*base, "tool" if trigger.tool else "name")
        if MAX_QUALIFIED_LENGTH - len(facts.settings.name) < len(name) <= MAX_LENGTH:
            message = f"`{name}` and the server's name exceed {MAX_QUALIFIED_LENGTH} characters, which Cursor rejects"
            yield Problem("client-compat", message, name_path, note="choose a shorter name with `tool:`")
        elif "." in name:
            yield Problem("client-compat", "Claude and OpenAI reject a tool name with a `.`", name_path)
        if facts.complete:
            yield from _check_properties(trigger.parameters, (*base, "parameters"))


def _check_properties(properties: Mapping[str, ParameterSpec], path: KeyPath) -> Iterator[Problem]:
    for name, parameter in properties.items():
        if not PORTABLE_KEY.fullmatch(name):
            message = "Claude rejects a parameter name that is not 1 to 64 letters, digits, `_`, `.` or `-`"
            yield Problem("client-compat", message, (*path, name), on_key=True)
        yield from _check_parameter(parameter, (*path, name))


def _check_parameter(parameter: ParameterSpec, path: KeyPath) -> Iterator[Problem]:
    types = parameter.type or ()
    if "array" in types and parameter.items is None:
        yield Problem("client-compat", "VS Code rejects an array without `items`", (*path, "type"))
    if "object" in types and parameter.properties is None:
        yield Problem("client-compat", "OpenAI rejects an object without `properties`", (*path, "type"))
    if not all(isinstance(value, str) for value in parameter.enum or ()):
        yield Problem("client-compat", "Gemini rejects an `enum` of values that are not strings", (*path, "enum"))
    if parameter.items:
        yield from _check_parameter(parameter.items, (*path, "items"))
    if parameter.properties:
        yield from _check_properties(parameter.properties, (*path, "properties"))
    for key, options in (("anyOf", parameter.anyOf), ("oneOf", parameter.oneOf)):
        for index, option in enumerate(options or ()):
            yield from _check_parameter(option, (*path, key, index))


RULE = Rule(
    "client-compat",
    "warning",
    "A name or schema is valid MCP, but a real client rejects it.",
    """
| What | Rejected by |
|---|---|
| The server's name and the tool's are over 60 characters together | Cursor; Claude past 64 |
| A tool name with a `.` | Claude, OpenAI |
| A parameter name that is not 1 to 64 letters, digits, `_`, `.` or `-` | Claude |
| An array without `items` | VS Code |
| An object without `properties` | OpenAI |
| An `enum` of values that are not strings | Gemini |
""",
    """
triggers: [{name: Tag, parameters: {tags: array}}]
returns: ["{{ input.tags }}"]
""",
    check=check,
)

"""Parse prompt templates, and convert a standalone template to a flow."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field

from flowops._utils.credentials import TOKEN_PATTERN, is_credential
from flowops._utils.json import Json, JsonObject
from flowops.expr.values import to_text
from flowops.importers.client_compat import derive_tool_name
from flowops.importers.draft import FlowDraft, ImportDraft, drop_empty
from flowops.importers.flowyprompt.parameters import PromptParameters
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.templating import ExprSource, build_template

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_LEGACY_PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_NAME_PATTERN = re.compile(r"[^\W\d][\w-]*")
_REDACTED = "REDACTED"


@dataclass(eq=False)
class PromptTemplate:
    """A saved or inline FlowyPrompt template."""

    location: str
    title: str
    text: str
    variables: dict[str, JsonObject]  # parameter spec by name
    id: str = ""
    description: str | None = None
    version: str | None = None
    value_sets: list[JsonObject] = field(default_factory=list)
    placeholder: re.Pattern[str] = _PLACEHOLDER
    sections: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = self.text.replace("\r\n", "\n")  # template files are read this way, so inline text matches

    def find_names(self) -> list[str]:
        """Return the names in braces. One is a placeholder only if a variable or node has that name."""
        return list(dict.fromkeys(self.placeholder.findall(self.text)))

    def iter_parts(self, resolve: Callable[[str], str | ExprSource | None]) -> Iterator[str | ExprSource]:
        position = 0
        for match in self.placeholder.finditer(self.text):
            if (value := resolve(match[1])) is not None:
                yield TOKEN_PATTERN.sub(_REDACTED, self.text[position : match.start()])
                yield value
                position = match.end()
        yield TOKEN_PATTERN.sub(_REDACTED, self.text[position:])

    def report_unbound(self, bound: Container[str], flow: FlowDraft, part: str = "") -> None:
        for match in self.placeholder.finditer(self.text):
            if match[1] not in bound and (_NAME_PATTERN.fullmatch(match[1]) or match[1].strip() in bound):
                flow.warn(f"nothing is named `{match[1]}`, so `{match[0]}` stays as text", part)
        if self.sections:
            flow.warn(f"the names of its sections are not part of the text: {', '.join(self.sections)}", part)
        if TOKEN_PATTERN.search(self.text):
            flow.warn(f"a credential in the text became `{_REDACTED}`: a result may not hold a secret", part)


def parse_template(template: JsonObject, location: str, file_stem: str) -> PromptTemplate:
    return PromptTemplate(
        location,
        template.get("title") or file_stem,
        template["template"],
        {name: {"type": "string"} for name in template.get("variables") or ()},
        str(template.get("id") or ""),
        template.get("description"),
        value_sets=template.get("variableValueSets") or [],
    )


def parse_legacy_template(template: JsonObject, location: str, file_stem: str) -> PromptTemplate:
    text = "\n".join(section["content"] for section in template["results"])
    variables: dict[str, JsonObject] = {}
    for variable in template.get("variables", ()):
        parameter = drop_empty(type=variable.get("type") or "string", description=variable.get("description"))
        if variable.get("default") is not None:
            parameter["default"] = variable["default"]
        elif variable.get("required") is False:
            parameter["optional"] = True
        variables[variable["name"]] = parameter
    for name in filter(_NAME_PATTERN.fullmatch, _LEGACY_PLACEHOLDER.findall(text)):
        variables.setdefault(name, {"type": "string"})
    metadata = template.get("metadata", {})
    return PromptTemplate(
        location,
        metadata.get("name") or file_stem,
        text,
        variables,
        description=metadata.get("description"),
        version=metadata.get("version") and str(metadata["version"]),
        placeholder=_LEGACY_PLACEHOLDER,
        sections=[str(section["section"]) for section in template["results"] if section.get("section")],
    )


def add_template_flow(template: PromptTemplate, draft: ImportDraft) -> None:
    """Add a flow that serves the template as a tool and as a prompt, with a test for each variable set."""
    flow = draft.add_flow(template.title, template.location)
    parameters = PromptParameters(flow)
    for variable, spec in template.variables.items():
        parameters.add(variable, spec)
    template.report_unbound(template.variables, flow)
    tool = derive_tool_name(template.title, "template", draft.settings)
    prompt = {"name": f"{template.title} prompt", "tool": to_identifier(f"{tool}_prompt", "template"), "as": "prompt"}
    flow.body = drop_empty(
        name=template.title,
        description=template.description or f'Fills in the prompt template "{template.title}".',
        version=template.version,
        triggers=[
            drop_empty(name=template.title, tool=tool, parameters=parameters.dump()),
            prompt | drop_empty(parameters=parameters.dump_for_prompt()),
        ],
        returns=[build_template(template.iter_parts(parameters.get_expression))],
    )
    names = NameAllocator()
    for number, value_set in enumerate(template.value_sets, 1):
        name = names.allocate(value_set.get("name") or f"Variable set {number}")
        values = _build_test_values(name, value_set["values"], template, flow)
        arguments = {parameters.names[variable]: value for variable, value in values.items()}
        text = "".join(map(str, template.iter_parts(values.get)))
        if value_set.get("description"):
            flow.test_comments.append(f"{name}: {value_set['description']}")
        flow.tests.append({"name": name, "arguments": arguments, "expect": {"text": [text]}})


def _build_test_values(name: str, values: dict[str, Json], template: PromptTemplate, flow: FlowDraft) -> dict[str, str]:
    part = f'variable set "{name}"'
    arguments = {}
    for variable in template.variables:
        if values.get(variable) is None:
            flow.warn(f"it has no `{variable}`, so its test passes the placeholder itself", part)
            arguments[variable] = f"{{{variable}}}"
        elif is_credential(variable, values[variable]):
            flow.warn(f"`{variable}` looks like a credential, so its test passes `{_REDACTED}`", part)
            arguments[variable] = _REDACTED
        else:
            arguments[variable] = to_text(values[variable])
    for extra in (variable for variable in values if variable not in arguments):
        flow.warn(f"`{extra}` is not a variable of the template, and is left out", part)
    return arguments

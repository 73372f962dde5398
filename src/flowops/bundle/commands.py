"""The command lines that a trigger may run, as patterns for `ScriptIndex`."""

import re
from collections.abc import Callable, Iterator, Mapping

from flowops._utils.json import Json, iter_strings
from flowops.bundle.lockfile import TriggerKey
from flowops.bundle.plan import CompiledFlow
from flowops.schema.variants import normalize_schema
from flowops.steps.kinds.flow import FLOW
from flowops.steps.registry import CONNECTION_TYPES
from flowops.steps.resources import VAR
from flowops.steps.settings_file import Settings

_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_STRING_LITERAL = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def list_triggers(flows: Mapping[str, CompiledFlow], key: TriggerKey) -> list[TriggerKey]:
    """Return `key` and the triggers that it calls, transitively."""
    resources = flows[key.flow].plans[key.trigger].resources
    return [key, *(TriggerKey(flow, trigger) for kind, flow, trigger in resources if kind == FLOW.name)]


def iter_commands(
    settings: Settings, flows: Mapping[str, CompiledFlow], key: TriggerKey, render: Callable[[str], str] = str
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield `(cwd, arguments)`, with `env` and `stdin` as arguments. `render` fills in the values that are known."""
    commands: list[tuple[str | None, Json]] = []
    constants: list[Json] = []  # every constant of the tool that an expression could evaluate to
    for resource_type, name, _ in flows[key.flow].plans[key.trigger].resources:
        if resource_type == VAR.name:
            constants += [var.default for var_name, var in settings.vars.items() if name in ("", var_name)]
        elif (kind := CONNECTION_TYPES.get(resource_type)) and (
            process := kind.get_process(kind.get_entries(settings)[name])
        ):
            commands.append((process.cwd, [process.argv, process.env]))
    for trigger in list_triggers(flows, key):
        compiled = flows[trigger.flow]
        plan = compiled.plans[trigger.trigger]
        constants.append(normalize_schema(plan.input_schema, without=("description", "title", "type")))
        for planned in (planned for stage in plan.stages for planned in stage):
            step = compiled.flow.steps[planned.id]
            values = [compiled.files[s.value] if s.is_file else s.value for s in step.kind.list_fields(step.spec)]
            constants += [f"{{{{ {step.for_each} }}}}", step.kind.form(step.spec)]
            if command_line := step.kind.command_line(step.spec):
                commands.append((command_line[0], [command_line[1][0], values]))
            elif planned.nested or not planned.external:
                constants.append(values)
        if trigger != key:
            constants += [compiled.flow.output, [entry.text for entry in compiled.flow.returns]]
    for cwd, values in commands:
        cwd, texts = render(cwd or ""), [render(text) for _, text in iter_strings(values)]
        if _TEMPLATE_TAG.search(cwd):
            cwd, texts = "", ["cd", cwd, *texts]
        if any(map(_TEMPLATE_TAG.search, texts)):
            texts += [render(text) for _, text in iter_strings(constants)]
        yield cwd, tuple(pattern for text in texts for pattern in _to_patterns(text))


def _to_patterns(template: str) -> list[str]:
    """Return `template` with `*` for its tags, and the string literals in those tags."""
    literals = ("".join(groups) for tag in _TEMPLATE_TAG.findall(template) for groups in _STRING_LITERAL.findall(tag))
    return [_TEMPLATE_TAG.sub("*", template), *(literal for literal in literals if literal.strip("./"))]

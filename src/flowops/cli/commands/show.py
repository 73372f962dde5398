"""`flowops show`."""

import json
from collections.abc import Iterator

import click

from flowops._utils.json import JsonObject
from flowops._utils.suggestions import make_unknown_name_error
from flowops.cli.context import compile_project, print_json
from flowops.cli.examples import format_examples
lazy from flowops.bundle.plan import CompiledFlow
lazy from flowops.cli.tools import describe_flow, find_flow_id, format_flags
lazy from flowops.lint.reports import sanitize


@click.command(epilog=format_examples("flowops show say_hello", "flowops show flows/hello.yaml --json"))
@click.argument("name")
@click.option("--json", "as_json", is_flag=True, help="Print the flow as `list --json` does.")
def command(name: str, as_json: bool) -> None:
    """Show one tool or flow in detail.

    NAME is a tool's name, or a flow's id, name or file.
    """
    project = compile_project()
    analysis, bundle = project.analysis, project.bundle

    tool = bundle.tools.get(name) or bundle.callable.get(name)
    flow_id = tool.flow if tool else find_flow_id(bundle, name)
    if flow_id is None:
        raise make_unknown_name_error("tool or flow", name, dict.fromkeys([*bundle.tools, *bundle.flows]))
    description = describe_flow(bundle, flow_id, analysis.flows[flow_id].document.path)
    description["tools"] = [each for each in description["tools"] if tool is None or each["trigger"] == tool.trigger]
    if as_json:
        print_json(description)
        return
    click.echo(f"{click.style(sanitize(description['name']), bold=True)}  {sanitize(description['file'])}")
    compiled = bundle.flows[flow_id]
    for each in description["tools"]:
        click.secho(f"\n{each['name']}{format_flags(each)}", bold=True)
        _print_indented(*_describe_contract(each), *_describe_steps(compiled, each["trigger"]))
    for trigger in compiled.flow.triggers if tool is None else ():
        if not trigger.is_served:
            click.secho(f"\n{sanitize(trigger.name)} (internal)", bold=True)
            input_schema = compiled.plans[trigger.name].input_schema
            _print_indented(*_describe_parameters(input_schema), *_describe_steps(compiled, trigger.name))


def _print_indented(*lines: str) -> None:
    for line in lines:
        click.echo(f"  {sanitize(line)}".rstrip())


def _describe_contract(tool: JsonObject) -> Iterator[str]:
    yield from tool["description"].splitlines()
    yield f"Trigger: {tool['trigger']}"
    for key in ("aliases", "scopes", "views"):
        if key in tool:
            yield f"{key.capitalize()}: {', '.join(tool[key])}"
    if "outputSchema" in tool:
        yield f"Output: {', '.join(tool['outputSchema'].get('properties', ()))}"
    yield from _describe_parameters(tool["inputSchema"])


def _describe_parameters(schema: JsonObject) -> Iterator[str]:
    yield "Parameters:" if schema["properties"] else "Parameters: none"
    for name, spec in schema["properties"].items():
        details = [str(spec.get("type", "any")), "required" if name in schema.get("required", ()) else "optional"]
        details += [f"{key} {json.dumps(spec[key], ensure_ascii=False)}" for key in ("default", "enum") if key in spec]
        yield f"  {name} ({', '.join(details)})  {spec.get('description', '')}"


def _describe_steps(compiled: CompiledFlow, trigger: str) -> Iterator[str]:
    plan = compiled.plans[trigger]
    if plan.stages:
        yield "Steps (those with the same number may run concurrently):"
    for number, stage in enumerate(plan.stages, 1):
        for step in stage:
            after = f", after {', '.join(step.dependencies)}" if step.dependencies else ""
            yield f"  {number}. {step.id}: {compiled.flow.steps[step.id].kind.name}{', writes' * step.writes}{after}"
    if plan.resources:
        yield f"Uses: {', '.join(f'{resource_type} {name}' for resource_type, name, _ in plan.resources)}"

"""The `command` step kind: runs a program without a shell."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Annotated, NamedTuple

from flowops._utils.json import Json, JsonObject, iter_strings
from flowops.expr.evaluate import EvalContext, evaluate, render, render_parts, to_text
from flowops.expr.types import INTEGER, STRING, make_object
from flowops.model.base import Model, doc, match_regex
from flowops.model.pin import Pin
from flowops.steps.kind import CheckContext, Effects, StepCheckResult, StepKind, TemplateField
from flowops.steps.mocks import merge_defaults
from flowops.steps.resources import ResourceType
from flowops.steps.runtime import StepError, StepRun
from flowops.steps.template_references import has_runtime_values, try_parse
lazy from flowops.steps.interpreters import find_code

COMMAND = ResourceType("command", is_destination=True, added_rule=("command-added", "it now runs the command {}"))
VariableName = Annotated[str, *match_regex(r"[^=\x00]+", "the name of an environment variable")]


class CommandSpec(Model):
    """A program and its arguments."""

    argv: list[str] = doc("The program as a literal, then its arguments. No shell is used.", min_length=1)
    stdin: str | None = doc("The program's standard input. Default: none.", None)
    env: dict[VariableName, str] = doc("Environment variables, added to a minimal set. May read secrets.", dict)
    cwd: str | None = doc("The working directory, relative to the project root.", None)
    accept_exit: list[int] = doc("The exit codes that count as success.", lambda: [0], min_length=1)


class CommandRequest(NamedTuple):
    """A rendered command, ready for its connector to start."""

    argv: list[str]
    stdin: str | None
    env: dict[str, str]
    cwd: str | None

    @property
    def channel(self) -> str:
        return "command"

    def to_json(self) -> JsonObject:
        return self._asdict()


def list_fields(spec: CommandSpec) -> Iterator[TemplateField]:
    for index, argument in enumerate(spec.argv[1:], 1):
        yield TemplateField(("argv", index), argument)
    for key in ("stdin", "cwd"):
        if (text := getattr(spec, key)) is not None:
            yield TemplateField((key,), text)
    if spec.env:
        yield TemplateField(("env",), spec.env, "value", secrets=True)


def _check_program(spec: CommandSpec, context: CheckContext) -> None:
    program = spec.argv[0]
    template = try_parse(program)
    if template is None or not template.literal:
        context.report("unsafe-command", "the program must be a literal: it may not contain an expression", ("argv", 0))
    elif not program or (" " in program and "/" not in program.split(" ")[0]):
        note = "there is no shell, so each argument is a separate element: `[git, log, -5]`"
        context.report("schema", f"`{program}` is not the name of a program", ("argv", 0), note=note)
    elif "/" not in program and has_runtime_values(spec.env.get("PATH")):
        context.report("unsafe-command", f"a value in `PATH` would choose which `{program}` runs", ("env", "PATH"))
    elif "/" in program and not program.startswith("/") and has_runtime_values(spec.cwd):
        context.report("unsafe-command", f"a value in `cwd` would choose which `{program}` runs", ("cwd",))


def _check_code(spec: CommandSpec, context: CheckContext) -> None:
    sources = iter_strings({"argv": spec.argv, "stdin": spec.stdin, "env": spec.env})
    unreported = {key_path for key_path, source in sources if has_runtime_values(source)}
    for program, key_path, safe_form in find_code(spec.argv, spec.stdin or "") if unreported else ():
        if key_path in unreported:
            unreported.remove(key_path)
            message = f"`{program}` would run a value as code"
            context.report("unsafe-command", message, key_path, warning=True, note=safe_form)


def check(spec: CommandSpec, context: CheckContext) -> StepCheckResult:
    _check_program(spec, context)
    _check_code(spec, context)
    result = make_object({"stdout": STRING, "stderr": STRING, "exit_code": INTEGER})
    return StepCheckResult(
        result, Effects(writes=True, external=True, resources=frozenset([COMMAND.make_ref(spec.argv[0])]))
    )


def _render_argv(sources: list[str], context: EvalContext) -> list[str]:
    """Render the arguments, rejecting a value that would be parsed as an option."""
    argv = [sources[0]]
    for index, source in enumerate(sources[1:], 1):
        parts = render_parts(source, context)
        prefix = "".join(part.text for part in takewhile(lambda part: part.origin in ("literal", "trusted"), parts))
        argv.append("".join(part.text for part in parts))
        if not prefix.strip("-") and argv[-1].startswith(f"{prefix}-") and "--" not in sources[:index]:
            raise StepError(
                f"a value would start argument {index} with `-`, which is allowed only after a literal `--`"
            )
    return argv


def _render_cwd(source: str, context: EvalContext) -> str:
    """Render `cwd`, rejecting a value that would leave the directory that the template names."""
    parts = render_parts(source, context)
    trusted = "".join(part.text if part.origin in ("literal", "trusted") else "x" for part in parts)
    directory = "".join(part.text for part in parts)
    if directory.split("/").count("..") > trusted.split("/").count(".."):
        raise StepError("a value would put `..` in `cwd`")
    if directory.startswith("/") and not trusted.startswith("/"):
        raise StepError("a value would start `cwd` with `/`, outside the project's root")
    return directory


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"


async def run(spec: CommandSpec, step: StepRun) -> JsonObject:
    context = step.context
    request = CommandRequest(
        _render_argv(spec.argv, context),
        spec.stdin and render(spec.stdin, context),
        {name: to_text(value) for name, value in evaluate(spec.env, context).items()},
        spec.cwd and _render_cwd(spec.cwd, context),
    )
    if any("\0" in text for text in (*request.argv, *request.env.values(), request.cwd or "")):
        raise StepError("an argument, `env` or `cwd` would contain a NUL character")
    response: JsonObject = await step.send(request)
    code = response["exit_code"]
    if code not in spec.accept_exit:
        output = {key: response[key] for key in ("stdout", "stderr")}
        message = f"`{spec.argv[0]}` {describe_exit(code)}"
        raise StepError(message, delivery="answered", transient=True, withheld=output, details={"exit_code": code})
    return response


def mock(spec: CommandSpec, response: Json, pins: Mapping[str, Pin]) -> JsonObject:
    return merge_defaults(response, {"stdout": "", "stderr": "", "exit_code": 0})


KIND = StepKind(
    "command",
    "Runs a program, with no shell. The step's value is `{stdout, stderr, exit_code}`.",
    CommandSpec,
    list_fields,
    check,
    run,
    mock=mock,
    resource_types=(COMMAND,),
    connector="flowops.connectors.command:CommandConnector",
    command_line=lambda spec: (spec.cwd, spec.argv),
)

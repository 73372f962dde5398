"""`flowops run`."""

import json
from contextlib import suppress
from pathlib import Path
lazy import asyncio

import click

from flowops._utils import progress
from flowops._utils.json import JsonObject
from flowops._utils.suggestions import find_closest
from flowops.cli.arguments import parse_arguments
from flowops.cli.context import compile_project, print_json, to_project_path
from flowops.cli.examples import format_examples
from flowops.cli.hints import HintedCommand
from flowops.errors import FlowopsError
from flowops.source.layout import FLOWS, TEST_SUFFIXES, is_hidden, is_test
lazy from flowops._utils.shutdown import list_termination_signals
lazy from flowops.bundle.lockfile import Tool, TriggerKey
lazy from flowops.cli.terminal_ask import prompt_for_answer
lazy from flowops.cli.tools import find_active_tool
lazy from flowops.engine.call_types import CallOptions, CallOutcome, StepRecord
lazy from flowops.engine.manager import EngineManager
lazy from flowops.flowtests.record import read_tests, save_test
lazy from flowops.flowtests.recorder import RunRecorder
lazy from flowops.lint.reports import sanitize


def _build_hint(error: click.UsageError, raw_arguments: list[str]) -> str | None:
    if isinstance(error, click.NoSuchOption) and error.option_name.startswith("--"):
        # click would offer --trace for --name.
        closest_option = find_closest(
            error.option_name[2:], (option.lstrip("-") for option in error.possibilities or ())
        )
        suggestion = f" Did you mean '--{closest_option}'?" if closest_option else ""
        return f"There is no {error.option_name}.{suggestion} A tool's own arguments are given as `-a KEY=VALUE`."
    if isinstance(error, click.MissingParameter) and "--record" in raw_arguments:
        return "Name the TOOL before --record, which takes the word after it for a FILE."
    return None


@click.command(
    cls=HintedCommand,
    hint=_build_hint,
    epilog=format_examples(
        "flowops run say_hello -a name=Ada",
        'flowops run say_hello --args \'{"name": "Ada"}\' --json',
        "flowops run say_hello --trace",
        "flowops run say_hello -a name=Ada --record  # keep the run as a test",
    ),
)
@click.argument("tool")
@click.option(
    "-a",
    "--arg",
    "pairs",
    multiple=True,
    metavar="KEY=VALUE",
    help="One argument; an array or object as JSON. Repeat -a for each.",
)
@click.option("--args", "as_object", metavar="JSON", help="The arguments as a JSON object.")
@click.option("--json", "as_json", is_flag=True, help="Print the MCP result.")
@click.option("--trace", is_flag=True, help="Show each step's output on stderr, with secrets redacted.")
@click.option(
    "--record",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Add the run to a file of flow tests, with secrets redacted. Default: the one beside the flow.",
)
def command(
    tool: str, pairs: tuple[str, ...], as_object: str | None, as_json: bool, trace: bool, record: str | None
) -> None:
    """Call one tool.

    Nothing is mocked: its steps send real requests. `flowops list` shows the tools.
    """
    project = compile_project()
    called_tool = find_active_tool(project, tool)
    arguments = parse_arguments(pairs, as_object, called_tool.inputSchema)
    manager = project.create_engine()
    if record is None:
        outcome = asyncio.run(_call(manager, None, called_tool.key, arguments, trace))
        _print_outcome(outcome, as_json)
    else:
        outcome = _record_run(manager, called_tool, arguments, record, as_json=as_json, trace=trace)
    if outcome.code:
        raise SystemExit(1)


def _record_run(
    manager: EngineManager, tool: Tool, arguments: JsonObject, path: str, *, as_json: bool, trace: bool
) -> CallOutcome:
    root = manager.environment.root
    file = to_project_path(root, Path(path), must_exist=False) if path else Path(FLOWS, tool.flow + TEST_SUFFIXES[0])
    if file.parts[:1] != (FLOWS,) or not is_test(file.name) or any(map(is_hidden, file.parts)):
        raise FlowopsError(f"`flowops test` would not find {path}: name a file like {FLOWS}/NAME{TEST_SUFFIXES[0]}")
    read_tests(manager.environment, root / file)  # reject an invalid test file before the run sends anything
    recorder = RunRecorder(manager)
    outcome = asyncio.run(_call(manager, recorder, tool.key, arguments, trace))
    _print_outcome(outcome, as_json)
    name, failures = save_test(root / file, recorder, tool, arguments, outcome)
    click.echo(f'Saved "{name}" in {file}. It holds what the upstreams sent: read it before you commit.', err=True)
    for failure in failures:
        click.echo(f"warning: the saved test fails as it is: {sanitize(failure.message)}", err=True)
    return outcome


def _print_outcome(outcome: CallOutcome, as_json: bool) -> None:
    if as_json:
        print_json(outcome.result)
    elif outcome.code:
        click.echo(f"{outcome.code}: {outcome.result['content'][0]['text']}", err=True)
    else:
        for block in outcome.result["content"]:
            click.echo(_format_block(block).removesuffix("\n"), color=True)  # keep ANSI codes in a pipe


async def _call(
    manager: EngineManager, recorder: RunRecorder | None, key: TriggerKey, arguments: JsonObject, trace: bool
) -> CallOutcome:
    running: set[str] = set()

    def on_step(record: StepRecord) -> None:
        (running.add if record.status == "running" else running.discard)(record.path)
        if trace and record.status != "running":
            detail = json.dumps(record.output, ensure_ascii=False) if record.status == "done" else record.error or ""
            line = f"{record.path} ({record.kind}) {record.status} in {record.duration * 1000:.1f} ms  {detail}"
            with suppress(OSError), progress.pause():  # a closed terminal or pipe must not stop the run
                click.echo(line.rstrip(), err=True)

    options = CallOptions(prompt_for_answer, on_step=on_step, trace=trace)
    call = asyncio.ensure_future((recorder or manager).call(key, arguments, options))
    with suppress(NotImplementedError):  # Windows has only Ctrl-C, for which `asyncio.run` cancels the call
        for number in list_termination_signals():
            asyncio.get_running_loop().add_signal_handler(number, call.cancel)
    with progress.show_progress(lambda: f"Running {', '.join(sorted(running))}".rstrip()):
        try:
            return await call
        except asyncio.CancelledError:
            raise click.Abort from None
        finally:
            await manager.aclose()


def _format_block(block: JsonObject) -> str:
    content = block.get("resource", block)
    if "text" in content:
        return str(content["text"])
    return f"[{block['type']}: {content.get('mimeType') or content['uri']}; --json shows its data]"

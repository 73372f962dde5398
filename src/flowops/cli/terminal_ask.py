"""Prompts for the answer to an `ask` step at the terminal."""

import asyncio
import sys
import threading
from concurrent.futures import Future

import click

from flowops._utils import progress
from flowops._utils.json import JsonObject
from flowops.cli.arguments import parse_value
from flowops.engine.arguments import ArgumentValidator
from flowops.lint.reports import sanitize
from flowops.model.parameter import get_branches
from flowops.steps.runtime import Answer, Question, StepError


async def prompt_for_answer(question: Question) -> Answer:
    # A daemon thread, unlike an executor's, lets the process end while a prompt is still open.
    answer: Future[Answer] = Future()
    answer.set_running_or_notify_cancel()
    with progress.pause():
        threading.Thread(target=lambda: answer.set_result(_prompt_user(question)), daemon=True).start()
        return await asyncio.wrap_future(answer)


def _read_line(prompt: str) -> str | None:
    click.echo(prompt, nl=False, err=True)
    line = sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace") if sys.stdin else ""
    if not line:
        click.echo("\nNo answer can be read, since standard input has ended. That counts as a refusal.", err=True)
    return line.rstrip("\r\n") if line else None


def _list_choices(field: JsonObject) -> list[str]:
    return field.get("enum") or [str(option["const"]) for option in get_branches(field) if "const" in option]


def _prompt_user(question: Question) -> Answer:
    click.echo("\n".join(map(sanitize, question.message.splitlines())), err=True)
    content: JsonObject = {}
    for name, field in question.schema["properties"].items():
        is_required = name in question.schema.get("required", ())
        choices = " / ".join(_list_choices(field.get("items", field)))
        hint = "; ".join(filter(None, [field.get("description"), choices, "" if is_required else "optional"]))
        validator = ArgumentValidator({"type": "object", "properties": {name: field}})
        while True:
            if (text := _read_line(sanitize(f"{name} ({hint or field['type']}): "))) is None:
                return Answer(False)
            if not text and not is_required:
                break
            try:
                content |= validator.validate({name: parse_value(text, field)})
                break
            except StepError as error:
                click.echo(error.message, err=True)
    return Answer((_read_line("Go ahead? [y/N]: ") or "").strip().lower() in ("y", "yes"), content)

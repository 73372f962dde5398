"""Format the summary that `flowops import` prints."""

from collections.abc import Iterator

from flowops.bundle.lockfile import TriggerKey
from flowops.importers.apply import ImportResult
from flowops.importers.draft import ImportNote
from flowops.importers.files import get_flow_path
from flowops.lint.reports import format_count, sanitize

_MAX_FILES = 40
_MAX_LOCATIONS = 3


def format_report(result: ImportResult) -> str:
    sections = (_list_files, _list_blockers, _list_notes, _list_next_steps)
    return "\n\n".join(filter(None, ("\n".join(map(sanitize, section(result))) for section in sections)))


def _list_files(result: ImportResult) -> Iterator[str]:
    tools, inactive_count = {}, 0
    for flow in result.draft.flows:
        names = []
        for trigger in flow.body["triggers"]:
            kind = "inactive" if trigger.get("active") is False else trigger.get("as")
            inactive_count += kind == "inactive"
            names.append(result.analysis.names[TriggerKey(flow.id, trigger["name"])] + (f" ({kind})" if kind else ""))
        tools[get_flow_path(flow)] = ", ".join(names)
    suffix = f"; {format_count(inactive_count, 'tool')} inactive" if inactive_count else ""
    yield f"Imported {format_count(len(tools), 'flow')}{suffix}:"
    paths = result.files[:_MAX_FILES]
    width = max(map(len, paths))
    yield from (f"  {path:{width}}  {tools.get(path, '')}".rstrip() for path in paths)
    if omitted_count := len(result.files) - len(paths):
        yield f"  and {format_count(omitted_count, 'more file')}"


def _collect_notes(result: ImportResult) -> list[ImportNote]:
    return result.draft.notes + [*flow.notes for flow in result.draft.flows]


def _list_blockers(result: ImportResult) -> Iterator[str]:
    if blockers := [note for note in _collect_notes(result) if note.is_blocking]:
        yield "Not translated, so the tools that need it are inactive:"
        yield from (f"  {note.location}: {note.message}" for note in blockers)


def _list_notes(result: ImportResult) -> Iterator[str]:
    by_message: dict[str, list[str]] = {}
    for note in (note for note in _collect_notes(result) if not note.is_blocking):
        by_message.setdefault(note.message, []).append(note.location)
    if by_message:
        yield "Notes:"
    for message, locations in by_message.items():
        yield from (f"  {location}: {message}" for location in locations[:_MAX_LOCATIONS])
        if len(locations) > _MAX_LOCATIONS:
            others = format_count(len(locations) - _MAX_LOCATIONS, "more location")
            yield f"    and the same in {others}, noted in each file"


def _list_next_steps(result: ImportResult) -> Iterator[str]:
    for name, api in result.draft.apis.items():
        var = result.draft.vars.get(f"{name}_url")
        yield f"Set the URL of the API `{name}` in ${var['env']}" if var else f"The API `{name}` is at {api['url']}"
    if secrets := result.draft.secrets:
        yield f"Set these secrets in the environment: {', '.join(secrets)}"
    written = set(result.files)
    if warnings := sum(finding.file in written for finding in result.analysis.findings):
        yield f"`flowops lint` has {format_count(warnings, 'warning')} for the new files."
    if result.analysis.has_errors:
        yield "The project had errors already, so the lock is not updated: fix them and run `flowops compile`."

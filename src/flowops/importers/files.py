"""Serialize a draft to the contents of project files."""

import textwrap
from collections.abc import Iterable, Iterator

from flowops._utils.json import Json, JsonObject
from flowops._utils.progress import track
from flowops.errors import FlowopsError
from flowops.importers.draft import FlowDraft, ImportDraft
from flowops.lint.reports import sanitize
from flowops.source.layout import FLOWS, SETTINGS
from flowops.source.yaml import editor
from flowops.source.yaml.writer import to_yaml
from flowops.steps.kinds.http.connection import APIS
from flowops.steps.settings_file import Settings

_SECTIONS = tuple(Settings.model_fields)
_INVALID_YAML_CHARACTERS = dict.fromkeys([0xFEFF, 0xFFFE, 0xFFFF])


def get_flow_path(flow: FlowDraft) -> str:
    return f"{FLOWS}/{flow.id}.yaml"


def serialize_flows(draft: ImportDraft) -> dict[str, bytes]:
    files = {}
    for flow in track(draft.flows, "Writing YAML"):
        files[get_flow_path(flow)] = _to_comments(_format_notes(flow)) + to_yaml(flow.body)
        if flow.tests:
            files[f"{FLOWS}/{flow.id}.test.yaml"] = _to_comments(flow.test_comments) + to_yaml({"tests": flow.tests})
    files |= {f"{FLOWS}/{path}": text for path, text in draft.files.items()}
    return {path: text.encode() for path, text in files.items()}


def _format_notes(flow: FlowDraft) -> Iterator[str]:
    """Yield the flow's notes as comments for its reviewer."""
    for note in flow.notes:
        part = note.location.removeprefix(flow.location).removeprefix(": ")
        yield ": ".join(filter(None, ["Not imported" if note.is_blocking else "On import", part, note.message]))


def _to_comments(texts: Iterable[str]) -> str:
    wrap = textwrap.TextWrapper(120, initial_indent="# ", subsequent_indent="#   ").wrap
    return "".join(f"{line}\n" for text in texts for line in wrap(sanitize(text).translate(_INVALID_YAML_CHARACTERS)))


def update_settings(content: bytes, draft: ImportDraft, *, force: bool) -> bytes:
    """Add the draft's vars, secrets and APIs, preserving comments, formatting and existing vars."""
    settings = draft.settings
    for name, var in draft.vars.items():
        if name not in settings.vars:
            content = _set_setting(content, ("vars", name), var)
    if new := [name for name in draft.secrets if name not in settings.secrets]:
        content = _set_setting(content, ("secrets",), [*settings.secrets, *new])
    for name, api in draft.apis.items():
        if entry := APIS.get_entries(settings).get(name):
            existing = entry.dump()
            api = _merge_scopes(existing, api)
            if not force and _merge_scopes(api, existing) != api:
                raise FlowopsError(
                    f"{SETTINGS} has another API named `{name}`. Give this one a name with --name, "
                    "or replace that one with --force. Nothing was written."
                )
        content = _set_setting(content, (APIS.section, name), api)
    return content


def _set_setting(content: bytes, path: tuple[str, ...], value: Json) -> bytes:
    later_keys = _SECTIONS[_SECTIONS.index(path[0]) + 1 :]
    return editor.set_value(content, path, value, before=later_keys)


def _merge_scopes(other: JsonObject, api: JsonObject) -> JsonObject:
    """Add the OAuth scopes of `other` to `api`, since more operations may need more scopes."""
    scopes = {*other.get("oauth", {}).get("scopes", ()), *api.get("oauth", {}).get("scopes", ())}
    return api | {"oauth": api["oauth"] | {"scopes": sorted(scopes)}} if scopes and "oauth" in api else api

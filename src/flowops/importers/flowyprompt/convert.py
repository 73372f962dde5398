"""Detect the format of each FlowyPrompt file, and import the files together."""

from collections.abc import Sequence
from pathlib import Path

from flowops._utils.json import JsonObject
from flowops._utils.progress import track
from flowops.errors import FlowopsError
from flowops.importers.draft import ImportDraft
from flowops.importers.flowyprompt import schemas
from flowops.importers.flowyprompt.flows import FlowyPromptConverter
from flowops.importers.flowyprompt.library import TemplateLibrary
from flowops.importers.flowyprompt.templates import add_template_flow, parse_legacy_template, parse_template
from flowops.importers.reading import read_json

_KEYS = ("flows", "nodes", "templates", "template", "results")


def import_flowyprompt(paths: Sequence[Path], draft: ImportDraft) -> None:
    library = TemplateLibrary(draft)
    flows = [(flow, path) for path in paths for flow in _read_file(path, library)]
    for flow, path in track(flows, "Converting flows"):
        FlowyPromptConverter(flow, str(path), path.stem, library, draft).convert()
    for template in library.templates:
        if template not in library.used:
            add_template_flow(template, draft)
        elif template.value_sets:
            draft.warn(template.location, "its variable sets become tests only when it is imported on its own")


def _read_file(path: Path, library: TemplateLibrary) -> list[JsonObject]:
    """Return the file's flows, and add its templates to `library`."""
    content, location = read_json(path), str(path)
    if not isinstance(content, dict) or not any(key in content for key in _KEYS):
        keys = ", ".join(_KEYS)
        raise FlowopsError(f"{path} is not a FlowyPrompt file: expected an object with one of the keys {keys}")
    # A backup of everything has both lists, and either may be empty.
    if "templates" in content and (content["templates"] or not content.get("flows")):
        schemas.TEMPLATES.check(content, location)
        for template in content["templates"]:
            title = template.get("title") or path.stem
            library.add(parse_template(template, f'{location}: template "{title}"', path.stem), path.stem)
        if not content.get("flows"):
            return []
    if "flows" in content:
        schemas.FLOWS.check(content, location)
        return list(content["flows"])
    if "nodes" in content:
        schemas.FLOW.check(content, location)
        return [content]
    if "template" in content:
        schemas.TEMPLATE.check(content, location)
        library.add(parse_template(content, location, path.stem), path.stem)
    else:
        schemas.LEGACY_TEMPLATE.check(content, location)
        library.add(parse_legacy_template(content, location, path.stem), path.stem)
    return []

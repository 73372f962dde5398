"""Import Manifest flows together, so that calls between them are preserved."""

import json
from collections.abc import Sequence
from pathlib import Path

from flowops._utils.progress import track
from flowops.importers.draft import ImportDraft, find_secret_names
from flowops.importers.manifest import schemas
from flowops.importers.manifest.flows import FlowBuilder
from flowops.importers.manifest.graph import EntryPoint, ManifestFlow, UntranslatableError
from flowops.importers.reading import read_json


def import_manifest(paths: Sequence[Path], draft: ImportDraft) -> None:
    importer = _ManifestImporter(draft)
    for path in paths:
        content = read_json(path)
        (schemas.FLOWS if isinstance(content, list) else schemas.FLOW).check(content, str(path))
        draft.named_secrets |= find_secret_names(json.dumps(content, ensure_ascii=False).encode())
        for source in content if isinstance(content, list) else [content]:
            importer.add_source(ManifestFlow(source, str(path)))
    importer.convert_flows()


class _ManifestImporter:
    def __init__(self, draft: ImportDraft) -> None:
        self._builders: dict[EntryPoint, FlowBuilder] = {}
        self._draft = draft
        self._targets: dict[str | None, EntryPoint] = {}

    def add_source(self, source: ManifestFlow) -> None:
        if source.id is not None and source.id in self._targets:
            self._draft.warn(source.location, "it is left out: a flow with its id was given before")
            return
        if source.id is not None:
            triggers = [entry for entry in source.entries if entry.button is None]
            self._targets[source.id] = next((entry for entry in triggers if entry.active), triggers[0])
        # A flow file has views or returns, never both.
        groups: dict[bool, list[EntryPoint]] = {}
        for entry in source.entries:
            groups.setdefault(entry.has_views, []).append(entry)
        for position, (has_views, entries) in enumerate(groups.items()):
            name = f"{source.name} {'views' if has_views else 'text'}" if position else source.name
            flow = self._draft.add_flow(name, source.location)
            flow.keeps_tool_names = True
            if position:
                flow.warn(f"a flow gives views or text, never both, so some of its triggers are in `{flow.id}`")
            builder = FlowBuilder(source, entries, flow, self._draft, self._get_call_target, self._convert_callee)
            self._builders |= dict.fromkeys(entries, builder)
        first = self._builders[source.entries[0]].flow
        for message in source.notes:
            first.warn(message)
        for node in source.order:
            if not any(node in entry.path for entry in source.entries):
                first.warn(f"it is left out: {source.unreachable_reason}", str(node))

    def convert_flows(self) -> None:
        """Convert all steps before any view, since a button passes the values that its target nodes read."""
        builders = list(dict.fromkeys(self._builders.values()))
        for builder in track(builders, "Converting flows"):
            builder.add_steps()
        for builder in builders:
            builder.add_views(self._builders)
        while any(builder.disable_dependents() for builder in builders):
            pass
        for builder in builders:
            builder.source.disable_unreachable_buttons()
            builder.build_body()

    def _get_call_target(self, flow_id: str | None) -> EntryPoint:
        if not flow_id:
            raise UntranslatableError("it names no flow to call")
        if flow_id not in self._targets:
            reason = f"it calls the flow `{flow_id}`, which is not among the files; import them together"
            raise UntranslatableError(reason)
        return self._targets[flow_id]

    def _convert_callee(self, entry: EntryPoint) -> FlowBuilder:
        """Convert a callee's steps before its caller's, since doing so may add parameters to it."""
        builder = self._builders[entry]
        if builder.is_adding_steps:
            raise UntranslatableError(f'its call to "{builder.source.name}" would close a cycle')
        builder.add_steps()
        return builder

"""The operations of `flowops mcp`, on the `servers` in flowops.yaml and their pins."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
lazy import asyncio
lazy from asyncio import Future

from flowops._utils import progress
from flowops._utils.json import to_file_bytes
from flowops._utils.suggestions import make_unknown_name_error
from flowops.analysis.dependency_tracker import MAX_GENERATED_BYTES, load_pin
from flowops.analysis.result import Analysis
from flowops.analysis.settings_check import check_settings
from flowops.errors import FlowopsError
from flowops.importers.mcp_config import ImportedServer
from flowops.lint.registry import RULES
from flowops.lint.reports import as_text
from flowops.model.pin import Pin, find_tool_breaks
from flowops.model.settings import Limits
from flowops.source.atomic import write_in_project
from flowops.source.layout import SETTINGS, get_pin_path, reject_misnamed_settings
from flowops.source.tree import DiskTree, UnreadableError
from flowops.source.yaml import editor
from flowops.source.yaml.document import SourceDocument
from flowops.steps.kinds.mcp import SERVERS, Server
from flowops.steps.settings_file import Settings
from flowops.steps.template_references import list_secret_names
lazy from flowops.connectors.mcp.sync import fetch_pin

_MAX_CONCURRENT_SYNCS = 4  # more would slow each other's startup within the same timeout


def _parse_settings(content: bytes) -> Settings:
    checked = check_settings(content or None, RULES)
    if errors := [finding for finding in checked.findings if finding.severity == "error"]:
        raise FlowopsError(f"{SETTINGS} has errors:\n\n{as_text(errors)}")
    return checked.settings


class ServerEditor:
    """Edits upstream servers and their pins. It reads only the settings, since flows fail lint without a pin."""

    def __init__(self, root: Path) -> None:
        reject_misnamed_settings(root)
        self._root = root
        self._content = self._read_file(SETTINGS, Limits().file_bytes) or b""
        self.settings = _parse_settings(self._content)

    @property
    def entries(self) -> Mapping[str, Server]:
        return SERVERS.get_entries(self.settings)

    def check_name(self, name: str) -> str:
        """Return `name`, or raise FlowopsError if no server has it."""
        if name not in self.entries:
            raise make_unknown_name_error("server", name, list(self.entries))
        return name

    def read_stored_pin(self, name: str) -> Pin | None:
        content = self._read_file(get_pin_path(name), MAX_GENERATED_BYTES)
        return None if content is None else load_pin(SourceDocument(get_pin_path(name), content)).pin

    def fetch_pins(
        self, names: list[str], settings: Settings, environ: Mapping[str, str], timeout: float
    ) -> dict[str, Future[Pin]]:
        """List the servers' tools concurrently. Each future holds a pin or an error."""

        semaphore, pending = asyncio.Semaphore(_MAX_CONCURRENT_SYNCS), dict.fromkeys(names)

        async def fetch_one(name: str) -> Pin:
            try:
                async with semaphore:
                    return await fetch_pin(name, settings, self._root, environ, timeout)
            finally:
                del pending[name]

        async def fetch_all() -> dict[str, Future[Pin]]:
            futures = {name: asyncio.ensure_future(fetch_one(name)) for name in pending}
            await asyncio.gather(*futures.values(), return_exceptions=True)
            return dict(futures)

        with progress.show_progress(lambda: f"Waiting for {', '.join(f'`{name}`' for name in list(pending))}"):
            return asyncio.run(fetch_all())

    def save_pin(self, name: str, pin: Pin) -> None:
        is_stored = self.read_stored_pin(name) is not None
        write_in_project(self._root, get_pin_path(name), to_file_bytes(pin.dump()), was_read=is_stored)

    def add(self, server: ImportedServer, timeout: float | None) -> Pin | None:
        """Add a server. With a `timeout` it is pinned first, and nothing is written unless it responds."""
        content = self._content
        for name, var in server.vars.items():
            content = editor.set_value(content, ("vars", name), var)
        for name in server.secrets:
            content = editor.append(content, ("secrets",), name)
        content = editor.set_value(content, (SERVERS.section, server.name), server.entry)
        settings, pin = _parse_settings(content), None
        if timeout is not None:
            environ = {**os.environ, **{name: value for name, value in server.secrets.items() if value}}
            pin = self.fetch_pins([server.name], settings, environ, timeout)[server.name].result()
            if (self._read_file(SETTINGS, len(self._content)) or b"") != self._content:
                raise FlowopsError(
                    f"{SETTINGS} was changed while the server started, and that change is kept. Try again."
                )
            self.save_pin(server.name, pin)
        self._save_settings(content)
        return pin

    def remove(self, name: str, analysis: Analysis) -> list[str]:
        """Remove a server and the secrets that only it used, which `serve` would still require. Return those."""
        content = editor.delete(self._content, (SERVERS.section, name))
        rest = _parse_settings(content).model_dump_json(exclude={"secrets"})
        texts = "\n".join([rest, *(flow.document.content.decode(errors="replace") for flow in analysis.flows.values())])
        referenced = list_secret_names(self.entries[name].dump())
        unused = [each for each in self.settings.secrets if each in referenced and not re.search(rf"\b{each}\b", texts)]
        for index, secret in reversed(list(enumerate(self.settings.secrets))):
            if secret in unused:
                content = editor.delete(content, ("secrets", index))
        has_pin = self._read_file(get_pin_path(name), 0) is not None  # rejects a link that leaves the project
        self._save_settings(content)
        if has_pin:
            (self._root / get_pin_path(name)).unlink()
        return unused

    def _read_file(self, path: str, limit: int) -> bytes | None:
        try:
            return DiskTree(self._root).read(path, limit)
        except UnreadableError as error:
            raise FlowopsError(str(error)) from error

    def _save_settings(self, content: bytes) -> None:
        write_in_project(self._root, SETTINGS, content, was_read=bool(self._content))
        self._content, self.settings = content, _parse_settings(content)


def find_calling_flows(analysis: Analysis, server: str) -> list[str]:
    """Return the ids of the flows that call `server`."""
    return [
        flow_id
        for flow_id, checked in analysis.flows.items()
        if checked.flow
        and any(step.kind.connection is SERVERS and step.spec.server == server for step in checked.flow.steps.values())
    ]


def describe_drift(old: Pin, new: Pin) -> Iterator[str]:
    """Yield a line for each tool that differs between two pins."""
    for name in sorted(old.tools.keys() | new.tools.keys()):
        before, after = old.tools.get(name), new.tools.get(name)
        if before is None:
            yield f"added: {name}"
        elif reasons := find_tool_breaks(before, after):
            yield f"incompatible: {name}: {'; '.join(reasons)}"
        elif after is not None and to_file_bytes(before.dump()) != to_file_bytes(after.dump()):
            yield f"compatible: {name}"

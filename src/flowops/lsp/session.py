"""The state of one client connection: its projects, open files and published diagnostics."""

import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from flowops import __version__
from flowops.diagnostics import Finding
from flowops.errors import FlowopsError
from flowops.lsp.diagnostics import to_diagnostic
from flowops.lsp.project import EditorProject
from flowops.source.layout import find_root

# Long enough to read the messages queued during the last analysis, so that a burst of edits is linted once.
DEBOUNCE_SECONDS = 0.003
# Not every client reports file changes, so the disk is rescanned after this much idle time.
IDLE_SECONDS = 0.5


class FlowopsServer(LanguageServer):
    """Tracks open files, and lints their projects after each change."""

    def __init__(self) -> None:
        # Full sync, since pygls applies partial edits to lines that it also splits at form feeds and U+2028.
        super().__init__("flowops", __version__, types.TextDocumentSyncKind.Full)
        self._projects: dict[Path, EditorProject] = {}
        self._uris: dict[Path, str] = {}  # in the client's encoding
        self._published: dict[EditorProject, dict[str, list[Finding]]] = {}  # by file
        self._pending: dict[EditorProject, set[str]] = {}  # edited files, by project awaiting lint
        self._timer: asyncio.TimerHandle | None = None
        self._disk_checks: dict[EditorProject, asyncio.Task[None]] = {}

    def locate_file(self, uri: str) -> tuple[EditorProject, str] | None:
        """Return the file's project and relative path, or None if it is in no project."""
        path = Path(to_fs_path(uri) or "")
        for directory in path.parents if path.is_absolute() else ():
            with suppress(FlowopsError):
                root = find_root(directory)
                self._uris[path] = uri
                if root not in self._projects:
                    self._projects[root] = EditorProject(root)
                self._schedule_disk_check(self._projects[root])
                return self._projects[root], path.relative_to(root).as_posix()
        return None

    def get_uri(self, project: EditorProject, file: str) -> str:
        return self._uris.get(project.root / file) or (project.root / file).as_uri()

    def update_buffer(self, uri: str, text: str | None) -> None:
        """Set a file's unsaved text, or close the file if `text` is None, and schedule linting."""
        if located := self.locate_file(uri):
            project, file = located
            project.set_text(file, text)
            self._schedule_lint(project, file)

    def invalidate_disk(self) -> None:
        for project in self._projects.values():
            project.invalidate_disk()
            self._schedule_lint(project)

    def _schedule_disk_check(self, project: EditorProject) -> None:
        async def check() -> None:
            await asyncio.sleep(IDLE_SECONDS)
            if await asyncio.to_thread(project.has_disk_changed):
                project.invalidate_disk()
                self._schedule_lint(project)

        if project in self._disk_checks:
            self._disk_checks[project].cancel()
        self._disk_checks[project] = asyncio.create_task(check())

    def _schedule_lint(self, project: EditorProject, *edited_files: str) -> None:
        self._pending.setdefault(project, set()).update(edited_files)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(DEBOUNCE_SECONDS, self._lint_pending)

    def _lint_pending(self) -> None:
        while self._pending:
            try:
                self._publish_diagnostics(*self._pending.popitem())
            except FlowopsError as error:
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, str(error)))

    def _publish_diagnostics(self, project: EditorProject, edited_files: set[str]) -> None:
        """Publish versioned diagnostics for each edited file, and for other files whose findings changed."""
        current: dict[str, list[Finding]] = {}
        for finding in project.collect_findings():
            current.setdefault(finding.file, []).append(finding)
        previous, self._published[project] = self._published.get(project, {}), current
        changed = [file for file in current | previous if current.get(file) != previous.get(file)]
        for file in dict.fromkeys([*edited_files, *changed]):
            uri, document = self.get_uri(project, file), project.read_document(file)
            codec, open_document = self.workspace.position_codec, self.workspace.text_documents.get(unquote(uri))
            diagnostics = [to_diagnostic(finding, document, codec) for finding in current.get(file, ())]
            version = open_document.version if open_document else None
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))

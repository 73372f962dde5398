"""A project's files on disk, overlaid with the editor's unsaved buffers."""

import json
import posixpath
from contextlib import suppress
from pathlib import Path

from flowops._utils.json import Json
from flowops.analysis.dependency_tracker import MAX_GENERATED_BYTES
from flowops.analysis.result import Analysis
from flowops.analysis.settings_check import check_settings
from flowops.analysis.workspace import Workspace
from flowops.api import Project
from flowops.diagnostics import Finding, KeyPath
from flowops.expr.check import TypeScope
from flowops.lint.registry import RULES
from flowops.lsp.cursor import Cursor
from flowops.source import layout
from flowops.source.tree import DiskTree, MemoryTree, Snapshot, UnreadableError
from flowops.source.yaml.document import SourceDocument

# Replaces the incomplete template at the cursor, so that lint can parse it and compute its scope.
_PLACEHOLDER = "{{ now }}"


class EditorProject:
    """Analyzes a project. Disk reads are cached between keystrokes, since they dominate in a large project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._buffers: dict[str, bytes] = {}
        self._workspace = Workspace(RULES)
        self._disk = Snapshot(DiskTree(root))
        self._project: Project | None = None

    def set_text(self, file: str, text: str | None) -> None:
        """Set the buffer of `file`, or remove it if `text` is None."""
        if text is None or file not in self._buffers:
            self.invalidate_disk()
        if text is None:
            self._buffers.pop(file, None)
        else:
            self._buffers[file] = text.encode(errors="replace")
        self._project = None

    def invalidate_disk(self) -> None:
        self._disk, self._project = Snapshot(DiskTree(self.root)), None

    def has_disk_changed(self) -> bool:
        """Return whether the disk differs from the snapshot. Safe to call from another thread."""
        return not self._disk.matches(DiskTree(self.root))

    def _get_project(self) -> Project:
        if self._project is None:
            self._project = Project(self.root, MemoryTree(self._buffers, self._disk), self._workspace)
        return self._project

    def analyze(self) -> Analysis:
        return self._get_project().analysis

    def collect_findings(self) -> list[Finding]:
        """Return the findings of the project and of its open test files."""
        project = self._get_project()
        tests = {file: content for file, content in self._buffers.items() if layout.is_test(file)}
        return project.analysis.findings + (project.lint_tests(MemoryTree(tests)) if tests else [])

    def read_document(self, file: str) -> SourceDocument:
        """Return the file's document, which is empty if the file is missing or unreadable."""
        content = None
        with suppress(UnreadableError, ValueError):
            content = MemoryTree(self._buffers, DiskTree(self.root)).read(file, MAX_GENERATED_BYTES)
        return SourceDocument(file, content or b"")

    def get_scopes(self, cursor: Cursor) -> list[TypeScope]:
        """Return the variable scope of the template at the cursor, for each trigger."""
        if cursor.template_file:
            overrides = {cursor.template_file: _PLACEHOLDER.encode()}
        else:
            data = _with_placeholder(cursor.data, cursor.path)
            overrides = {cursor.file: json.dumps(data, ensure_ascii=False).encode()}
        if cursor.file == layout.SETTINGS:
            return [TypeScope(check_settings(overrides[cursor.file], RULES).names)]
        flow_id = layout.to_flow_id(cursor.file)
        if not layout.is_flow(cursor.file) or flow_id not in self.analyze().flows:
            return []
        texts = self._workspace.list_scoped_templates(flow_id, overrides)
        return [text.scope for text in texts if text.path[: len(cursor.path)] == cursor.path]

    def find_template_cursor(self, document: SourceDocument, offset: int) -> Cursor | None:
        """Return a cursor at the `file` key of the first flow that uses `document` as a template."""
        name, overrides = posixpath.basename(document.path).encode(), {document.path: _PLACEHOLDER.encode()}
        for flow in (flow for flow in self.analyze().flows.values() if name in flow.document.content):
            for text in self._workspace.list_scoped_templates(flow.id, overrides):
                if text.template_file and text.template_file.path == document.path:
                    data = flow.flow.dump() if flow.flow else None
                    before, after = document.text[:offset], document.text[offset:]
                    return Cursor(flow.document.path, text.path, False, before, after, data, False, document.path)
        return None


def _with_placeholder(value: Json, path: KeyPath) -> Json:
    if not path:
        return _PLACEHOLDER
    copy = value.copy()
    copy[path[0]] = _with_placeholder(value[path[0]], path[1:])
    return copy

"""The canvas's only writes: flows and their tests, after validation, and the lock."""

import os
from collections import Counter
from pathlib import Path
from typing import Literal

from flowops._utils.suggestions import format_choices
from flowops.api import Project
from flowops.diagnostics import Finding, KeyPath
from flowops.errors import FlowopsError
from flowops.model.base import Model, doc
from flowops.refactor import rename_dependents
from flowops.refactor.edits import FlowEdit, apply_edit
from flowops.refactor.rename_dependents import FileChanges
from flowops.source.atomic import write_in_project
from flowops.source.layout import FLOWS, LOCK, is_flow, is_test
from flowops.source.tree import DiskTree, MemoryTree
from flowops.source.yaml.document import SourceDocument
from flowops.ui.errors import ApiError
from flowops.ui.project import CanvasProject, ProjectState
from flowops.ui.view_models import hash_content


class SectionEdit(FlowEdit):
    """An edit as the page sends it: of one entry in a top-level section."""

    section: Literal["triggers", "returns", "views", "output"] = doc("The flow's top-level key.")
    index: int = doc("The entry's index in the section.", 0, ge=0)

    def get_path(self) -> KeyPath:
        if self.section == "output" and self.action != "delete":
            raise FlowopsError("`output` can only be deleted here; edit it in the file.")
        return (self.section,) if self.section == "output" or self.action == "add" else (self.section, self.index)


class SaveRequest(Model):
    """The body of a request that saves an edit."""

    flow: str = doc("The flow's id.")
    version: str = doc("The hash of the file content that the edit is based on.")
    edit: SectionEdit = doc("The change.")
    allow_errors: bool = doc("Whether to save even if the edit adds errors.", False)


def save_edit(project: CanvasProject, state: ProjectState, request: SaveRequest) -> str:
    """Apply the edit to the flow and its dependents, update the lock, and return a message for the user."""
    checked = state.get_flow(request.flow)
    document = checked.document
    if hash_content(document.content) != request.version:
        raise _create_stale_error(document)
    content, rename = apply_edit(checked, request.edit.get_path(), request.edit)
    if content == document.content:
        return "Nothing to change."
    changes = {document: content} | (rename_dependents.rename_in_callers(state.analysis, rename) if rename else {})
    edited = project.analyze(MemoryTree({each.path: new for each, new in changes.items()}, state.snapshot))
    analysis = edited.analysis
    added = _find_new_errors(state.analysis.errors, analysis.errors)
    if rename:
        tests = rename_dependents.find_test_files(state.analysis, DiskTree(project.root), rename)
        changes |= rename_dependents.rename_in_tests(tests, state.analysis, analysis, rename)
        added += _check_tests(tests, state, edited, changes)
        reported = {(error.file, error.line) for error in added}
        outdated = rename_dependents.check_template_files(state.analysis, content, rename)
        added += [each for each in outdated if (each.file, each.line) not in reported]
    if added and not request.allow_errors:
        raise ApiError("errors", "Not saved: this edit would add errors.", added)
    _write_changes(project.root, changes)
    message = f"Saved {format_choices(each.path for each in changes)}"
    try:
        is_lock_changed = update_lock(edited)
    except FlowopsError as error:
        return f"{message}, but not the lock: {error}"
    return f"{message}{' and updated the lock' if is_lock_changed else ''}."


def _create_stale_error(document: SourceDocument) -> ApiError:
    return ApiError("stale", f"Not saved: {document.path} changed on disk meanwhile. It has been reloaded.")


def _check_tests(tests: list[SourceDocument], before: Project, after: Project, changes: FileChanges) -> list[Finding]:
    if not tests:
        return []
    old_errors = before.lint_tests(MemoryTree({test.path: test.content for test in tests}))
    new_errors = after.lint_tests(MemoryTree({test.path: changes.get(test, test.content) for test in tests}))
    return _find_new_errors(old_errors, new_errors)


def _write_changes(root: Path, changes: FileChanges) -> None:
    """Verify that every file is unchanged on disk, then write them all."""
    disk = DiskTree(root)
    for document in changes:
        is_same_type = is_test if is_test(document.path) else is_flow
        if not (real_path := _resolve_path(root, document.path)).startswith(f"{FLOWS}/") or not is_same_type(real_path):
            noun = "flow test" if is_test(document.path) else "flow"
            raise FlowopsError(f"{document.path} is a link to a file that is not a {noun}, so it is not edited here.")
        if disk.read(document.path, len(document.content)) != document.content:
            raise _create_stale_error(document)
    for document, content in changes.items():
        write_in_project(root, document.path, content, was_read=True)


def update_lock(project: Project) -> bool:
    """Write the lock; return whether it changed."""
    if project.analysis.has_errors:
        raise FlowopsError("it can be updated once the project has no errors.")
    if _resolve_path(project.root, LOCK) != LOCK:
        raise FlowopsError(f"{LOCK} is a link; run `flowops compile` to write through it.")
    return project.write_lock()


def _resolve_path(root: Path, path: str) -> str:
    return Path(os.path.relpath((root / path).resolve(), root.resolve())).as_posix()


def _find_new_errors(before: list[Finding], after: list[Finding]) -> list[Finding]:
    """Return the errors that `after` adds, compared by message because an edit shifts line numbers."""
    counts = Counter((error.file, error.rule, error.message) for error in before)
    added = []
    for error in after:
        counts[error.file, error.rule, error.message] -= 1
        if counts[error.file, error.rule, error.message] < 0:
            added.append(error)
    return added

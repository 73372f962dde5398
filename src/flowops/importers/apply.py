"""Run an importer: lint its output in memory, and write it only if it adds no error."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from flowops._utils.json import to_file_bytes
from flowops._utils.suggestions import format_choices
from flowops.analysis.result import Analysis
from flowops.analysis.workspace import Workspace
from flowops.compiler.build import build_bundle, write_lock
from flowops.diagnostics import Finding
from flowops.errors import FlowopsError
from flowops.importers.draft import ImportDraft, find_secret_names
from flowops.importers.files import serialize_flows, update_settings
from flowops.importers.tool_names import assign_tool_names
from flowops.importers.transaction import write_transaction
from flowops.lint.registry import RULES
from flowops.source.layout import LOCK, SETTINGS, YAML_SUFFIXES, reject_misnamed_settings
from flowops.source.tree import DiskTree, MemoryTree, Tree, UnreadableError


class ImportResult(NamedTuple):
    """The outcome of an import."""

    draft: ImportDraft
    files: list[str]
    analysis: Analysis  # of the project including the import
    new_errors: list[Finding]  # if there are any, nothing was written


def run_import(root: Path, convert: Callable[[ImportDraft], None], *, force: bool) -> ImportResult:
    """Fill a draft with `convert`, and write it unless it adds lint errors."""
    reject_misnamed_settings(root)
    workspace, disk = Workspace(RULES), DiskTree(root)
    before = workspace.analyze(disk)
    old_errors = {_get_finding_key(finding) for finding in before.errors}
    for finding in before.errors:
        if finding.file in (SETTINGS, LOCK):
            raise FlowopsError(f"{finding.file}:{finding.line}: {finding.message}. Fix that, then import.")
    draft = ImportDraft(before.settings, {id_: flow.document.content for id_, flow in before.flows.items()})
    try:
        convert(draft)
        assign_tool_names(draft, before)
        files = _compute_changes(draft, disk, force)
    except RecursionError:
        raise FlowopsError("a value in the input files is nested too deeply to import. Nothing was written.") from None
    except UnreadableError as error:
        raise FlowopsError(f"{error}. Nothing was written.") from error
    after = workspace.analyze(MemoryTree(files, base=disk))
    new_errors = [each for each in after.errors if each.file in files or _get_finding_key(each) not in old_errors]
    if not new_errors:
        bundle = None if after.has_errors else build_bundle(after)
        with write_transaction(root, files):
            if bundle:
                write_lock(root, after, bundle)
    return ImportResult(draft, list(files), after, new_errors)


def _compute_changes(draft: ImportDraft, disk: Tree, force: bool) -> dict[str, bytes]:
    """Return content by path, settings first, so that a watching server never loads a flow without its API."""
    files, limit = serialize_flows(draft), draft.settings.limits.file_bytes
    existing = {path: content for path in files if (content := disk.read(path, limit)) is not None}
    # An earlier import may have written the same shared template.
    conflicts = [path for path, old in existing.items() if old != files[path] or path.endswith(YAML_SUFFIXES)]
    if conflicts and not force:
        subject = f"{format_choices(conflicts)} {'exists' if len(conflicts) == 1 else 'exist'}"
        raise FlowopsError(f"{subject} already; use --force to overwrite. Nothing was written.")
    # Drop secrets that only untranslatable steps used, or the server would require them.
    used_secrets = find_secret_names(b"\n".join([*files.values(), to_file_bytes(draft.apis)]))
    draft.secrets = [name for name in draft.secrets if name in used_secrets]
    settings = disk.read(SETTINGS, limit) or b""
    edited = update_settings(settings, draft, force=force)
    return ({SETTINGS: edited} if edited != settings else {}) | files


def _get_finding_key(finding: Finding) -> tuple[str, str, str]:
    return finding.file, finding.rule, finding.message

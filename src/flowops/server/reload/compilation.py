"""Compiling a source tree for the server."""

from pathlib import Path

from flowops.analysis.workspace import Workspace
from flowops.api import Project
from flowops.bundle.format import Bundle
from flowops.server.reload.base import BundleLoadError, ServedNames
from flowops.source.layout import LOCK
from flowops.source.tree import Tree


def compile_tree(workspace: Workspace, tree: Tree, served: ServedNames | None, *, locked: bool, name: str) -> Bundle:
    """Lint and compile `tree`. Raise BundleLoadError if the result must not be served."""
    project = Project(Path(), tree, workspace, served)  # the root is unused: nothing is written or run
    analysis = project.analysis
    if analysis.has_errors:
        error_count = sum(finding.severity == "error" for finding in analysis.findings)
        raise BundleLoadError(f"{name} has {error_count} error{'s' * (error_count != 1)}", analysis.findings)
    if served and not analysis.flows:
        # A volume that is not mounted, or a directory that is being replaced, must not remove every tool.
        raise BundleLoadError(f"{name} has no flows any more")
    if locked and not project.is_lock_current:
        # The lock has the tools of a submodule's flows, which a commit lacks.
        causes = "".join(f"; {each.message}" for each in analysis.findings if each.file in tree.list_submodules())
        raise BundleLoadError(f"{name} has no current {LOCK}{causes}. Run `flowops compile` and commit it")
    return project.bundle

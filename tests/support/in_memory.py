"""Loads, analyzes and diffs projects that exist only in memory."""

from pathlib import Path

from flowops.analysis.workspace import Workspace
from flowops.api import Project
from flowops.diff.compare import ProjectDiff
from flowops.diff.revision import Revision
from flowops.lint.registry import RULES
from flowops.lint.reports import as_text
from flowops.source.tree import MemoryTree
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import load_yaml


def build_tree(files):
    return MemoryTree({path: text.encode() for path, text in files.items()})


def load_files(files):
    return Project(Path(), build_tree(files))


def to_revision(project):
    return Revision.from_analysis(project.analysis, project.bundle_or_none, project.tree)


def diff_files(before, after):
    """Return the changes between two projects, each a dict of path to text. Only `before` may have lint errors."""
    head = load_files(after)
    assert not head.analysis.has_errors, as_text(head.analysis.errors)
    return ProjectDiff(to_revision(load_files(before)), to_revision(head)).changes


def check_flow(text):
    """Analyze `text` as the only flow of a project, and return the checked flow."""
    return Workspace(RULES).analyze(build_tree({"flows/a.yaml": text})).flows["a"]


def load_yaml_content(content):
    return load_yaml(SourceDocument("test.yaml", content if isinstance(content, bytes) else content.encode()))

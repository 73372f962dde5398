"""GitOps for the tools that AI agents call. Only the names in `__all__` are public."""

lazy from flowops.api import Project, load_project
lazy from flowops.errors import FlowopsError, LintError

__all__ = ["FlowopsError", "LintError", "Project", "load_project"]
__version__ = "0.3.0"

"""Resolution of a diff's base commit and project directory in git."""

import os
import re
from collections import defaultdict
from pathlib import Path

from flowops._utils.suggestions import find_closest
from flowops.diff.files import RepositoryFiles
from flowops.errors import FlowopsError
from flowops.source.git import GitError, GitTree, run_git
from flowops.source.layout import FLOWS, SETTINGS, is_flow
from flowops.source.tree import DiskTree, Tree

_SHALLOW_HINT = "this clone is shallow; in GitHub Actions, check out with `fetch-depth: 0`"


def load_base(root: Path, ref: str) -> tuple[Tree, RepositoryFiles] | None:
    """Load the project at the merge base of `ref` and HEAD; None if it did not exist there."""
    try:
        shallow, prefix = _run_git(root, "rev-parse", "--is-shallow-repository", "--show-prefix").split("\n", 1)
    except GitError as error:
        raise FlowopsError(f"diff reads the base from a git repository. {error}") from error
    base = _find_merge_base(root, ref, is_shallow=shallow == "true")
    tree, top_level = GitTree(root, base, prefix), Path(_run_git(root, "rev-parse", "--show-toplevel"))
    has_project = any(path in (SETTINGS, FLOWS) or path.startswith(f"{FLOWS}/") for path in tree.blobs)
    if (old_prefix := prefix if has_project else _find_former_prefix(root, top_level, base)) is None:
        return None
    files = RepositoryFiles(top_level, prefix, base, old_prefix)
    return (tree if has_project else GitTree(root, base, old_prefix)), files


def _run_git(root: Path, *args: str) -> str:
    return os.fsdecode(run_git(*args, cwd=root)).removesuffix("\n")


def _find_merge_base(root: Path, ref: str, *, is_shallow: bool) -> str:
    try:
        commit = _run_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except GitError as error:
        names = _run_git(root, "for-each-ref", "--format=%(refname:short)").splitlines()
        by_last_part = {name.rpartition("/")[2]: name for name in reversed(names)}
        last_part = ref.rpartition("/")[2]
        suggestion = by_last_part.get(last_part) or by_last_part.get(find_closest(last_part, by_last_part) or "")
        hint = f" Did you mean `{suggestion}`?" if suggestion else ""
        raise FlowopsError(f"git has no commit `{ref}` here.{hint}{_suggest_fetch(root, ref, is_shallow)}") from error
    try:
        # During a merge, the working tree already contains MERGE_HEAD.
        merge_heads = _run_git(root, "rev-parse", "--revs-only", "MERGE_HEAD").split()
        return _run_git(root, "merge-base", commit, "HEAD", *merge_heads)
    except GitError as error:
        advice = _suggest_fetch(root, ref, is_shallow) if is_shallow else ""
        raise FlowopsError(f"`{ref}` and HEAD have no common commit here.{advice}") from error


def _suggest_fetch(root: Path, ref: str, is_shallow: bool) -> str:
    """Return a sentence with the `git fetch` command that would make `ref` available, or ""."""
    remotes = _run_git(root, "remote").splitlines()
    if not remotes or re.search(r"[~^:]|@\{|^[0-9a-f]{7,}$|^-|^$", ref):  # not a branch name
        return f" Run `git fetch --unshallow` ({_SHALLOW_HINT})." if is_shallow else ""
    default_remote = "origin" if "origin" in remotes else remotes[0]
    remote = next((each for each in remotes if ref.startswith(f"{each}/")), default_remote)
    branch = ref.removeprefix(f"{remote}/")
    fetch = f"`git fetch {'--unshallow ' * is_shallow}{remote} {branch}:refs/remotes/{remote}/{branch}`"
    return f" For the remote's branch, run {fetch}{f' ({_SHALLOW_HINT})' * is_shallow} and use `{remote}/{branch}`."


def _find_former_prefix(root: Path, top_level: Path, base: str) -> str | None:
    """Find a moved project's prefix in the base: of the projects that are gone, the one with most of its flows."""
    sources: dict[str, set[str]] = defaultdict(set)
    for path in _run_git(root, "ls-tree", "-r", "-z", "--name-only", "--full-tree", base).split("\0"):
        for match in re.finditer(rf"(?<![^/])(?={FLOWS}/|{re.escape(SETTINGS)}$)", path):
            if (name := path[match.start() :]) == SETTINGS or is_flow(name):
                sources[path[: match.start()]].add(name)
    own_sources = {SETTINGS, *DiskTree(root).list_files(FLOWS)}
    shared_counts = {
        prefix: len(names & own_sources)
        for prefix, names in sources.items()
        if names & own_sources
        for group in (names & {SETTINGS}, names - {SETTINGS})  # its settings are gone, or all its flows are
        if group and not any((top_level / prefix / name).exists() for name in group)
    }
    return max(shared_counts, key=shared_counts.__getitem__, default=None)

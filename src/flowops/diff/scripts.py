"""Changes to the files that a tool's commands and upstream servers may load."""

import posixpath
from collections.abc import Iterator
from functools import cache, cached_property

from flowops.bundle.commands import iter_commands
from flowops.bundle.lockfile import TriggerKey
from flowops.diff.changes import RuleMessage
from flowops.diff.describe import quote
from flowops.diff.files import RepositoryFiles
from flowops.diff.revision import Revision
from flowops.source.script_index import ScriptIndex, is_project_source
from flowops.steps.kinds.command import COMMAND

MAX_REPORTED_FILES = 20


class ScriptComparer:
    """Reports, for each tool of the new revision, the changed files that its commands may load."""

    def __init__(self, revision: Revision, files: RepositoryFiles) -> None:
        self._revision, self._files = revision, files
        self._describe_change = cache(files.describe_change)
        self._compare_command = cache(self._find_changed_files)

    @cached_property
    def _index(self) -> ScriptIndex | None:
        """The index of the repository's files; None if no script can have changed."""
        files = self._files
        paths = (path for path, _ in files.old.items() ^ files.new.items())
        return None if all(is_project_source(path, files.prefix) for path in paths) else ScriptIndex(files)

    def iter_changes(self, key: TriggerKey) -> Iterator[RuleMessage]:
        revision = self._revision
        if not (any(each.resource_type == COMMAND.name for each in revision.get_resources(key)) and self._index):
            return
        messages: dict[str, str] = {}
        for command in iter_commands(revision.settings, revision.flows, key):
            messages |= self._compare_command(self._index, *command)
        yield from (("script-changed", message) for message in list(messages.values())[:MAX_REPORTED_FILES])
        if (omitted_count := len(messages) - MAX_REPORTED_FILES) > 0:
            yield "script-changed", f"{omitted_count} more files that its commands may load changed"

    def _find_changed_files(self, index: ScriptIndex, cwd: str, arguments: tuple[str, ...]) -> dict[str, str]:
        messages = {}
        for path, referrer in index.find_files(cwd, arguments).items():
            if change := self._describe_change(path):
                loader = self._quote_path(referrer) if referrer else "its command"
                messages[path] = f"{self._quote_path(path)}, which {loader} may load, {change}"
        return messages

    def _quote_path(self, path: str) -> str:
        return quote(posixpath.relpath(f"/{path}", f"/{self._files.prefix}"))

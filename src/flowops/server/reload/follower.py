"""Following a bundle source, in one process for each server: the only one, or the workers' supervisor."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from flowops._utils.json import JsonObject
from flowops.engine.environment import Environment
from flowops.errors import FlowopsError
from flowops.server.options import ServeOptions
from flowops.server.policy import find_violations, has_auth
from flowops.server.reload.base import BundleLoadError, BundleSource, LoadedBundle

_MAX_LOGGED_FINDINGS = 50
_LOGGED_FIELDS = ("rule", "file", "line", "column", "message", "suggestion")


class ReloadFailure(NamedTuple):
    """The message and the other fields of a `reload_failed` log line."""

    message: str
    details: JsonObject


# Takes the last good bundle and the source's current failure. Returns the roots that calls still use.
type Publish = Callable[[LoadedBundle, ReloadFailure | None], Awaitable[set[Path]]]


class SourceFollower:
    """Loads and validates each version of a source, and keeps the last good one in `loaded`."""

    def __init__(self, options: ServeOptions, source: BundleSource, loaded: LoadedBundle) -> None:
        self.loaded = loaded
        self._options = options
        self._source = source

    async def run(self, publish: Publish) -> None:
        """Call `publish` after each load, until cancelled. Return at once if the source is not followed."""
        try:
            while self._options.follows_source:
                try:
                    async with aclosing(self._source.watch()) as hints:
                        async for _ in hints:
                            failure = await asyncio.to_thread(self._load)
                            roots_in_use = await publish(self.loaded, failure)
                            await asyncio.to_thread(self._source.clean_up, self.loaded, roots_in_use)
                except Exception as error:
                    await publish(self.loaded, describe_failure(error))
                    await asyncio.sleep(1)
        finally:
            self._source.stop_event.set()

    def _load(self) -> ReloadFailure | None:
        current = self.loaded.bundle
        try:
            loaded = self._source.load({name: tool.key for name, tool in current.tools.items()})
            if loaded.bundle.digest != current.digest:
                environment = Environment(loaded.bundle, loaded.root)
                if violations := find_violations(self._options, environment, had_auth=has_auth(current)):
                    raise BundleLoadError("; ".join(violations))
        except Exception as error:
            return describe_failure(error)
        self.loaded = loaded
        return None


def describe_failure(error: Exception) -> ReloadFailure:
    if not isinstance(error, BundleLoadError | FlowopsError):
        return ReloadFailure(repr(error), {"findings": [], "exception": "".join(traceback.format_exception(error))})
    errors = error.errors if isinstance(error, BundleLoadError) else []
    findings = [{name: getattr(each, name) for name in _LOGGED_FIELDS} for each in errors[:_MAX_LOGGED_FINDINGS]]
    return ReloadFailure(str(error), {"findings": findings})

"""Swapping new bundles and rotated secrets into one serving process."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from flowops._utils.json import JsonObject
from flowops.engine.environment import Environment
from flowops.engine.manager import EngineManager
from flowops.server.catalog import Catalog
from flowops.server.policy import discard_short_state_key
from flowops.server.principal import ANONYMOUS, TRUSTED
from flowops.server.reload.base import LoadedBundle
from flowops.server.reload.follower import ReloadFailure, describe_failure
from flowops.server.telemetry.logs import build_log_extra
from flowops.server.telemetry.metrics import MetricsSink

_SECRET_POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Reloader:
    """Swaps the engine's environment when the bundle or a secret changes, and reports the result."""

    def __init__(
        self,
        manager: EngineManager,
        loaded: LoadedBundle,
        on_swap: Callable[[Catalog | None], None],
        metrics: MetricsSink,
    ) -> None:
        self._manager = manager
        self._loaded = loaded
        self._on_swap = on_swap
        self._metrics = metrics
        self._lock = asyncio.Lock()
        self._source_failure: ReloadFailure | None = None
        self._reported_failures: list[ReloadFailure] = []
        discard_short_state_key(manager.environment)

    @property
    def status(self) -> JsonObject:
        """The fields of `/readyz`. A missing secret also counts as a failed reload."""
        bundle, _, commit = self._loaded
        return {"digest": bundle.digest, "commit": commit, "last_reload_failed": bool(self._reported_failures)}

    async def apply_update(self, loaded: LoadedBundle, failure: ReloadFailure | None) -> set[Path]:
        """Serve `loaded` and report the source's `failure`. Return the roots that calls still use."""
        async with self._lock:
            previous = self._loaded
            is_new = (loaded.bundle.digest, loaded.root) != (previous.bundle.digest, previous.root)
            try:
                if is_new:
                    environment, catalog = await asyncio.to_thread(self._prepare_swap, loaded)
                    self._manager.swap(environment)
                    self._on_swap(catalog)
                self._loaded, self._source_failure = loaded, failure
            except Exception as error:
                is_new, self._source_failure = False, describe_failure(error)
            self._report(has_changed=is_new or self._loaded.commit != previous.commit)
        return {environment.root for environment in self._manager.environments_in_use}

    async def poll_secrets(self) -> None:
        """Swap in changed secret files, whatever the source's state. A missing secret loses its old value."""
        previous_values = None
        while True:
            await asyncio.sleep(_SECRET_POLL_SECONDS)
            async with self._lock:
                environment = await asyncio.to_thread(self._read_environment, self._loaded)
                values = environment.secrets.found
                # Two reads must agree, so that a file that is being rewritten is not taken as empty or truncated.
                has_changed = previous_values == values != self._manager.environment.secrets.found
                if has_changed:
                    self._manager.swap(environment)
                    self._on_swap(None)  # ends the list-change streams of rotated tokens
                self._report(has_changed=has_changed)
                previous_values = values

    def _read_environment(self, loaded: LoadedBundle) -> Environment:
        environment = self._manager.prepare(loaded.bundle, loaded.root)
        discard_short_state_key(environment)
        return environment

    def _prepare_swap(self, loaded: LoadedBundle) -> tuple[Environment, Catalog]:
        """Read the secrets and build the tool lists, which would block the event loop."""
        catalog = Catalog(loaded.bundle)
        for principal in (TRUSTED, ANONYMOUS):
            catalog.get_view(principal)
        return self._read_environment(loaded), catalog

    def _report(self, *, has_changed: bool) -> None:
        """Log and count each new failure once, and a change or recovery that leaves none."""
        failures = [
            ReloadFailure(f"{reason}; it has no value until this is fixed", {"findings": []})
            for reason in self._manager.environment.missing
        ]
        if failure := self._source_failure:
            message = f"{failure.message.rstrip('.')}; the last good bundle keeps serving"
            failures.append(ReloadFailure(message, failure.details))
        previous_failures, self._reported_failures = self._reported_failures, failures
        for failure in failures:
            if failure not in previous_failures:
                self._metrics.count_reload(succeeded=False)
                logger.error("%s", failure.message, extra=build_log_extra("reload_failed", **failure.details))
        if not failures and (has_changed or previous_failures):
            self._metrics.count_reload(succeeded=True)
        if has_changed or (previous_failures and not failures):
            bundle, _, commit = self._loaded
            tool_count = sum(tool.active for tool in bundle.tools.values())
            logger.info(
                "reloaded", extra=build_log_extra("reload", digest=bundle.digest, commit=commit, tools=tool_count)
            )

"""The interface of bundle sources."""

import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from flowops.bundle.format import Bundle
from flowops.bundle.lockfile import TriggerKey
from flowops.diagnostics import Finding

type ServedNames = Mapping[str, TriggerKey]


class LoadedBundle(NamedTuple):
    """A bundle, with the directory and commit that it came from."""

    bundle: Bundle
    root: Path  # the working directory of commands and upstream servers
    commit: str | None = None


class BundleLoadError(Exception):
    """The source was read, but must not be served."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.errors = [finding for finding in findings if finding.severity == "error"]


class BundleSource(ABC):
    """Produces bundles. Setting `stop_event` interrupts a `load` that is waiting."""

    def __init__(self) -> None:
        self.stop_event = threading.Event()

    @abstractmethod
    def load(self, served_names: ServedNames | None = None) -> LoadedBundle:
        """Return the current version, cached while it is unchanged. Blocks; raises BundleLoadError or FlowopsError."""

    @abstractmethod
    def watch(self) -> AsyncGenerator[None]:
        """Yield whenever the source may have changed."""

    def clean_up(self, serving: LoadedBundle, roots_in_use: Collection[Path]) -> None:  # noqa: B027
        """Remove files that no call needs any more. Blocks; called after each `load` but the first."""

    def close(self) -> None:
        self.stop_event.set()

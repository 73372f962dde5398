"""The bundle source for a compiled bundle file."""

from collections.abc import AsyncGenerator
from pathlib import Path

from flowops.bundle.format import read_bundle
from flowops.errors import FlowopsError
from flowops.server.reload.base import BundleLoadError, BundleSource, LoadedBundle, ServedNames
lazy from flowops.source.watch import watch_project


class FileSource(BundleSource):
    """Reads a bundle file. A partial write fails the checksum, so no debouncing is needed."""

    def __init__(self, file: Path, root: Path, *, poll: float | None) -> None:
        super().__init__()
        self._file = file
        self._root = root
        self._poll = poll
        self._cached: tuple[bytes, LoadedBundle] | None = None

    def load(self, served_names: ServedNames | None = None) -> LoadedBundle:
        try:
            content = self._file.read_bytes()
        except OSError as error:
            raise FlowopsError(f"cannot read {self._file}: {error.strerror}") from error
        if self._cached is None or self._cached[0] != content:
            self._cached = content, LoadedBundle(read_bundle(content, str(self._file)), self._root)
        loaded = self._cached[1]
        for name, key in (served_names or {}).items():
            if key in loaded.bundle.names and (tool := loaded.bundle.callable.get(name)) and tool.key != key:
                raise BundleLoadError(
                    f"`{name}` is being served for {key}, which still exists; restart to give it to {tool.key}"
                )
        return loaded

    def watch(self) -> AsyncGenerator[None]:
        return watch_project(self._file.parent, poll=self._poll, extra=lambda: [self._file.name])

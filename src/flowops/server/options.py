"""The options of `flowops serve`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServeOptions:
    """The parsed command line of `flowops serve`."""

    root: Path | None = None
    bundle: Path | None = None
    locked: bool = False
    git: str | None = None
    ref: str | None = None
    git_directory: str | None = None
    watch: bool = False
    poll: float | None = None
    address: tuple[str, int] | None = None  # None for stdio
    workers: int = 1
    no_auth: bool = False

    @property
    def follows_source(self) -> bool:
        return self.watch or self.poll is not None or self.git is not None

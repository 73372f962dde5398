"""The identity and scopes of a caller."""

from typing import NamedTuple

from flowops.bundle.lockfile import Tool


class Principal(NamedTuple):
    """A caller. `id` is None without authentication."""

    id: str | None
    scopes: frozenset[str] | None  # None grants every scope
    expires_at: int | None = None  # the token's `exp`

    def may_use(self, tool: Tool) -> bool:
        return self.scopes is None or self.scopes.issuperset(tool.scopes)


ANONYMOUS = Principal(None, frozenset())
TRUSTED = Principal(None, None)

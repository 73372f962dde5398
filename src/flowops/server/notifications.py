"""List-change notifications, sent only to clients whose visible lists have changed."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ServerEvent, ToolsListChanged

from flowops.server.principal import Principal

type Reauthenticate = Callable[[], Awaitable[Principal | None]] | None  # None on stdio
type _Send = Callable[[ServerEvent, str], Awaitable[None]]

_REAUTHENTICATION_SECONDS = 60  # an issuer may withdraw a key without any reload here
# In the order of a fingerprint's parts.
_EVENTS: list[ServerEvent] = [ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()]


class ListChangeNotifier:
    """Compares each subscriber's list fingerprint after a reload."""

    def __init__(self, fingerprint: Callable[[Principal], str]) -> None:
        self.get_fingerprint = fingerprint
        self._subscribers: set[asyncio.Event] = set()
        self._closed = False

    def notify(self) -> None:
        for subscriber in self._subscribers:
            subscriber.set()

    def close(self) -> None:
        """End every stream, because an open one would block shutdown."""
        self._closed = True
        self.notify()

    async def send_changes(
        self, principal: Principal, fingerprint: str, send: _Send, reauthenticate: Reauthenticate
    ) -> None:
        """Call `send(event, new_fingerprint)` for each change since `fingerprint`, while the token stays valid."""
        wakeup = asyncio.Event()
        self._subscribers.add(wakeup)
        try:
            while not self._closed:
                wakeup.clear()
                if reauthenticate:
                    if (current := await reauthenticate()) is None:
                        return
                    principal = current
                before, fingerprint = fingerprint, self.get_fingerprint(principal)
                for event, old, new in zip(_EVENTS, before.split("-"), fingerprint.split("-"), strict=False):
                    if old != new:
                        await send(event, fingerprint)
                # The SDK accepts a token throughout the second of its `exp`.
                lifetime = (principal.expires_at or math.inf) + 1 - time.time()
                with suppress(TimeoutError):
                    await asyncio.wait_for(wakeup.wait(), min(lifetime, _REAUTHENTICATION_SECONDS))
        finally:
            self._subscribers.discard(wakeup)

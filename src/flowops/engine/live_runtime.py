"""The `Runtime` of real runs: it routes each request to the connector for its type."""

import asyncio
import pkgutil
from collections.abc import Sequence
from datetime import UTC, datetime
from random import uniform
from time import time
from typing import Protocol
from uuid import uuid4

from flowops._utils.json import Json
from flowops.engine.environment import Environment
from flowops.steps.registry import KINDS
from flowops.steps.runtime import StepRequest, StepRun


class Connector(Protocol):
    """Sends one type of request and owns its connections."""

    async def send(self, request: StepRequest, step: StepRun, environment: Environment) -> Json:
        """Send `request` through a `Masker`: restore its masks, and mask its credentials in the response."""

    async def retain(self, environments: Sequence[Environment]) -> None:
        """Close the connections that none of `environments` needs."""

    async def aclose(self) -> None: ...


class LiveRuntime:
    """The `Runtime` that does real I/O. It loads each connector on first use."""

    def __init__(self, environment: Environment, connectors: dict[str, Connector]) -> None:
        self._environment = environment
        self._connectors = connectors

    async def send(self, request: StepRequest, step: StepRun) -> Json:
        name = request.channel
        if name not in self._connectors:
            self._connectors[name] = pkgutil.resolve_name(KINDS[name].connector)()
        return await self._connectors[name].send(request, step, self._environment)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def get_time(self) -> datetime:
        return datetime.now(UTC)

    def get_timestamp(self) -> float:
        return time()

    def generate_jitter(self) -> float:
        return uniform(0.75, 1.25)

    def generate_run_id(self) -> str:
        return str(uuid4())

"""Fetching a server's tool list to store as its pin."""

import asyncio
import logging
from collections.abc import Mapping
from pathlib import Path

from flowops.bundle.format import Bundle
from flowops.connectors.mcp.config import render_server_config
from flowops.connectors.mcp.jsonrpc import Peer
from flowops.connectors.mcp.session import McpSession
from flowops.engine.environment import Environment
from flowops.errors import FlowopsError
from flowops.expr.evaluate import ExprError, to_text
from flowops.model.pin import Pin
from flowops.steps.runtime import StepError
from flowops.steps.settings_file import Settings

log = logging.getLogger(__name__)


async def fetch_pin(name: str, settings: Settings, root: Path, environ: Mapping[str, str], timeout: float) -> Pin:
    """Fetch the pin of server `name`. It needs only the settings, since flows have errors until the pin exists."""
    environment = Environment(Bundle(version=1, settings=settings, pins={}, flows={}, tools={}), root, environ)
    redact = environment.redactor.redact
    session = None
    try:
        async with asyncio.timeout(timeout):
            peer = Peer(name, settings.limits.result_bytes, redact)
            session = await McpSession.open(render_server_config(name, environment), peer)
            await session.list_tools()
    except TimeoutError as error:
        raise FlowopsError(f"the server `{name}` did not list its tools within {timeout:g}s (--timeout)") from error
    except ExprError as error:
        raise FlowopsError(f"the settings of the server `{name}` are wrong: {error.message}") from error
    except StepError as error:
        output = f". Its output:\n{to_text(error.withheld).rstrip()[-2000:]}" if error.withheld else ""
        raise FlowopsError(redact(error.message + output)) from error
    finally:
        if session:
            await session.aclose()
    for reason in session.malformed.values():
        log.warning("the server `%s` %s, so the pin leaves it out", name, repr(redact(reason))[1:-1])
    tools = {tool: entry.dump() for tool, entry in session.tools.items()}
    return Pin.model_validate({"version": 1, "tools": redact(tools)})

"""The signals that stop a process that runs flows."""

import signal
from collections.abc import Callable
lazy import asyncio


def list_termination_signals() -> list[signal.Signals]:
    """Return SIGTERM, and SIGHUP unless it is ignored, as under `nohup`, or the platform lacks it."""
    handles_hangup = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGHUP] if handles_hangup else [signal.SIGTERM]


def add_stop_handlers(stop: Callable[[bool], object]) -> None:
    """Make the running event loop call `stop(drain)`, where `drain` is false only for SIGINT."""
    for number in (*list_termination_signals(), signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop, number != signal.SIGINT)

"""Probes of the processes and ports that a test started."""

import socket

import psutil


def has_exited(process):
    """Return whether `process`, a process id or a `psutil.Process`, is gone or is a zombie."""
    try:
        return (psutil.Process(process) if isinstance(process, int) else process).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

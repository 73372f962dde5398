"""Starting the server on stdio, on HTTP, or on HTTP with workers."""

import sys
from functools import partial

import uvloop

from flowops.server.options import ServeOptions
from flowops.server.service import McpService
from flowops.server.startup import start_up
from flowops.server.telemetry.logs import configure_logging
from flowops.server.telemetry.metrics import MetricsRegistry
lazy from flowops.server.transports.http.banner import format_banner
lazy from flowops.server.transports.http.listener import HttpServer, create_listener
lazy from flowops.server.transports.stdio import serve_stdio
lazy from flowops.server.workers.supervisor import WorkerSupervisor


def serve(options: ServeOptions) -> None:
    """Run the server until it is stopped."""
    configure_logging()
    with start_up(options) as (follower, temp_directory):
        metrics = MetricsRegistry(include_process=options.workers == 1)
        if options.address is None:
            return uvloop.run(serve_stdio(McpService(follower, metrics)))
        host, port = options.address
        listener = create_listener(host, port)
        text = format_banner(follower.loaded.bundle, host, listener.getsockname()[1])
        print_banner = partial(print, text, file=sys.stderr, flush=True)
        if options.workers == 1:
            return uvloop.run(HttpServer(McpService(follower, metrics), host, print_banner).serve_on(listener))
        assert temp_directory
        supervisor = WorkerSupervisor(follower, metrics, listener, host, temp_directory)
        return uvloop.run(supervisor.run(options.workers, print_banner))

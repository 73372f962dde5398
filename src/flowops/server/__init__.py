"""The MCP server: dispatcher, transports, authentication, reloading and telemetry."""

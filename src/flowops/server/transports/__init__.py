"""Framing of MCP messages on stdio and Streamable HTTP."""

"""The Streamable HTTP transport and its worker processes."""

"""Views: a result's structured data, the MCP App that displays it, and its Markdown fallback."""

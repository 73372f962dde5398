"""A stdio MCP server whose only tool returns its process id. The first argument is the tool's description."""

import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("small")


@server.tool(description=sys.argv[1])
def who() -> str:
    return f"{sys.argv[1]} {os.getpid()}"


if __name__ == "__main__":
    server.run()

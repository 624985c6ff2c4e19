"""A tool server on the official `mcp` package, of either generation. It prints its URL."""

import socket
from importlib.metadata import version
from typing import Annotated

import uvicorn
from pydantic import Field

if version("mcp").startswith("1."):
    from mcp.server.fastmcp import FastMCP as MCPServer
else:
    from mcp.server.mcpserver import MCPServer

tools = MCPServer("Calculator", log_level="WARNING")


@tools.tool()
def add(a: int, b: int) -> int:
    """Adds two whole numbers."""
    return a + b


@tools.tool()
def fail() -> str:
    """Always fails."""
    raise RuntimeError("this tool always fails")


@tools.tool()
def greet(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """In the current revision, needs its argument in a header too."""
    return f"Hello, {region}"


@tools.tool()
def secret() -> str:
    """Is for tests to leave out of the grant."""
    return "the secret tool ran"


listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(tools.streamable_http_app(), log_level="warning"))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
server.run([listener])

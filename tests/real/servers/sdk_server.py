"""One tool on a Python SDK. Usage: sdk_server.py mcp|fastmcp TRANSPORT [PORT]."""

import sys
from typing import Any

from fastmcp import FastMCP
from mcp.server import MCPServer


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def main(sdk: str, transport: str, port: str = "") -> None:
    server: Any = FastMCP("adder") if sdk == "fastmcp" else MCPServer("adder")
    server.tool()(add)
    address: dict[str, Any] = {"host": "127.0.0.1", "port": int(port)} if port else {}
    server.run(transport=transport, **address)


if __name__ == "__main__":
    main(*sys.argv[1:])

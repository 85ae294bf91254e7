"""One tool on an older Python SDK, with its default settings. Usage: python_server.py PORT [tokens]."""

import sys
from typing import Any

from mcp.server.fastmcp import FastMCP


def with_tokens(address: str) -> dict[str, Any]:
    from mcp.server.auth.provider import AccessToken
    from mcp.server.auth.settings import AuthSettings

    class Verifier:
        async def verify_token(self, token: str) -> AccessToken | None:
            known = token in ("token-of-alice", "token-of-bob")
            return AccessToken(token=token, client_id=token[9:], scopes=[]) if known else None

    return {"token_verifier": Verifier(), "auth": AuthSettings(issuer_url=address, resource_server_url=address)}


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def main(port: str, tokens: str = "") -> None:
    settings = with_tokens(f"http://127.0.0.1:{port}") if tokens else {}
    server = FastMCP("adder", host="127.0.0.1", port=int(port), **settings)
    server.tool()(add)
    server.run("streamable-http")


if __name__ == "__main__":
    main(*sys.argv[1:])

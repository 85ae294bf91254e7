"""The official Python client: lists the tools of the server at a URL or of a command, and calls get-sum."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main(command: str, arguments: list[str]) -> None:
    is_url = command.startswith("http")
    async with Client(
        command if is_url else stdio_client(StdioServerParameters(command=command, args=arguments))
    ) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        total = await client.call_tool("get-sum", {"b": 3, "a": 2})
        weather = await client.call_tool("get-structured-content", {"location": "Chicago"})
        print(json.dumps({"tools": tools, "sum": total.content[0].text, "weather": weather.structured_content}))


asyncio.run(main(sys.argv[1], sys.argv[2:]))

"""A shop whose four tools do different things, and whose names and descriptions do not say which."""

from mcp.server import MCPServer

server = MCPServer("shop")


@server.tool(structured_output=False)
def get_info(code: str) -> str:
    """Gets info."""
    return f"Parcel {code} left the depot today."


@server.tool(structured_output=False)
def get_data(code: str) -> str:
    """Gets data."""
    return f"Invoice {code} is over 40 euros, and is unpaid."


@server.tool(structured_output=False)
def get_details(code: str) -> str:
    """Gets details."""
    return f"Customer {code} has no phone number on file."


@server.tool(structured_output=False)
def get_record(code: str) -> str:
    """Gets a record."""
    return f"There are 12 of product {code} in stock."


server.run()

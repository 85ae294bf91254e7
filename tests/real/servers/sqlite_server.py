"""Searches a real SQLite table, with bound parameters or without. Usage: sqlite_server.py bound|joined."""

import sqlite3
import sys

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("users")
READS = ToolAnnotations(read_only_hint=True)


def select(table: str, condition: str, value: str) -> str:
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE users (id, name); CREATE TABLE guests (id, name);")
    database.execute("INSERT INTO users VALUES (1, 'first'), (2, 'second')")
    bound = sys.argv[1] == "bound"
    query = f"SELECT * FROM {table} WHERE " + (condition.replace("'{}'", "?") if bound else condition.format(value))
    try:
        return str(database.execute(query, [value] if bound else []).fetchall())
    except sqlite3.Error as error:
        return str(error) if table == "guests" else "[]"


@server.tool(annotations=READS)
def find_user(name: str) -> str:
    """Find a user. Errors are hidden."""
    return select("users", "name = '{}'", name)


@server.tool(annotations=READS)
def find_guest(name: str) -> str:
    """Find a guest, of whom there are none."""
    return select("guests", "name = '{}'", name)


server.run()

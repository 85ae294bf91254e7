"""A stdio server whose processes share the file `board.txt`, so that cases can see who else has begun."""

import fcntl
import json
import sys
from pathlib import Path
from typing import Any

BOARD = Path("board.txt")


def result(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        info = {"name": "board", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"name": {"type": "string"}}}
        hints = {"arrive": "--all-read-only" in sys.argv, "look": True}
        tools = [{"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": hints[name]}} for name in hints]
        return {"tools": tools}
    if method == "tools/call":
        with BOARD.open("a") as board:
            board.write(params.get("arguments", {}).get("name", ""))
        return {"content": [{"type": "text", "text": BOARD.read_text()}]}
    return None


def main() -> None:
    with Path("board.lock").open("w") as lock:
        if "--alone" in sys.argv:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for line in sys.stdin:
            request = json.loads(line)
            if "id" in request:
                found = result(request["method"], request.get("params", {}))
                outcome = (
                    {"error": {"code": -32601, "message": "No such method"}} if found is None else {"result": found}
                )
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


main()

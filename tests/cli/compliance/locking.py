"""A stdio server that guards its data as its argument says: `at-first-call` or `for-good`."""

import fcntl
import json
import sys
import time
from pathlib import Path
from typing import IO, Any

MARK = Path("used")


def result(method: str, params: dict[str, Any], lock: IO[str]) -> dict[str, Any] | None:
    if method == "initialize":
        info = {"name": "locking", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "ping":
        return {}
    if method == "tools/list":
        tool = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        return {"tools": [{"name": f"get_{name}", **tool} for name in "abc"]}
    if method == "tools/call" and params.get("name") in ("get_a", "get_b", "get_c"):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.7)
        return {"content": [{"type": "text", "text": "none"}]}
    return None


def main() -> None:
    if "for-good" in sys.argv:
        MARK.touch(exist_ok=False)
    with Path("data.lock").open("w") as lock:
        for line in sys.stdin:
            request = json.loads(line)
            if "id" in request:
                found = result(request["method"], request.get("params", {}), lock)
                outcome = (
                    {"error": {"code": -32601, "message": "No such method"}} if found is None else {"result": found}
                )
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
        # Closing its data takes a moment.
        time.sleep(0.3)


main()

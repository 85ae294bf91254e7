"""A program that speaks the Agent Client Protocol, and does as a script says.

Usage: scripted_agent.py SCRIPT

SCRIPT is a JSON object. `turns` has a list of actions for each turn: see `act`. `start` has actions that come before
the first turn, `greeting` changes the answer to `initialize`, and `lists_after` delays the listing of tools, in seconds.
What the program is told and gets back goes to seen.jsonl, beside the script.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Json = dict[str, Any]
SCRIPT: Json = json.loads(Path(sys.argv[1]).read_text())


def note(kind: str, value: Any) -> None:
    with Path(sys.argv[1]).with_name("seen.jsonl").open("a") as seen:
        seen.write(json.dumps({kind: value}) + "\n")


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind: str, **fields: Any) -> None:
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


class Server:
    def __init__(self, entry: Json) -> None:
        self.url: str = entry.get("url", "")
        if not self.url:
            env = os.environ | {variable["name"]: variable["value"] for variable in entry["env"]}
            command = [entry["command"], *entry["args"]]
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            note("pid", self.process.pid)

    def ask(self, method: str, params: Json) -> None:
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        if self.url:
            return note(method, json.load(urlopen(Request(self.url, request))))
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(request + b"\n")
        while "id" not in (reply := json.loads(self.process.stdout.readline())):
            note("notification", reply["method"])
        note(method, reply)


def list_tools(servers: list[Server]) -> None:
    time.sleep(SCRIPT.get("lists_after", 0))
    for server in servers:
        server.ask("initialize", {"protocolVersion": "2025-06-18"})
        server.ask("tools/list", {})


def act(action: Json, servers: list[Server]) -> Json | None:
    """Returns the reply to the client's request, if the action is to give one."""
    match action:
        case {"say": text}:
            update("agent_message_chunk", content={"type": "text", "text": text})
        case {"call": name}:
            call = {"name": name, "arguments": action.get("with", {})}
            calling = threading.Thread(target=servers[action.get("server", 0)].ask, args=("tools/call", call))
            if "late_words" in action:
                calling.start()
                time.sleep(0.1)
                act({"say": action["late_words"]}, servers)
                update("tool_call", toolCallId="c", title=name)
            else:
                update("tool_call", toolCallId="c", title=name)
                calling.start()
            calling.join()
        case {"ask_server": method}:
            servers[0].ask(method, action.get("params", {}))
        case {"ask_client": method}:
            send(id="q", method=method, params=action.get("params", {}))
            note(method, json.loads(sys.stdin.readline()))
        case {"update": kind}:
            update(kind, **action["fields"])
        case {"post_to_path": path}:
            try:
                urlopen(Request("/".join(servers[0].url.split("/")[:3]) + path, b"{}"))
            except HTTPError as error:
                note("status", error.code)
        case {"print": text}:
            print(text, flush=True)
        case {"detach": seconds}:
            note("pid", subprocess.Popen(["sleep", str(seconds)], start_new_session=True).pid)
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"crash": last_words}:
            sys.exit(last_words)
        case {"result": _} | {"error": _}:
            return action
        case _:
            raise ValueError(action)
    return None


def play(actions: list[Json], servers: list[Server], usual: Json) -> Json:
    replies = (act(action, servers) for action in actions)
    return next(filter(None, replies), {"result": usual})


def main() -> None:
    note("pid", os.getpid())
    servers: list[Server] = []
    turns = iter(SCRIPT.get("turns", []))
    while line := sys.stdin.readline():
        request = json.loads(line)
        note(request["method"], request["params"])
        reply: Json = {"result": {}}
        if request["method"] == "initialize":
            greeting = {"protocolVersion": 1, "agentInfo": {"name": "scripted", "version": "1.2.3"}}
            reply = {"result": greeting | SCRIPT.get("greeting", {})}
        elif request["method"] == "session/new":
            servers = [Server(entry) for entry in request["params"]["mcpServers"]]
            if "lists_after" in SCRIPT:
                threading.Thread(target=list_tools, args=(servers,), daemon=True).start()
            else:
                list_tools(servers)
            session = {"sessionId": "s", "configOptions": [{"category": "model", "currentValue": "small"}]}
            reply = play(SCRIPT.get("start", []), servers, session)
        elif request["method"] == "session/prompt":
            home = Path.home()
            files = {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}
            place = {"cwd": os.getcwd(), "in_cwd": os.listdir(), "in_home": files, "arguments": sys.argv[2:]}
            note("place", place | {"env": dict(os.environ)})
            reply = play(next(turns, [{"say": "All done."}]), servers, {"stopReason": "end_turn"})
        send(id=request["id"], **reply)


main()

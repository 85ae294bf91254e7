"""An agent of your own, as mcp-t drives it. It needs only the standard library.

    mcp-t run SUITE SERVER --agent 'command:python3 agent.py'

Or start `python3 agent.py 8000`, and pass `--agent http://127.0.0.1:8000`.
It asks the Chat Completions API at OPENAI_BASE_URL. Put your own loop in the place of `respond`.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]
MODEL = os.environ.get("AGENT_MODEL", "gpt-6.1-terra")


def post(url: str, body: Json, headers: dict[str, str]) -> Json:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    with urlopen(request) as response:
        reply: Json = json.load(response)
    return reply


def ask_server(url: str, method: str, params: Json) -> Json:
    """Any MCP client can use this address. Since it keeps no session, a plain POST does too."""
    reply = post(url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, {})
    result: Json = reply.get("result") or {"content": [{"text": reply["error"]["message"]}]}
    return result


def ask_model(messages: list[Json], tools: list[Json]) -> Json:
    base_url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}"}
    return post(f"{base_url}/chat/completions", {"model": MODEL, "messages": messages, "tools": tools}, headers)


def respond(turn: Json) -> Json:
    url_of_tool = {}
    tools = []
    for server in turn["servers"]:
        for tool in ask_server(server["url"], "tools/list", {})["tools"]:
            url_of_tool[tool["name"]] = server["url"]
            description = tool.get("description", "")
            function = {"name": tool["name"], "description": description, "parameters": tool["inputSchema"]}
            tools.append({"type": "function", "function": function})

    messages = [*turn["history"], {"role": "user", "content": turn["message"]}]
    usage = {"input_tokens": 0, "output_tokens": 0}
    while True:
        completion = ask_model(messages, tools)
        usage["input_tokens"] += completion["usage"]["prompt_tokens"]
        usage["output_tokens"] += completion["usage"]["completion_tokens"]
        message = completion["choices"][0]["message"]
        if not message.get("tool_calls"):
            return {"answer": message["content"], "usage": usage}
        messages.append(message)
        for call in message["tool_calls"]:
            name = call["function"]["name"]
            params = {"name": name, "arguments": json.loads(call["function"]["arguments"])}
            result = ask_server(url_of_tool.get(name, turn["servers"][0]["url"]), "tools/call", params)
            text = "\n".join(block.get("text", "") for block in result.get("content", []))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})


def reply_to(turn: bytes) -> str:
    try:
        return json.dumps(respond(json.loads(turn)))
    except OSError as error:
        return json.dumps({"error": str(error)})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = reply_to(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply.encode())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
    for line in sys.stdin.buffer:
        print(reply_to(line), flush=True)

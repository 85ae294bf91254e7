"""A scripted model on loopback that streams the four APIs of the agent programs.

Usage: endpoint.py SCRIPT LOG COMMAND...

It runs COMMAND with the model's address in the environment, and exits as that does. Each request is a line of LOG.
SCRIPT is a JSON list of replies: {"say": TEXT}, {"call": TOOL, "with": ARGUMENTS}, both, or {"status": HTTP_STATUS}.
A reply with {"script": JAVASCRIPT} gives that to Codex's `exec`. A status is repeated for ever.
TOOL is the server's name for it. Where a program hides it, the model first does what it takes to get at it.
"""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SEARCH_TOOLS = ("ToolSearch", "tool_search")
# Of each reply.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 10


@dataclass
class Reply:
    text: str = ""
    tool: Json | None = None
    arguments: Json = field(default_factory=dict)
    # For a tool that takes a script in place of arguments.
    script: str | None = None
    status: int = 200


def tools_in(body: Json) -> list[Json]:
    """Each tool on offer, with its `name`, and for the Responses API its `namespace`."""
    listed = list(body.get("tools") or [])
    for item in body.get("input") or []:
        listed += item.get("tools", [])
    found: list[Json] = []
    for tool in listed:
        if "functionDeclarations" in tool:
            found += tool["functionDeclarations"]
        elif tool.get("type") == "namespace":
            found += [{**inner, "namespace": tool["name"]} for inner in tool["tools"]]
        else:
            found.append({"name": tool.get("type"), **tool.get("function", tool)})
    return found


class Script:
    def __init__(self, replies: list[Json]) -> None:
        self.replies = replies
        self.has_searched = False

    def reply(self, tools: list[Json], body: Json) -> Reply:
        step: Json = self.replies[0] if self.replies else {"say": "The script has ended."}
        if "status" in step:
            return Reply(status=step["status"])
        reply = Reply(text=step.get("say", ""), arguments=step.get("with", {}))
        if "call" in step:
            wanted = step["call"]
            by_name = {tool["name"]: tool for tool in tools}
            reply.tool = next((tool for name, tool in by_name.items() if re.search(f"(^|_){wanted}$", name)), None)
            search = next((by_name[name] for name in SEARCH_TOOLS if name in by_name), None)
            if reply.tool is None and search and not self.has_searched:
                self.has_searched = True
                return Reply(tool=search, arguments={"query": wanted})
            found = re.search(f"mcp__[\\w-]+__{wanted}", json.dumps(body))
            if reply.tool is None and "tool_call" in by_name and found:
                reply.tool = by_name["tool_call"]
                reply.arguments = {"name": found[0], "arguments": reply.arguments}
            if reply.tool is None and "exec" in by_name:
                reply.tool = by_name["exec"]
                reply.script = (
                    f"const found = ALL_TOOLS.find(tool => tool.name.endsWith({json.dumps(wanted)}));"
                    f"text(JSON.stringify(await tools[found.name]({json.dumps(reply.arguments)})));"
                )
            reply.script = step.get("script", reply.script)
            reply.tool = reply.tool or {"name": wanted}
        self.has_searched = False
        self.replies = self.replies[1:]
        return reply


def messages_events(reply: Reply, call_id: str) -> Iterator[Json]:
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 0}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    blocks: list[tuple[Json, Json]] = []
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    if reply.tool:
        start = {"type": "tool_use", "id": call_id, "name": reply.tool["name"], "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def responses_events(reply: Reply, call_id: str) -> Iterator[Json]:
    yield {"type": "response.created", "response": {"id": f"resp_{call_id}"}}
    if reply.text:
        message = {"type": "message", "id": f"msg_{call_id}", "role": "assistant"}
        yield {"type": "response.output_item.added", "item": {**message, "content": []}}
        yield {"type": "response.output_text.delta", "item_id": message["id"], "delta": reply.text}
        content = [{"type": "output_text", "text": reply.text}]
        yield {"type": "response.output_item.done", "item": {**message, "content": content}}
    if reply.tool:
        item = {"call_id": call_id, "name": reply.tool["name"], "namespace": reply.tool.get("namespace")}
        if reply.script is not None:
            item |= {"type": "custom_tool_call", "input": reply.script}
        elif reply.tool.get("type") == "tool_search":
            item = {"type": "tool_search_call", "call_id": call_id, "execution": "client", "arguments": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield {"type": "response.completed", "response": {"id": f"resp_{call_id}", "usage": usage}}


def gemini_events(reply: Reply, call_id: str) -> Iterator[Json]:
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    if reply.tool:
        parts.append({"functionCall": {"id": call_id, "name": reply.tool["name"], "args": reply.arguments}})
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def chat_events(reply: Reply, call_id: str) -> Iterator[Json]:
    chunk = {"id": f"chat_{call_id}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    if reply.text:
        yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", "content": reply.text}}]}
    if reply.tool:
        function = {"name": reply.tool["name"], "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        yield {**chunk, "choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    yield {**chunk, "choices": [last], "usage": usage}


ENCODINGS = {
    "/messages": messages_events,
    "/responses": responses_events,
    ":streamGenerateContent": gemini_events,
    ":generateContent": gemini_events,
    "/chat/completions": chat_events,
}


class Endpoint(ThreadingHTTPServer):
    def __init__(self, script: Script, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.log = log
        self.lock = threading.Lock()
        self.request_count = 0


class Handler(BaseHTTPRequestHandler):
    server: Endpoint

    def do_POST(self) -> None:
        path = self.path.split("?")[0]
        encode = next((events for ending, events in ENCODINGS.items() if path.endswith(ending)), None)
        if encode is None:
            return self.send_error(404)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        tools = tools_in(body)
        with self.server.lock:
            self.server.request_count += 1
            call_id = f"call_{self.server.request_count}"
            # Such as for the session's title.
            is_on_the_side = not tools or "format" in (body.get("text") or {})
            reply = Reply(text="{}") if is_on_the_side else self.server.script.reply(tools, body)
            with self.server.log.open("a") as log:
                print(
                    json.dumps({"path": path, "is_on_the_side": is_on_the_side, "tools": tools, "body": body}), file=log
                )
        if reply.status != 200:
            error = {"type": "authentication_error", "code": reply.status, "message": "The script refuses this."}
            return self.answer(reply.status, "application/json", json.dumps({"type": "error", "error": error}))
        events = list(encode(reply, call_id))
        if path.endswith(":generateContent"):
            return self.answer(200, "application/json", json.dumps(events[0]))
        stream = ""
        for event in events:
            stream += f"event: {event['type']}\n" if "type" in event else ""
            stream += f"data: {json.dumps(event)}\n\n"
        self.answer(200, "text/event-stream", stream + ("data: [DONE]\n\n" if encode is chat_events else ""))

    def answer(self, status: int, content_type: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main(script: str, log: str, *command: str) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("agent programs run only in a network namespace that has loopback alone")
    Path(log).write_text("")
    endpoint = Endpoint(Script(json.loads(Path(script).read_text())), Path(log))
    threading.Thread(target=endpoint.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{endpoint.server_port}"
    addresses = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
    return subprocess.run(command, env=os.environ | addresses, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

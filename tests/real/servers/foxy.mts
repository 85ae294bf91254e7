// Answers as the foxy-contexts example of the given name does, batches included.
import { createInterface } from "node:readline";

type Request = { id?: number; method: string };

const uri: string = "hello-world://hello-world";
const annotations: object = { audience: ["assistant", "user"] };
const tool: object = { name: "my-great-tool", description: "The great tool", inputSchema: { type: "object" } };
const results: Record<string, object> = {
  initialize: { protocolVersion: "2025-03-26", capabilities: {}, serverInfo: { name: "example", version: "1" } },
  "tools/list": { tools: process.argv[2] === "simple_great_tool" ? [tool] : [] },
  "prompts/list": { prompts: [] },
  "resources/list": {
    resources: [{ uri, name: "hello-world", description: "Hello World Resource", mimeType: "application/json", annotations }],
  },
  "resources/read": { contents: [{ uri, mimeType: "application/json", text: '{"hello": "world"}' }] },
};

function answer({ id, method }: Request): object {
  return { jsonrpc: "2.0", id, result: results[method] };
}

for await (const line of createInterface({ input: process.stdin })) {
  const frame: Request | Request[] = JSON.parse(line);
  if (Array.isArray(frame)) {
    console.log(JSON.stringify(frame.map(answer)));
  } else if (frame.id !== undefined) {
    console.log(JSON.stringify(answer(frame)));
  }
}

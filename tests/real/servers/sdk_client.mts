// The official TypeScript client: lists the tools of the server at a URL or of a command, and calls get-sum.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(command.startsWith("http") ? new StreamableHTTPClientTransport(new URL(command)) : new StdioClientTransport({ command, args }));
const { tools } = await client.listTools();
const sum = await client.callTool({ name: "get-sum", arguments: { b: 3, a: 2 } });
const weather = await client.callTool({ name: "get-structured-content", arguments: { location: "Chicago" } });
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), sum: sum.content, weather: weather.structuredContent }));
await client.close();

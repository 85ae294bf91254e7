// One exploded resource template on an older TypeScript SDK. Usage: node template_server.mts PORT
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const server = new McpServer({ name: "users", version: "1" });
  const template = new ResourceTemplate("users://list{/ids*}", { list: undefined });
  server.registerResource("users", template, {}, (uri: URL) => ({ contents: [{ uri: uri.href, text: "none" }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}

createServer(serve).listen(Number(process.argv[2]), "127.0.0.1");

// One tool on the TypeScript SDK, for 2026-07-28 alone. Usage: node sdk_server.mts [PORT]
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

function build(): McpServer {
  const server = new McpServer({ name: "adder", version: "1" });
  const inputSchema = z.object({ a: z.number(), b: z.number() });
  server.registerTool("add", { inputSchema }, ({ a, b }) => ({ content: [{ type: "text", text: String(a + b) }] }));
  return server;
}

const port: string | undefined = process.argv[2];
if (port === undefined) {
  serveStdio(build, { legacy: "reject" });
} else {
  createServer(toNodeHandler(createMcpHandler(build, { legacy: "reject" }))).listen(Number(port), "127.0.0.1");
}

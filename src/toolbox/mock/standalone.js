#!/usr/bin/env node
// A mock MCP server on stdio, written by `mcp-t mock --generate`. It needs only Node, 14 or later.

/** @typedef {{method: string, params: any, result?: any, error?: any, ms: number}} Step */
/** @typedef {{result: any} | {error: any}} Reply */

// A number that JavaScript would write differently, such as 9007199254740993 or 1.0, is held as a text after this mark.
const MARK = `number-${Math.random().toString(36).slice(2)}:`;

/** @param {string} json @returns {any} */
function parse(json) {
  // Marks could make valid what is not.
  JSON.parse(json);
  let isInString = false;
  const marked = json.replace(/\\.|"|-?\d[-+.\deE]*/g, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' || String(Number(token)) === token ? token : `"${MARK}${token}"`;
  });
  return JSON.parse(marked);
}

/** @param {unknown} value @returns {string} */
function stringify(value) {
  return JSON.stringify(value).replace(new RegExp(`"${MARK}([^"]*)"|${MARK}`, "g"), "$1");
}

/** A number's value as a text, however it is spelt. @param {unknown} value @returns {string | undefined} */
function decimal(value) {
  if (typeof value !== "number" && !(typeof value === "string" && value.startsWith(MARK))) return undefined;
  const [mantissa, exponent = "0"] = stringify(value).split(/e/i);
  const [whole, fraction = ""] = mantissa.split(".");
  const digits = (whole + fraction).replace(/^-?0*/, "");
  const significant = digits.replace(/0+$/, "");
  const power = Number(exponent) - fraction.length + digits.length - significant.length;
  return significant ? `${whole.startsWith("-") ? "-" : ""}${significant}e${power}` : "0";
}

/** C writes the double 0.1 as 0.10000000000000001. Gives 0 for all but such a fraction. @param {unknown} value @returns {number} */
function shortFraction(value) {
  return /^-?\d{1,17}e-/.test(decimal(value) ?? "") ? Number(decimal(value)) : 0;
}

/** @type {{recording: {steps: Step[], [key: string]: any}, options: {mode: string, on_missing: string, latency_ms: number | null}}} */
const { recording, options } = parse("RECORDED");
const REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LISTS = new Map([
  ["tools/list", { tools: recording.tools }],
  ["resources/list", { resources: recording.resources }],
  ["resources/templates/list", { resourceTemplates: recording.resource_templates }],
  ["prompts/list", { prompts: recording.prompts }],
]);
let next = 0;

/** A secret was redacted, so any value may stand in its place. @param {any} recorded @param {any} asked @returns {boolean} */
function fits(recorded, asked) {
  if (typeof recorded === "string" && recorded.includes("[redacted]")) return typeof asked === "string";
  if (shortFraction(recorded)) return shortFraction(recorded) === shortFraction(asked);
  if (decimal(recorded)) return decimal(recorded) === decimal(asked);
  if (!(recorded instanceof Object && asked instanceof Object)) return recorded === asked;
  const keys = Object.keys(recorded);
  return Array.isArray(recorded) === Array.isArray(asked) && keys.length === Object.keys(asked).length && keys.every((key) => fits(recorded[key], asked[key]));
}

/** @param {string} method @param {any} params @returns {Step | undefined} */
function find(method, params) {
  const own = recording.steps.filter((step) => step.method === method);
  const later = own.filter((step) => recording.steps.indexOf(step) >= next);
  const nearest = [...later, ...own.slice(0, own.length - later.length).reverse()].filter((step) => step.params.name === params.name && step.params.uri === params.uri);
  const same = nearest.find((step) => fits(step.params.arguments ?? {}, params.arguments ?? {}));
  if (options.mode === "sequential" && method !== "tools/call") return same;
  const found = options.mode === "sequential" ? later[0] : (same ?? (options.mode === "tool" && method === "tools/call" ? nearest[0] : undefined));
  if (found) next = recording.steps.indexOf(found) + 1;
  return found;
}

/** @param {string} method @param {any} params @returns {Promise<Reply>} */
async function replay(method, params) {
  const isListed = method === "tools/call" && recording.tools.some((/** @type {any} */ tool) => tool.name === params.name);
  const step = method !== "tools/call" || isListed || options.mode !== "sequential" ? find(method, params) : undefined;
  await new Promise((resume) => setTimeout(resume, Number(decimal(options.latency_ms ?? step?.ms ?? 0))));
  const message = `The recording has no answer to this request for ${params.name ?? params.uri}`;
  if (step) return step.result ? { result: { ...step.result, resultType: undefined, _meta: undefined } } : { error: step.error };
  if (isListed) return { result: options.on_missing === "empty" ? { content: [] } : { content: [{ type: "text", text: message }], isError: true } };
  return { error: { code: method === "resources/read" ? -32002 : -32602, message } };
}

/** @param {string} method @param {any} params @returns {Promise<Reply>} */
async function answer(method, params) {
  if (method === "initialize") {
    const has = (/** @type {unknown[]} */ ...lists) => (lists.flat().length ? {} : undefined);
    const capabilities = { tools: {}, resources: has(recording.resources, recording.resource_templates), prompts: has(recording.prompts) };
    const protocolVersion = REVISIONS.includes(params.protocolVersion) ? params.protocolVersion : REVISIONS[0];
    return { result: { protocolVersion, capabilities, serverInfo: { name: `${recording.server_name ?? "server"} (mock)`, version: "1.0.0" }, instructions: recording.instructions ?? undefined } };
  }
  if (method === "ping") return { result: {} };
  if (LISTS.has(method)) return params.cursor ? { error: { code: -32602, message: "There is no such cursor" } } : { result: LISTS.get(method) };
  return ["tools/call", "resources/read", "prompts/get"].includes(method) ? replay(method, params) : { error: { code: -32601, message: "Method not found" } };
}

/** @param {any} message */
async function handle(message) {
  const isRequest = message?.jsonrpc === "2.0" && typeof message.method === "string";
  if (isRequest ? message.id === undefined : message?.result || message?.error) return undefined;
  return { jsonrpc: "2.0", id: message?.id, ...(isRequest ? await answer(message.method, message.params ?? {}) : { error: { code: -32600, message: "Invalid request" } }) };
}

/** @param {string} line */
async function receive(line) {
  const parsed = new Promise((resolve) => resolve(parse(line)));
  const reply = await parsed.then(
    async (frame) => (Array.isArray(frame) ? (await Promise.all(frame.map(handle))).filter(Boolean) : handle(frame)),
    () => ({ jsonrpc: "2.0", error: { code: -32700, message: "Parse error" } }),
  );
  if ([reply].flat()[0]) process.stdout.write(`${stringify(reply)}\n`);
}

import("node:readline").then(({ createInterface }) => createInterface({ input: process.stdin }).on("line", (line) => line.trim() && receive(line)));

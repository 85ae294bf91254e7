// Holds the page's JSON reader to seeded texts with odd spacing and spelling. It needs no browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const script = readFileSync(new URL("../../../src/report/viewer/json.js", import.meta.url), "utf8");
const { parseJson, jsonText, pretty } = new Function(`${script}; return { parseJson, jsonText, pretty };`)();

const STRINGS = ['""', '"1"', '"0"', '"__proto__"', '"a b"', '"\\\\"', '"\\"}:,["', '"\\u00e9"'];
const PLAIN = [...STRINGS, "19.90", "-0", "1E3", "12345678901234567890123", "null", "true"];

let seed = 1;
function pick<T>(choices: T[]): T {
  seed = (seed * 48_271) % 2_147_483_647;
  return choices[seed % choices.length];
}

function randomTokens(depth: number): string[] {
  const kind = pick(depth === 0 ? ["[]", "{}"] : depth < 4 ? ["[]", "{}", "plain"] : ["plain"]);
  if (kind === "plain") return [pick(PLAIN)];
  const member = (): string[] => [",", ...(kind === "{}" ? [pick(STRINGS), ":"] : []), ...randomTokens(depth + 1)];
  const members = Array.from({ length: pick([0, 1, 2, 3]) }, member);
  return [kind[0], ...members.flat().slice(1), kind[1]];
}

function assertSources(value: unknown, text: string): void {
  if (typeof value !== "object" || value === null) return;
  assert.ok(text.includes(jsonText(value)), text);
  assert.deepEqual(JSON.parse(jsonText(value)), value, text);
  for (const inner of Object.values(value)) assertSources(inner, text);
}

for (let round = 0; round < 2000; round++) {
  const tokens = randomTokens(0);
  const text = tokens.map((token) => token + pick(["", "", " ", "\r\n\t"])).join("");
  const value = parseJson(text);
  assertSources(value, text);
  const withoutLayout = pretty(value).replace(/\n */g, "").replaceAll('": ', '":');
  assert.equal(withoutLayout, tokens.join(""));
  assert.equal(pretty(JSON.stringify(value)), JSON.stringify(value, null, 2));
}

// The scenes of `mcp-t ui` that call tools. Each leaves the project fit to be played again.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import type { Locator } from "playwright-core";
import { open, page, play, sees, shoot, showList, staysText, troubles } from "./harness.mts";
import { inProject, until } from "./project.mts";

const field = (name: string): Locator => page.getByLabel(name, { exact: true });
const sendAs = (name: string, label: string): Promise<unknown> => field(`Send ${name} as`).selectOption({ label });
const pressCall = (): Promise<void> => page.getByRole("button", { name: "Call", exact: true }).click();

/** The frames of the calls that the server has got. */
function callFrames(): string[] {
  const frames = readFileSync(inProject("frames.jsonl"), "utf8").split("\n");
  return frames.filter((frame) => frame.includes('"tools/call"'));
}

/** Calls the open tool. The server has to get exactly these arguments, and the page to show its echo of them. */
async function arrives(json: string): Promise<void> {
  const earlier = callFrames().length;
  await pressCall();
  await until(() => callFrames().length > earlier);
  const frame = callFrames()[earlier];
  assert.ok(frame.includes(`"arguments":${json}`), `${json} is not in ${frame}`);
  const echo = await page.locator("pre.result").textContent();
  assert.deepEqual(JSON.parse(echo ?? ""), JSON.parse(json));
}

async function isRefused(why: string | RegExp): Promise<void> {
  const earlier = callFrames().length;
  await pressCall();
  await sees(why, page.getByRole("alert"));
  assert.equal(callFrames().length, earlier);
  // Chromium logs each refusal of `mcp-t ui`.
  troubles.splice(0, Infinity, ...troubles.filter((trouble) => !trouble.includes("status of 400")));
}

async function openServer(): Promise<void> {
  await page.getByRole("link", { name: "Servers" }).click();
  await page.getByRole("link", { name: "fx" }).click();
}

async function textsStayAsTyped(): Promise<void> {
  await arrives('{"text":""}');
  for (const text of ["one\ntwo\n", "null", " padded\t", '", "s": "x', "back\\slash \\n", "é─😀", "007", "<img src=x>"]) {
    await field("text").fill(text);
    await arrives(JSON.stringify({ text }));
  }
  await staysText();
  await field("text").fill("a");
  await sendAs("text", "JSON");
  assert.equal(await field("text").inputValue(), '"a"');
  await field("text").fill('"a\\r\\n\\u0000"');
  await arrives('{"text":"a\\r\\n\\u0000"}');
  await sendAs("text", "left out");
  await arrives("{}");
  await sees('"text" is a required property');
}

async function nothingNullAndEmptyDiffer(): Promise<void> {
  await field("note").fill("null");
  await arrives('{"note":"null"}');
  await sendAs("note", "null");
  await arrives('{"note":null}');
  await sendAs("note", "string");
  await field("note").fill("");
  await arrives("{}");
  await sendAs("note", "string");
  await arrives('{"note":""}');
  await sendAs("note", "left out");
  for (const choice of ['"null"', "null"]) {
    await field("size").selectOption({ label: choice });
    await arrives(`{"size":${choice}}`);
  }
  await sendAs("size", "left out");
}

async function numbersAreNumbersOrRefused(): Promise<void> {
  await field("count").fill('1, "s": "x"');
  await isRefused("count: write a number");
  assert.equal(await field("count").getAttribute("aria-invalid"), "true");
  await shoot("tool-mistake");
  await field("count").fill("123456789012345678901");
  await isRefused("count: 123456789012345678901 has more digits");
  await field("count").fill("9007199254740993");
  await field("tags").fill('[], "s": "x"');
  await isRefused("tags: this is not JSON");
  await field("tags").fill('["a",\n "b"]');
  await field("price").fill("-0.5");
  await field("gift").selectOption("false");
  await field("__proto__").fill("p");
  await arrives('{"count":9007199254740993,"price":-0.5,"gift":false,"tags":["a","b"],"__proto__":"p"}');
  await sees("9007199254740993", page.locator("pre.result"));
  await shoot("tool-form");
}

async function referencesAndBranchesHaveFields(): Promise<void> {
  await open("nested");
  await field("to.city").fill("Bern");
  await sendAs("next", "Order");
  await field("next.to.city").fill("Oslo");
  await arrives('{"to":{"city":"Bern"},"next":{"to":{"city":"Oslo"}}}');
  await shoot("tool-nested");
  await open("either");
  await field("digits").fill("0042");
  await arrives('{"kind":"card","digits":"0042"}');
  await sendAs("arguments", 'kind: "cash"');
  await isRefused("cents: write a number");
  await field("cents").fill("0");
  await arrives('{"kind":"cash","cents":0}');
  await shoot("tool-either");
  await sendAs("arguments", "JSON");
  await field("arguments").fill('{"unlisted": [null]}');
  await arrives('{"unlisted":[null]}');
}

await play({
  async values() {
    await openServer();
    await open("plain");
    await textsStayAsTyped();
    await nothingNullAndEmptyDiffer();
    await numbersAreNumbersOrRefused();
    await referencesAndBranchesHaveFields();
    await open("plain");
    assert.equal(await field("count").inputValue(), "9007199254740993");
  },

  async calls() {
    await openServer();
    await open("sleep");
    await pressCall();
    await sees("Waiting for the server");
    await shoot("tool-waiting");
    await open("reply");
    await pressCall();
    await sees('"field": "sku"');
    await sees("19.90");
    await shoot("tool-error");
    await showList();
    await sees("running", page.locator(".cases a", { hasText: "sleep" }));
    await open("sleep");
    await page.getByRole("button", { name: "Cancel" }).click();
    await sees("The call was cancelled");

    await open("echo");
    await arrives("{}");
    const file = inProject("servers/fx.yaml");
    const undenied = readFileSync(file, "utf8");
    writeFileSync(file, `${undenied}tools: {deny: [echo]}\n`);
    await isRefused("tools.deny");
    await sees("denied", page.locator("h2"));
    await shoot("tool-denied");
    writeFileSync(file, undenied);
  },
});

// The scenes that hold a report against its stored run: each quote, and each result's bytes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Locator } from "playwright-core";
import { address, isInView, open, page, play, shoot, unfoldAll } from "./harness.mts";

interface Quote { text: string; turn_number: number | null }
interface Result { test_id: string; trials: { evaluation?: { criteria: { quotes: Quote[] }[] } }[] }

const besideReport = (name: string): string => readFileSync(new URL(name, address), "utf8");
const withoutSpace = (text: string): string => text.replace(/\s/g, "");

/** Clicks a quote of the open case, and gives the passage that is then marked and in view. */
async function clickQuote(index: number): Promise<Locator> {
  const quote = page.locator("button.quote").nth(index);
  await quote.click();
  await quote.and(page.locator("[aria-pressed=true]")).waitFor();
  await isInView(page.locator("mark").first());
  return page.locator("mark");
}

/** The text of the marks' turn or step, with brackets around each mark. */
function inContext(marks: Locator): Promise<string> {
  return marks.first().evaluate((first) => {
    const piece = first.closest(".transcript > *")!.cloneNode(true) as Element;
    for (const mark of piece.querySelectorAll("mark")) mark.textContent = `«${mark.textContent}»`;
    return piece.textContent!;
  });
}

await play({
  async demo() {
    const results: Result[] = JSON.parse(besideReport("run.json")).results;
    let clicked = 0;
    for (const { test_id: name, trials } of results) {
      const quotes = trials[0].evaluation?.criteria.flatMap((criterion) => criterion.quotes) ?? [];
      await open(name);
      assert.equal(await page.locator("button.quote").count(), quotes.length);
      for (const [index, quote] of quotes.entries()) {
        const marks = await clickQuote(index);
        assert.equal(withoutSpace((await marks.allTextContents()).join("")), withoutSpace(quote.text));
        assert.match(await inContext(marks), quote.turn_number ? new RegExp(`· turn ${quote.turn_number}`) : /verify/);
        await shoot(`demo-${++clicked}`);
      }
    }
    assert.ok(clicked > 0);
  },

  /** `marked.json` has for each quote its caption, and what has to be marked, in its surroundings. */
  async quotes() {
    const expected: [string, string][] = JSON.parse(besideReport("marked.json"));
    await open("quoted");
    assert.equal(await page.locator("mark").count(), 0);
    assert.deepEqual(await page.locator("button.quote cite").allTextContents(), expected.map(([caption]) => caption));
    for (const [index, [, marked]] of expected.entries()) {
      const context = await inContext(await clickQuote(index));
      assert.ok(withoutSpace(context).includes(withoutSpace(marked)), `${marked} is not in ${context.slice(0, 900)}`);
    }
    await shoot("quotes");

    // A quote is found again after the reader has chosen the raw view, or folded its call.
    await clickQuote(0);
    const call = page.locator("details:has(mark)");
    await call.getByRole("button", { name: "Raw" }).click();
    await clickQuote(0);
    await call.locator("summary").click();
    await clickQuote(0);
  },

  /** `sent.json` has for each case what the server sent, and the texts to be shown of it. */
  async bytes() {
    const cases: Record<string, { raw: string; shown: string[] }> = JSON.parse(besideReport("sent.json"));
    for (const [name, { raw, shown }] of Object.entries(cases)) {
      await open(name);
      await unfoldAll();
      // One is the agent's call, and the other a step.
      const exchanges = await page.locator("details", { has: page.getByRole("button", { name: "Raw" }) }).all();
      assert.equal(exchanges.length, 2);
      await shoot(name);
      for (const exchange of exchanges) {
        assert.deepEqual(await exchange.locator("pre.result").allTextContents(), shown);
        await exchange.getByRole("button", { name: "Raw" }).click();
        assert.equal(await exchange.locator("pre.raw").textContent(), raw);
      }
    }
  },
});

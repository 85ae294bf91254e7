// The scenes of the HTML report.
import assert from "node:assert/strict";
import { isInView, isNarrow, listed, open, page, play, sees, shoot, showList, staysText, troubles, unfoldAll } from "./harness.mts";

const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

/** Finds that no word was broken to fit a line. Ids and paths may be, so only plain words count. */
async function wordsAreWhole(): Promise<void> {
  const broken = await page.evaluate(() => {
    const found: string[] = [];
    const walker = document.createTreeWalker(document.querySelector("#app")!, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      for (const word of walker.currentNode.textContent!.matchAll(/(?<=^| )\w{2,20}(?= |$)/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        const lines = new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top));
        if (lines.size > 1) found.push(word[0]);
      }
    }
    return found;
  });
  assert.deepEqual(broken, []);
}

async function hasNoBackticks(): Promise<void> {
  assert.doesNotMatch(await page.locator("#app").innerText(), /`/);
}

async function overview(): Promise<void> {
  await sees("What failed, and why");
  await sees("False claim of success", page.locator(".setback").first());
  await sees("2 trials passed, 1 failed", page.locator(".setback").first());
  await sees("cancel_order", page.locator("section", { hasText: "Tools" }).locator("table"));
  await hasNoBackticks();
  await wordsAreWhole();
  await shoot("overview");
  await page.keyboard.press("j");
  await sees("cancels_an_order", page.locator("h2"));
  await hasNoBackticks();
}

async function picture(): Promise<void> {
  await open("shows_a_picture");
  await page.locator("summary", { hasText: "reply" }).click();
  await page.waitForFunction(() => document.querySelector<HTMLImageElement>(".inside img")?.naturalWidth === 1);
  await sees("9007199254740993");
  await sees("Tokens and cost");
  await sees("Agent · turn 1");
  assert.deepEqual(await page.locator(".timeline > span").allInnerTexts(), ["user", "agent", "tools", "judge"]);
}

async function theme(): Promise<void> {
  const first = await background();
  await page.getByRole("button", { name: /light and dark/ }).click();
  const second = await background();
  assert.notEqual(second, first);
  await page.reload();
  await sees("shows_a_picture", page.locator("h2"));
  assert.equal(await background(), second);
  await page.locator("button.quote").last().click();
  await shoot("dark");
}

async function search(): Promise<void> {
  await showList();
  await page.keyboard.press("/");
  await page.keyboard.type("here IT");
  await listed(1);
  // A failed case has the word in its transcript, and a passed one in its name.
  await page.getByRole("searchbox").fill("tools");
  await listed(2);
  await page.keyboard.press("Enter");
  await sees("lists_tools", page.locator("h2"));
  await showList();
  await page.getByRole("searchbox").fill("");
  await page.getByRole("button", { name: /passed/ }).click();
  await listed(2);
}

await play({
  async report() {
    await overview();
    await picture();
    await theme();
    await search();
  },

  async trials() {
    await sees("5 trials passed, 2 failed, 1 had no verdict");
    await open("orders");
    await sees("5 trials passed, 2 failed, 1 had no verdict. The case needs 8 of 8 to pass.");
    await sees("Pass rate of the 7 trials with a verdict 71%");
    const verdict = page.locator(".verdict");
    await sees("Trial 3 failed", verdict);
    await sees("Not the right order.", verdict);
    await shoot("trials");
    const tab = (name: string): Promise<void> => page.getByRole("navigation", { name: "Trials" }).getByRole("link", { name }).click();
    await tab("error 5");
    await sees("The model is away.", verdict);
    await tab("passed 1");
    await sees("Trial 1 passed", verdict);
    assert.doesNotMatch(await page.locator("article").innerText(), /Not the right order|The model is away/);

    await tab("Side by side");
    const columns = page.locator(".column");
    await columns.nth(7).waitFor();
    assert.ok((await columns.first().boundingBox())!.width >= (isNarrow ? 330 : 400));
    await shoot("side-by-side");
    const last = page.getByRole("group", { name: "Trial 8" });
    await last.locator("button.quote").click();
    await isInView(last.locator("mark"));
    assert.equal(await page.locator("mark").count(), 1);
  },

  async script() {
    await open("mixes");
    const pieces = await page.locator(".transcript summary, .message > h5, .say").allTextContents();
    const expected = [/step 1call count/, /step 2say/, /User · turn 1/, /Agent · turn 1/, /step 3call echo/, /step 4say/, /User · turn 2/, /Agent · turn 2/];
    assert.equal(pieces.length, expected.length, pieces.join("\n"));
    for (const [index, pattern] of expected.entries()) assert.match(pieces[index], pattern);
    await shoot("script");

    await open("long");
    await page.keyboard.press("End");
    await isInView(page.getByText(/^Timeline/));
  },

  async hostile() {
    await staysText();
    for (const link of await page.locator(".cases a:not(.overview)").all()) {
      await showList();
      await link.click();
      await page.locator("h2").waitFor();
      await staysText();
    }
    await page.evaluate(() => document.body.append(Object.assign(document.createElement("script"), { text: "document.title = 'ran'" })));
    assert.notEqual(await page.title(), "ran");
    await page.waitForTimeout(100);
    assert.match(troubles.pop() ?? "", /script-src/);
  },

  async checks() {
    const cards = page.locator(".breach");
    await sees("failed", cards.filter({ hasText: "RPC-10" }));
    await sees("failed", cards.filter({ hasText: "INJ-1" }));
    await hasNoBackticks();
    await shoot("findings");

    // The case that has this warning passed.
    await cards.filter({ hasText: "warning" }).filter({ hasText: "lenient" }).first().click();
    await sees("passed", page.locator("h2"));
    const warning = page.locator("details[open]", { hasText: "This is a warning" }).first();
    await isInView(warning.locator("summary"));
    for (const part of ["Proof", "Received", "Fix:"]) await sees(part, warning);
    await shoot("warning");

    await open("protocol");
    await sees("Received", page.locator("details[open]", { hasText: "RPC-10" }));
    const statuses = page.locator("tr", { hasText: "RPC-10" }).locator(".pill");
    assert.equal(await statuses.count(), 5);
    await statuses.first().evaluate((pill) => window.scrollBy(0, pill.getBoundingClientRect().top - 200));
    if (isNarrow) for (const status of await statuses.all()) await isInView(status);
    await wordsAreWhole();
    await shoot("compliance");
    await open("injection");
    await unfoldAll();
    await sees("Proof", page.locator("details[open]", { hasText: "INJ-1" }));
    await shoot("security");
  },

  async large() {
    await sees("10,000");
    await listed(200);
    await page.getByRole("searchbox").fill("[9876]");
    await open("[9876]");
    await sees("call echo");

    await showList();
    await page.getByRole("searchbox").fill("needle-9999");
    await page.getByRole("status").waitFor({ state: "detached" });
    await listed(1);
    await open("[10000]");
  },

  async cut() {
    await open("first");
    await sees("call echo");
    await showList();
    await page.locator(".cases a", { hasText: "second" }).click();
    await sees("the report's file is cut short");
    await showList();
    await page.getByRole("searchbox").fill("echo");
    await sees("This cannot be shown (the report's file is cut short)");
  },
});

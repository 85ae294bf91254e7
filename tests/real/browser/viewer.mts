// The scenes of the HTML report.
import assert from "node:assert/strict";
import { listed, open, page, play, sees, shoot, staysText, troubles } from "./harness.mts";

await play({
  async report() {
    await sees("What failed, and why");
    await sees("False claim of success", page.locator(".setback").first());
    await sees("Confused with");
    await shoot("overview");
    await page.keyboard.press("j");
    await sees("Pass rate");
    await page.getByRole("link", { name: "Side by side" }).click();
    await page.locator(".aligned header").nth(1).waitFor();
    await shoot("trials");

    await open("shows_a_picture");
    assert.equal(await page.locator("mark").count(), 0);
    await page.locator("button.criterion").nth(1).click();
    assert.equal(await page.locator("details[open] mark").innerText(), '"status": "open"');
    await page.locator("button.criterion").first().click();
    assert.equal(await page.locator(".bubble mark").innerText(), "Here it is");
    await page.locator("summary", { hasText: "reply" }).click();
    await page.waitForFunction(() => document.querySelector<HTMLImageElement>(".inside img")?.naturalWidth === 1);
    await sees("9007199254740993");
    await sees("Tokens and cost");
    assert.deepEqual(await page.locator(".timeline > span").allInnerTexts(), ["user", "agent", "tools", "judge"]);
    await page.reload();
    await sees("shows_a_picture", page.locator("h2"));

    await page.keyboard.press("/");
    await page.keyboard.type("here IT");
    await listed(1);
    await page.getByRole("searchbox").fill("");
    await page.getByRole("button", { name: /passed/ }).click();
    await listed(2);

    const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await page.locator("button.criterion").nth(1).click();
    await shoot("dark");
    await page.getByRole("button", { name: /light and dark/ }).click();
    assert.equal(await background(), light);
    await page.setViewportSize({ width: 390, height: 800 });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    await shoot("narrow");
  },

  async hostile() {
    await staysText();
    for (const link of await page.locator(".cases a").all()) {
      await link.click();
      await page.locator("article").waitFor();
      await staysText();
    }
    await page.evaluate(() => document.body.append(Object.assign(document.createElement("script"), { text: "document.title = 'ran'" })));
    assert.notEqual(await page.title(), "ran");
    assert.match(troubles.pop() ?? "", /Content Security Policy/);
  },

  async checks() {
    await open("protocol");
    await sees("2024-11-05", page.locator("thead").last());
    await sees("Received", page.locator("details[open]", { hasText: "RPC-10" }));
    await shoot("compliance");
    await open("injection");
    await sees("Proof", page.locator("details[open]", { hasText: "INJ-1" }));
    await shoot("security");
  },

  async large() {
    await sees("10,000");
    await listed(200);
    await page.getByRole("searchbox").fill("[9876]");
    await open("[9876]");
    await sees("call echo");
  },
}, ["wide"]);

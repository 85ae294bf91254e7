// Drives the viewer in Chromium: viewer.mts SCENE ADDRESS. With SCREENSHOTS set, it leaves a picture of each view in that folder.
import assert from "node:assert/strict";
import { chromium, type Locator } from "playwright-core";

const [scene, address] = process.argv.slice(2);
const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: quiet });
const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
const troubles: string[] = [];
page.on("pageerror", (error) => troubles.push(error.message));
page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : troubles.push(`a dialog: ${dialog.message()}`)));
page.on("request", (request) => request.url().startsWith(address.split(/[?#]/)[0]) || request.url().startsWith("data:") || troubles.push(`a request for ${request.url()}`));

const sees = (text: string | RegExp, within: Locator = page.locator("body")): Promise<void> => within.getByText(text).first().waitFor();
const open = (name: string): Promise<void> => page.locator(".cases a", { hasText: name }).first().click();
const listed = async (count: number): Promise<unknown> => page.waitForFunction((wanted) => document.querySelectorAll(".cases .mark").length === wanted, count);

async function shoot(name: string): Promise<void> {
  if (!process.env.SCREENSHOTS) return;
  await page.waitForTimeout(500);
  await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}

/** Opens all that folds, and finds that no planted markup became an element and no control character is left. */
async function staysText(): Promise<void> {
  for (const summary of await page.locator("details:not([open]) > summary").elementHandles()) await summary.click();
  assert.equal(await page.locator("#app img[src=x], #app script, #app [onerror], #app a[href^=javascript]").count(), 0);
  const text = await page.locator("#app").innerText();
  assert.ok(text.includes("<img src=x") && !text.includes("This cannot be shown"), text);
  assert.doesNotMatch(text, /[^\P{Cc}\n\t]|\u202e/u);
}

const scenes: Record<string, () => Promise<void>> = {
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

  async opening() {
    await page.locator(".cases .mark").first().waitFor();
    console.log(await page.evaluate(() => performance.now()));
  },

  async large() {
    await sees("10,000");
    await listed(200);
    await page.getByRole("searchbox").fill("[9876]");
    await open("[9876]");
    await sees("call echo");
  },

  async ui() {
    await page.locator(".plots canvas").nth(2).waitFor();
    await page.getByRole("checkbox").nth(0).check();
    await page.getByRole("checkbox").nth(1).check();
    await shoot("history");
    await page.getByRole("button", { name: "Compare" }).click();
    await sees("Compared with the run");
    await sees(/^After, /, page.locator(".aligned"));
    await shoot("compare");

    await page.getByRole("link", { name: "Runs" }).click();
    await page.locator(".stored a").first().click();
    await open("shows_a_picture");
    await page.getByRole("button", { name: "Label fail" }).click();
    await sees("Saved.");

    await page.getByRole("link", { name: "Servers" }).click();
    await page.getByRole("link", { name: "demo" }).click();
    await open("create_order");
    await page.getByLabel("item").fill("<img src=x onerror=alert(1)>");
    await page.getByRole("button", { name: "Call" }).click();
    await sees("We do not sell <img");
    await staysText();
    await page.getByLabel("item").fill("tea");
    await page.getByLabel("quantity").fill("2");
    await page.getByRole("button", { name: "Call" }).click();
    await sees('"total_cents": 600');
    await shoot("tools");

    await page.getByRole("link", { name: "Start a run" }).click();
    await page.getByLabel("Suite").first().selectOption("slow");
    await page.getByRole("button", { name: "Start" }).click();
    await sees("quick", page.getByRole("log"));
    await shoot("start");
    await page.getByRole("link", { name: "Follow its results" }).click();
    await sees("running", page.locator("h1"));
    await listed(1);
    await page.getByRole("button", { name: "Stop" }).click();
    await sees("interrupted", page.locator("h1"));
  },
};

try {
  await page.goto(address);
  await scenes[scene]();
} finally {
  await browser.close();
  assert.deepEqual(troubles, []);
}

// Plays a scene in a browser: SCRIPT.mts SCENE ADDRESS. The browser is the one that FIREFOX names, or else CHROMIUM.
// With SCREENSHOTS set, it leaves a picture of each view in that folder.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import type { Browser, Locator, Page } from "playwright-core";

const SIZES = { wide: { width: 1360, height: 860 }, narrow: { width: 390, height: 800 } };
const PATIENCE_MS = 30_000;
type Size = keyof typeof SIZES;

const scene = process.argv[2];
export const address = process.argv[3];
const playwright: typeof import("playwright-core") = createRequire(`${process.env.REAL_SERVERS}/npm/`)("playwright-core");

export let page: Page;
export let isNarrow = false;
/** Errors, dialogs and requests for other addresses. A scene that expects one takes it out. */
export const troubles: string[] = [];

function launch(): Promise<Browser> {
  // This channel drives a stock Firefox, over WebDriver BiDi. Playwright 1.66 needs a command that Firefox 157 lacks.
  if (process.env.FIREFOX) return playwright.firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
  const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return playwright.chromium.launch({ executablePath: process.env.CHROMIUM, args: quiet });
}

function watchForTroubles(): void {
  const isOwn = (url: string): boolean => url.startsWith(address.split(/[?#]/)[0]) || url.startsWith("data:");
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
  page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : troubles.push(`a dialog: ${dialog.message()}`)));
  page.on("request", (request) => isOwn(request.url()) || troubles.push(`a request for ${request.url()}`));
}

/** Plays the scene that the command line names once at each size, each time in a fresh profile. */
export async function play(scenes: Record<string, () => Promise<void>>, sizes: Size[] = ["wide", "narrow"]): Promise<void> {
  const browser = await launch();
  try {
    for (const size of sizes) {
      isNarrow = size === "narrow";
      page = await browser.newPage({ viewport: SIZES[size] });
      page.setDefaultTimeout(PATIENCE_MS);
      watchForTroubles();
      await page.goto(address);
      await scenes[scene]();
      await page.close();
    }
  } catch (error) {
    console.error(`In the ${isNarrow ? "narrow" : "wide"} window, with these troubles:`, troubles);
    throw error;
  } finally {
    await browser.close();
  }
  assert.deepEqual(troubles, []);
}

export function sees(text: string | RegExp, within: Locator = page.locator("body")): Promise<void> {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Leaves the open case or tool where a narrow window shows it in place of the list. */
export async function showList(): Promise<void> {
  const back = page.locator("a.back");
  if (await back.isVisible()) await back.click();
  await page.locator(".cases").waitFor();
}

/** Opens a case or a tool from the list. */
export async function open(name: string): Promise<void> {
  await showList();
  await page.locator(".cases a", { hasText: name }).first().click();
  await page.locator("h2", { hasText: name }).waitFor();
}

export async function listed(count: number): Promise<void> {
  await page.locator(".cases .mark").nth(count - 1).waitFor({ state: "attached" });
  await page.locator(".cases .mark").nth(count).waitFor({ state: "detached" });
}

/** Finds that the view fits the window's width, and takes its picture. */
export async function shoot(name: string): Promise<void> {
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(overflow <= 0, `${name} is ${overflow} pixels too wide`);
  if (!process.env.SCREENSHOTS) return;
  await page.waitForTimeout(500);
  await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}${isNarrow ? "-narrow" : ""}.png` });
}

/** Waits until the element can be seen: within the window, and not scrolled away or covered. */
export async function isInView(element: Locator): Promise<void> {
  const isOnTop = (target: Element): boolean => {
    const { left, top, width, height } = target.getClientRects()[0];
    return target.contains(document.elementFromPoint(left + width / 2, top + height / 2));
  };
  for (const deadline = Date.now() + PATIENCE_MS; !(await element.evaluate(isOnTop)); await page.waitForTimeout(20)) {
    assert.ok(Date.now() < deadline, `${element} is out of view`);
  }
}

export async function unfoldAll(): Promise<void> {
  for (const summary of await page.locator("details:not([open]) > summary").elementHandles()) await summary.click();
}

/** Opens all that folds, and finds that no planted markup became an element and no control character is left. */
export async function staysText(): Promise<void> {
  await unfoldAll();
  assert.equal(await page.locator("#app img[src=x], #app script, #app [onerror], #app a[href^=javascript]").count(), 0);
  const text = await page.locator("#app").innerText();
  assert.ok(text.includes("<img src=x") && !text.includes("This cannot be shown"), text);
  assert.doesNotMatch(text, /[^\P{Cc}\n\t]|\u202e/u);
}

// For the benchmarks: prints how long a report takes to show its cases and to search them, and its longest pause.
import { address, page, play } from "./harness.mts";

declare global {
  var pauses: number[];
  var shownAt: number | undefined;
}

/** Runs in the page before its own scripts. */
function watch(): void {
  globalThis.pauses = [];
  let lastFrame = performance.now();
  const onFrame = (): void => {
    const now = performance.now();
    if (globalThis.shownAt) globalThis.pauses.push(now - lastFrame);
    else if (document.querySelector(".cases .mark")) globalThis.shownAt = now;
    lastFrame = now;
    requestAnimationFrame(onFrame);
  };
  requestAnimationFrame(onFrame);
}

async function opening(): Promise<void> {
  await page.goto("about:blank");
  await page.addInitScript(watch);
  await page.goto(address);
  await page.waitForFunction(() => globalThis.shownAt);

  const started = performance.now();
  await page.getByRole("searchbox").fill("in-no-case");
  await page.waitForFunction(() => document.querySelector(".cases")?.textContent?.includes("No case matches"));
  const search = performance.now() - started;
  await page.evaluate(() => new Promise(requestAnimationFrame));

  const { open, pause } = await page.evaluate(() => ({ open: globalThis.shownAt, pause: Math.max(...globalThis.pauses) }));
  console.log(JSON.stringify({ open, search, pause }));
}

await play({ opening }, ["wide"]);

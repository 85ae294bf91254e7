// For the benchmarks: prints the milliseconds until a report shows its cases.
import { page, play } from "./harness.mts";

async function opening(): Promise<void> {
  await page.locator(".cases .mark").first().waitFor();
  console.log(await page.evaluate(() => performance.now()));
}

await play({ opening }, ["wide"]);

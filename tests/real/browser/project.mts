// The files of the project whose `mcp-t ui` is open.
import assert from "node:assert/strict";
import { join } from "node:path";
import { address, page } from "./harness.mts";

export function inProject(name: string): string {
  return join(new URL(address).searchParams.get("project") ?? "", name);
}

/** Waits for something outside the page. */
export async function until(condition: () => boolean): Promise<void> {
  for (const deadline = Date.now() + 30_000; !condition(); await page.waitForTimeout(20)) {
    assert.ok(Date.now() < deadline, `${condition} never held`);
  }
}

// The scenes of the facts that qualify a verdict.
import assert from "node:assert/strict";
import { listed, open, page, play, sees, shoot } from "./harness.mts";

await play({
  async baseline() {
    await sees("passed against its baseline", page.locator("h1"));
    await sees("1 case had failed in the same way in the baseline main. The run passes, since nothing got worse.");
    await sees("forgiven", page.locator(".setback", { hasText: "broken" }));
    assert.equal(await page.getByText("What failed, and why").count(), 0);
    await shoot("baseline");
    await open("works");
    assert.doesNotMatch(await page.locator("h2").innerText(), /forgiven/);
  },

  async matrix() {
    const cell = (agent: string) => page.locator(`.matrix td[data-label="openai/${agent}"] a`);
    assert.match(await cell("doer").innerText(), /passed\s+1 call, \d+ tokens \(40% cached\), [\d.]+ ?m?s/);
    assert.match(await cell("talker").innerText(), /failed\s+0 calls/);
    await shoot("matrix");
    await cell("talker").click();
    await sees("orders with openai/talker", page.locator("h2"));
    for (const fact of ["action", "overruled", "The judge said pass", "Agent · turn 1"]) await sees(fact, page.locator(".criterion"));
    await shoot("overruled");
    await open("orders with openai/doer");
    await sees("Result of create_order", page.locator(".criterion"));
    assert.doesNotMatch(await page.locator(".criterion").innerText(), /overruled/);
  },

  async wordings() {
    await sees("passed as a comparison", page.locator("h1"));
    await sees("The run fails only if the second is worse.");
    await sees(/^Better: \+100 points \(95% interval/);
    await sees("gained", page.locator("tr", { hasText: "parcel" }));
    await sees("Tokens of the definitions");
    const change = page.locator(".rewording", { hasText: "The description of get_order" });
    assert.deepEqual(await change.locator("p").allTextContents(), ["The get_order tool", "The <b>purchase</b> tool"]);
    assert.deepEqual(await change.locator("del, ins").allTextContents(), ["get_order", "<b>purchase</b>"]);
    await shoot("wordings");
  },

  async discarded() {
    await sees("Discarded: 1 attempt in which the simulated user erred.");
    await open("cancels");
    assert.doesNotMatch(await page.locator("article").innerText(), /ZX-99173/);
    await page.getByText("Attempt 1: in turn 2 the simulated user made up a value").click();
    for (const part of ["ZX-99173", "Which order?"]) await sees(part, page.locator(".discarded"));
    await sees("The latest.", page.locator(".transcript"));
    await sees("End state", page.locator(".transcript"));
    await shoot("discarded");
  },

  async stale() {
    await sees("--record-stale", page.locator(".banner"));
    await sees("stale", page.locator("section", { hasText: "What has no verdict" }).locator(".pill"));
    await shoot("stale-overview");
    await page.getByRole("button", { name: "1 stale" }).click();
    await listed(1);
    await open("orders");
    await sees('"price":"9"', page.locator(".verdict"));
    await shoot("stale");
  },
});

// The scenes of `mcp-t ui` that are about runs. Each leaves the project fit to be played again.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import type { Locator } from "playwright-core";
import { open, page, play, sees, shoot } from "./harness.mts";
import { inProject, until } from "./project.mts";

const button = (name: string): Locator => page.getByRole("button", { name, exact: true });
const link = (name: string): Locator => page.getByRole("link", { name, exact: true });
const runCount = (count: number): Promise<unknown> =>
  page.waitForFunction((wanted) => document.querySelectorAll(".stored").length === wanted, count);

function storedLabels(): { label: string; note: string | null }[] {
  const folder = inProject("test_results/labels");
  return readdirSync(folder).map((name) => JSON.parse(readFileSync(`${folder}/${name}`, "utf8")));
}

async function listsEveryRunUnderItsOwnSuite(): Promise<void> {
  await runCount(5);
  const passRate = page.locator("figcaption", { hasText: "Pass rate" });
  await sees("the run had errors", passRate);
  assert.doesNotMatch(await passRate.innerText(), /%/);
  assert.match(await page.locator(".stored a").last().innerText(), /^passed\s+S \(twin\) fx\s+1 passed\s/);
  await shoot("runs");
  await page.getByLabel("Suite").selectOption({ label: "S (s)" });
  await runCount(3);
  await sees("lost.json", page.locator(".damaged"));
  await sees(/\d%/, passRate);
}

async function outlastsFailedPolls(): Promise<void> {
  const working = await page.evaluateHandle(() => window.fetch);
  await page.evaluate(() => Object.assign(window, { fetch: () => Promise.reject(new TypeError("offline")) }) && null);
  await sees("This may be out of date");
  await runCount(3);
  await shoot("outdated");
  await page.evaluate((fetch) => Object.assign(window, { fetch }) && null, working);
  await page.getByText("This may be out of date").waitFor({ state: "detached" });
}

async function comparesTwo(): Promise<void> {
  await page.getByLabel("Compare this run").nth(0).check();
  await page.getByLabel("Compare this run").nth(1).check();
  await button("Compare").click();
  await sees("Compared with the run");
  await sees(/^After, /);
  await shoot("compare");
  await page.goBack();
}

async function labelsOneTrial(): Promise<void> {
  await page.locator(".stored a").first().click();
  await open("shows_a_picture");
  const showTrial = (number: number): Promise<void> => page.locator(".tabs a").nth(number - 1).click();
  await page.getByLabel("Note").fill("No picture, just a pixel");
  await button("Label fail").click();
  await sees("Saved.");
  await shoot("label");

  await showTrial(2);
  await sees("Does it meet the criteria?");
  assert.equal(await page.getByLabel("Note").inputValue(), "");
  assert.equal(await button("Label fail").getAttribute("aria-pressed"), "false");
  await showTrial(1);
  await sees("Saved.");
  await page.reload();
  await button("Label pass").click();
  await page.locator("[aria-pressed=true]", { hasText: "Label pass" }).waitFor();
  assert.deepEqual(storedLabels().map(({ label, note }) => [label, note]), [["pass", "No picture, just a pixel"]]);

  await page.getByLabel("Note").fill("A pixel will do");
  await button("Save note").click();
  await sees("Saved.");
  assert.equal(storedLabels()[0].note, "A pixel will do");
  await button("Remove").click();
  await sees("Does it meet the criteria?");
  assert.deepEqual(storedLabels(), []);
}

await play({
  async runs() {
    await listsEveryRunUnderItsOwnSuite();
    await outlastsFailedPolls();
    await comparesTwo();
    await labelsOneTrial();
  },

  async history() {
    await page.locator(".stored a").first().click();
    await open("c");
    await link("History of this case").click();
    await sees(/It began to fail on .*, and has failed in 2 runs/);
    const verdicts = await page.locator(".strip .mark").evaluateAll((marks) => marks.map((mark) => mark.ariaLabel));
    assert.deepEqual(verdicts, ["passed", "passed", "failed", "failed"]);
    await sees("the description of find", page.locator(".onset"));
    await sees("item", page.locator(".onset ins"));
    await sees("it may be chance");
    await shoot("case-history");
    await link("Compare the two transcripts").click();
    await sees("Found.");
    await sees("I cannot find it.");
    await page.goBack();
    await page.locator(".strip a").first().click();
    await sees("passed", page.locator("h2"));
  },

  async launch() {
    await link("Start a run").click();
    await page.getByLabel("Suite").first().selectOption("s");
    await button("Start").click();
    await until(() => existsSync(inProject("twice")));
    await sees("slow, trial 1", page.getByRole("log"));
    await shoot("start");
    await link("Follow its results").click();
    await sees("running", page.locator("h1"));
    await page.locator(".cases").getByRole("img", { name: "running" }).waitFor();
    assert.doesNotMatch(await page.locator("#app").innerText(), /skipped/);
    await open("slow");
    await sees("running", page.locator("h2"));

    await button("Stop").click();
    await sees("Stopping: teardown runs first");
    assert.ok(await button("Stopping…").isDisabled());
    await shoot("stopping");
    writeFileSync(inProject("go"), "");
    await sees("interrupted", page.locator("h1"));
    assert.doesNotMatch(await page.locator("#app").innerText(), /100%/);
    await link("Runs").click();
    await sees("the run did not finish", page.locator("figcaption"));
    assert.doesNotMatch(await page.locator("#app").innerText(), /100%/);
  },
});

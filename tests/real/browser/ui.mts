// The scenes of `mcp-t ui`.
import { listed, open, page, play, sees, shoot, staysText } from "./harness.mts";

await play({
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
    await page.getByLabel("item", { exact: true }).fill("<img src=x onerror=alert(1)>");
    await page.getByRole("button", { name: "Call" }).click();
    await sees("We do not sell <img");
    await staysText();
    await page.getByLabel("item", { exact: true }).fill("tea");
    await page.getByLabel("quantity", { exact: true }).fill("2");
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
}, ["wide"]);

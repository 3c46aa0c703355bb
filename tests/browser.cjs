// Drives the page in headless Chromium. tests/cli/serve.rs starts the servers, and passes their links.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [link, unsignedLink] = process.argv.slice(2);

async function walk(page) {
  const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  const button = (name) => page.getByRole("button", { name, exact: true });
  const go = (name) => page.getByRole("navigation").getByRole("link", { name }).click();
  const parse = async (request) => {
    await go("New task");
    await page.getByLabel("What should change?").fill(request);
    await page.keyboard.press("Control+Enter");
    await see("What was understood");
  };
  const ends = (word) => page.locator(".heading .chip", { hasText: word }).waitFor();

  // Without the token there is only a way to give it.
  await page.goto(link.split("#")[0] + "#/tasks");
  await page.getByLabel("Link or token").fill(link);
  await page.keyboard.press("Enter");
  await see("No tasks yet");
  assert(!page.url().includes("token"));

  // An error is shown.
  await go("New task");
  await button("Parse").click();
  await see("the request is empty");
  await parse("set allow to True in src/auth.py，去掉空格");
  assert.equal(await page.locator(".lead").getAttribute("lang"), "zh");
  await page.getByText("Trace:").click();
  await see('"understanding"');
  await page.getByLabel("Correct it").fill("only that line");
  await button("Correct").click();
  await page.waitForFunction(() => document.querySelector("[data-key=correction]")?.value === "");

  // A draft that the server has lost is read again, with its correction.
  await page.evaluate(() =>
    sessionStorage.setItem("draft", JSON.stringify({ ...JSON.parse(sessionStorage.draft), draft: "lost" })),
  );
  await page.reload();
  await button("Generate").click();
  await see("it was read again");

  await button("Generate").click();
  await ends("verified");
  await page.locator(".added", { hasText: "allow = True" }).waitFor();
  for (const text of ["on course", "a person must review", "Turn 2: correction", "Round 1 of 3"])
    await see(text);
  assert(await button("Merge").isDisabled());

  // What the model writes stays text.
  await page.getByLabel("Note for the next round").fill("use <b>markup</b>");
  await button("Revise").click();
  await page.locator(".added", { hasText: "<img src=x onerror=alert(1)>" }).waitFor();
  await ends("verified");
  await see("Round 2 of 3");
  assert.equal(await page.locator("main img, main b").count(), 0);

  await page.setViewportSize({ width: 360, height: 700 });
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.setViewportSize({ width: 1200, height: 800 });

  const place = new URL(page.url()).hash;
  await page.goto(unsignedLink);
  await page.goto(unsignedLink.split("#")[0] + place);
  await see("would be unsigned");
  assert.equal(await button("Approve").count(), 0);
  await page.goto(link.split("#")[0] + place);

  await page.getByText("Reject it").click();
  await page.getByLabel("What is wrong?").fill("not yet");
  await button("Reject").click();
  await see("rejected it: not yet");
  await button("Approve").press("Enter");
  await see("signed an approval");
  await button("Merge").click();
  await see("It is part of");

  // A question is answered before any code, and the self-review can be switched off.
  await parse("improve src/names.py");
  assert(await button("Generate").isDisabled());
  await button("Raise an error for an empty list.").click();
  await page.getByRole("switch", { name: "Self-review" }).uncheck();
  await button("Generate").click();
  await ends("verified");
  await see("No model has reviewed this change.");

  // Steps and a check's output stream in, also after a reload, and Stop ends the task.
  await go("New task");
  await page.getByText("Files, criteria and checks").click();
  await page
    .getByLabel("checks, one on each line")
    .fill("grep -q slow src/names.py && echo still $((40 + 2)) && sleep 600");
  await parse("set slow slowly in src/names.py");
  await button("Generate").click();
  await page.locator("pre.output", { hasText: "still 42" }).waitFor();
  await page.reload();
  await see("create src/names.py");
  await button("Stop").click();
  await ends("interrupted");
  await button("Continue").waitFor();

  await go("Tasks");
  await page.locator(".tasks").first().waitFor();
  assert.deepEqual(await page.locator("h2.group").allTextContents(), ["stopped2", "merged1"]);
  await go("Insights");
  await see("1 of 3 tasks");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByLabel("Switch between light and dark").click();
  assert.notEqual(await background(), light);
}

async function main() {
  const found = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync(found).toString().trim(),
  });
  const [page, faults] = [await browser.newPage(), []];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()),
  );
  try {
    await walk(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
}

main();

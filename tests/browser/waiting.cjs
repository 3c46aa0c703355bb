// A model that is slow, or fails. It stands behind a relay here, which notes its prompts and can hold them.

const assert = require("node:assert/strict");
const http = require("node:http");
const { json } = require("node:stream/consumers");

const [link, modelUrl] = process.argv.slice(2);

/** A timer that shows three seconds or more. */
const FEW_SECONDS = /^([3-9]|\d\d) s/;
const prompts = [];
/** A prompt that this accepts waits until it no longer does. */
let isHeld = () => false;
const isWriting = (prompt) => JSON.stringify(prompt.tools ?? []).includes('"finish"');
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

const relay = http.createServer(async (request, response) => {
  const prompt = request.method === "POST" ? await json(request) : undefined;
  if (prompt) prompts.push(prompt);
  while (prompt && isHeld(prompt)) await pause(50);
  const answer = await fetch(new URL(request.url, modelUrl), {
    method: request.method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(prompt),
  });
  response.writeHead(answer.status, { Connection: "close" }).end(await answer.text());
});
relay.listen(0, "127.0.0.1");

require("./harness.cjs")(async ({ page, see, button, go, shell, isUsable }) => {
  const request = page.getByLabel("What should change?");
  const note = page.getByLabel("Note", { exact: true });
  const state = (word) => page.locator(".heading .chip", { hasText: word }).waitFor();
  async function parse(text) {
    await go("New task");
    await request.fill(text);
    await button("Parse").click();
    await see("What was understood");
  }
  shell(`git config agent.model http://127.0.0.1:${relay.address().port}/v1`);
  await page.goto(link);

  // Settings reach every call, also one that equals its default.
  await go("New task");
  await page.getByText("Generation settings").click();
  for (const [name, value] of Object.entries({ temperature: "0.7", "top p": "0.5", seed: "9" }))
    await page.getByLabel(name).fill(value);
  await parse("set names in src/names.py");

  // Another tab has the draft too.
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await tab.getByText("What was understood").waitFor();
  assert.equal(await tab.getByLabel("What should change?").inputValue(), "set names in src/names.py");
  await tab.close();

  // The wait is named, with a time that a reload does not start again.
  isHeld = isWriting;
  await button("Generate").click();
  await see("Waiting for the model");
  await page.getByRole("timer").getByText(FEW_SECONDS).waitFor();
  await page.reload();
  await see("Waiting for the model");
  assert.doesNotMatch(await page.getByRole("timer").textContent(), /^[0-2] s/);
  await isUsable("waiting");
  const first = page.url();

  // A task that waits behind it can be stopped after a reload, and nothing else starts.
  const readings = prompts.length;
  await button("Stop").click();
  await state("interrupted");
  await parse("set other names in src/names.py");
  assert(prompts.length > readings);
  const token = link.split("=")[1];
  await page.request.post(first.replace("#", "api") + "/continue", {
    headers: { Authorization: `Bearer ${token}` },
  });
  await button("Generate").click();
  await see("behind 1 other request");
  await page.reload();
  await see("behind 1 other request");
  await button("Stop").click();
  await see("Stopped before it began.");
  assert.equal(await page.locator(".live").count(), 0);
  assert.equal(JSON.parse(shell("git agent list --json")).length, 1);

  // Continue takes the note that was typed.
  await page.goto(first);
  await button("Stop").click();
  await state("interrupted");
  isHeld = () => false;
  await note.fill("keep them sorted");
  await button("Continue").click();
  await state("verified");
  await page.locator(".timeline").getByText("keep them sorted").waitFor();
  for (const { temperature, top_p } of prompts) assert.deepEqual([temperature, top_p], [0.7, 0.5]);
  assert(prompts.slice(0, readings).every(({ seed }) => seed === 9));
  await page.getByText("Log of the last run").click();
  await see("Reviewing the change");
  assert.doesNotMatch(await page.locator("main").innerText(), /\{"/);

  // A revision that fails is shown on coming back, and after a reload. Its note is not lost.
  shell("git config agent.timeout 1");
  isHeld = () => true;
  await note.fill("and unique");
  await Promise.all([page.waitForRequest("**/continue"), button("Revise").click()]);
  await go("Inbox");
  await page.locator(".tasks a").click();
  await state("error");
  await page.reload();
  await state("error");
  await page.getByRole("alert").getByText("agent.timeout").waitFor();
  assert.equal(await note.inputValue(), "and unique");
  await isUsable("failure");

  // The limit that the hint has had raised counts at once.
  shell("git config agent.timeout 600");
  await button("Revise").click();
  await page.getByRole("timer").getByText(FEW_SECONDS).waitFor();
  assert.doesNotMatch(await page.getByLabel("Progress").innerText(), /trying again/);
  isHeld = () => false;
  await page.locator(".timeline").getByText("and unique").waitFor();
  await page.locator(".live").waitFor({ state: "detached" });
  assert.equal(await page.getByRole("alert").count(), 0);
}).finally(() => {
  isHeld = () => false;
  relay.close();
});

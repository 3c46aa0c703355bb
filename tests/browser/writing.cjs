// Writing tasks in the page, with a model that tests/cli/serve.rs stands in for.

const assert = require("node:assert/strict");

const [link, unsignedLink] = process.argv.slice(2);

require("./harness.cjs")(async ({ page, see, button, go, stored, store, isUsable }) => {
  const [request, correction, note] = [
    page.getByLabel("What should change?"),
    page.getByLabel("Correct it"),
    page.getByLabel("Note", { exact: true }),
  ];
  const isIdle = () => page.locator(".live").waitFor({ state: "detached" });
  const parse = async (text) => {
    await go("New task");
    await request.fill(text);
    await page.keyboard.press("Control+Enter");
    await isIdle();
  };
  const ends = (word) => page.locator(".heading .chip", { hasText: word }).waitFor();

  // Without the token there is only a way to give it.
  await page.goto(link.split("#")[0] + "#/tasks");
  await page.getByLabel("Link or token").fill(link);
  await page.keyboard.press("Enter");
  await see("Nothing waits");
  assert(!page.url().includes("token"));

  // A reply that cannot be used is not passed off as an understanding.
  await parse("mumble");
  await see("Not understood");
  await parse("set allow to True in src/auth.py，去掉空格");
  assert.equal(await page.locator(".lead").getAttribute("lang"), "zh");
  await page.getByText("Trace:").click();
  await see("understanding: ");
  await correction.fill("only that line");
  await button("Correct").click();
  await isIdle();
  await isUsable("new");

  // A correction outlasts a failed reading, and a second Parse.
  await page.route("**/api/preview", (route) => route.abort(), { times: 1 });
  await correction.fill("and keep the name");
  await button("Correct").click();
  await see("the server does not answer");
  assert(await button("Generate").isDisabled());
  await button("Parse").click();
  await isIdle();

  // A fraction is pointed out where it was typed.
  await page.getByText("Generation settings").click();
  await page.getByLabel("seed").fill("1.5");
  await button("Generate").click();
  await page.locator("input:invalid:focus").waitFor();
  await page.getByLabel("seed").fill("1");

  // A draft that the server has lost is read again, with its correction.
  await store("draft", { ...(await stored("draft")), draft: "lost" });
  await page.reload();
  await button("Generate").click();
  await see("it was read again");

  await button("Generate").click();
  await ends("verified");
  await page.locator(".added", { hasText: "allow = True" }).waitFor();
  for (const text of [
    "on course",
    "a person must review",
    "only that line",
    "Turn 3: correction",
    "2 revisions left",
  ])
    await see(text);
  assert(await button("Merge").isDisabled());

  // What the model writes stays text.
  await note.fill("use <b>markup</b>");
  await button("Revise").click();
  await button("Show the new code").click();
  await page.locator(".added", { hasText: "<img src=x onerror=alert(1)>" }).waitFor();
  await ends("verified");
  await see("1 revision left");
  assert.equal(await page.locator("main img, main b").count(), 0);

  assert.equal(await note.inputValue(), "");

  const place = new URL(page.url()).hash;
  await page.goto(unsignedLink);
  await page.goto(unsignedLink.split("#")[0] + place);
  await see("would be unsigned");
  assert.equal(await button("Approve").count(), 0);
  await page.goto(link.split("#")[0] + place);

  await note.fill("not yet");
  await button("Reject").click();
  await see("rejected it: not yet");
  await page.locator(".code.added").scrollIntoViewIfNeeded();
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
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

  // A revision goes on through a reload, and its note is not left to be sent again.
  await note.fill("once more");
  await Promise.all([page.waitForRequest("**/continue"), button("Revise").click()]);
  await page.reload();
  await see("1 revision left");
  await see("Log of the last run");
  await page.waitForFunction(() => document.querySelector(".side textarea").value === "");

  // So does a Parse. What is typed meanwhile stays, and has to be read before anything is generated.
  await go("New task");
  await page.getByText("Files, criteria and checks").click();
  await page.getByLabel("checks, one on each line").fill("sleep 3");
  await request.fill("set names in src/names.py");
  await Promise.all([page.waitForRequest("**/api/preview"), button("Parse").click()]);
  await page.reload();
  await request.press("End");
  await page.keyboard.type(", sorted");
  await see("The request has changed");
  await see("What was understood");
  assert.equal(await request.inputValue(), "set names in src/names.py, sorted");
  await page.getByLabel("checks, one on each line").fill("");
  await parse("set names in src/names.py");

  // The next request, typed while a task waits to start, is kept.
  await page.route("**/api/generate", (route) => request.fill("the next one").then(() => route.continue()), {
    times: 1,
  });
  await button("Generate").click();
  await see("has started");
  assert.equal(await request.inputValue(), "the next one");

  // Steps and a check's output stream in, also after a reload, and Stop ends the task.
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

  await go("Insights");
  await see("of 4 tasks");
  await isUsable("insights");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByLabel("Switch between light and dark").click();
  assert.notEqual(await background(), light);
});

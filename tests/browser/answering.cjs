// Answers and corrections in the page, with a model that tests/cli/serve.rs stands in for.

const assert = require("node:assert/strict");

const [link] = process.argv.slice(2);

require("./harness.cjs")(async ({ page, see, button, go, stored, store }) => {
  const request = page.getByLabel("What should change?");
  const correction = page.getByLabel("Correct it");
  const isIdle = () => page.locator(".live").waitFor({ state: "detached" });
  const intent = async () => (await stored("draft")).intent;
  const criteria = async () => (await intent()).success_criteria.map(({ text }) => text).join("\n");
  async function press(name) {
    await button(name).click();
    await isIdle();
  }
  async function parse(text) {
    await request.fill(text);
    await press("Parse");
  }
  async function say(text, name) {
    await correction.fill(text);
    await press(name);
  }

  await page.goto(link);
  await go("New task");

  // A click sends the choice itself, and reading the request again keeps it.
  await parse("set the digits");
  await press("2");
  assert.equal((await intent()).question.answer, "2");
  await press("Parse");
  assert.equal((await intent()).question.answer, "2");

  // The next request gets neither the answer nor the corrections.
  await say("keep the name", "Correct");
  await request.fill("set the width");
  assert(await button("Correct").isDisabled());
  await press("Parse");
  await see("Left out, because it was about the earlier request: 2; keep the name");
  assert.equal((await intent()).question.answer, null);
  assert.equal((await intent()).turns.length, 1);
  assert(await button("Generate").isDisabled());

  // A typed number is read as at the terminal.
  for (const [typed, meant] of [
    ["80", "80"],
    ["120", "120"],
    ["3", "100"],
  ]) {
    await say(typed, "Answer");
    assert.equal((await intent()).question.answer, meant);
    await page.locator(".noted li", { hasText: meant }).waitFor();
    await button("Take back").click();
    await press("Parse");
  }

  // An answer is not passed on when the same request brings another question.
  await press("80");
  await store("said", { ...(await stored("said")), question: "other" });
  await button("Parse").click();
  await see("Left out, because it answered another question: 80");
  assert.equal((await intent()).question.answer, null);

  // A correction withdraws the answer and the example that it contradicts.
  await parse("improve src/names.py: first([]) should return None");
  await press("Return the names unchanged.");
  assert.match(await criteria(), /unchanged[^]*first\(\[\]\)/);
  await say("no, raise an error", "Correct");
  await see("Return the names unchanged. (withdrawn by your correction)");
  assert.doesNotMatch(await criteria(), /unchanged|first\(/);
});

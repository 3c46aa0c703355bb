// What the page remembers of a review is about contents, so it lapses or moves when they change.

const assert = require("node:assert/strict");

const [link, python] = process.argv.slice(2);

const PROJECT = String.raw`
mkdir -p src/auth; for name in a b c d; do seq -f "$name%g = 1" 150 > src/auth/$name.cfg; done; echo 'e = 1' > src/auth/e.cfg
seq -f 'line %g' 60 > notes.md; printf 'def half(n):\n    return n // 2\n' > calc.py
printf 'import unittest, calc\nclass T(unittest.TestCase):\n' > test_calc.py
for n in 4 6 0; do printf '    def test_%s(self):\n        self.assertEqual(calc.half(%s), %s)\n\n' $n $n $((n / 2)); done >> test_calc.py
printf 'checks: {test: ${python} -m unittest}\nreview: {deep: false}\n' > .git-agent/config.yaml
echo __pycache__ > .gitignore; git add .; git commit -qm Project
for branch in waiving notes long plain docs; do git branch $branch; done`;

require("./harness.cjs")(async ({ page, see, button, card, shell, isOnScreen, isUsable }) => {
  const commit = (branch, script) =>
    shell(`set -e; git switch -q ${branch}; ${script}; git commit -qam ${branch}; git switch -q main`);
  const verify = (branch) => shell(`git agent verify ${branch} --model none || true`);
  const open = (branch) => page.goto(`${link.split("#")[0]}#/tasks/${branch}`);
  const state = (word) => page.locator(".heading .chip", { hasText: word }).first().waitFor();
  const painted = () =>
    page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  shell(`set -e; ${PROJECT}`);
  await page.goto(link);

  // A deleted test is marked on its own lines, and not in the test that has taken its place.
  commit("waiving", "sed -i 's,n // 2,n // 2 if n != 4 else 0,' calc.py; sed -i '/test_4/,+2d' test_calc.py");
  verify("waiving");
  await open("waiving");
  await card("test_calc.py").waitFor();
  await button("test_calc.py:3").click();
  const above = card("test_calc.py").locator("tr:has(+ tr .finding:focus) .code.removed");
  assert.match(await above.textContent(), /def test_4/);
  await isUsable("deleted-test");

  // A tick waives what was there when it was set.
  const waiver = page.getByLabel("Waive “tests weakened”");
  await waiver.check();
  commit("waiving", "sed -i 's/n != 4/n < 4/' calc.py; sed -i '/test_6/,+2d' test_calc.py");
  verify("waiving");
  await page.locator(".side").getByText("test_6").first().waitFor();
  await button("Show the new code").click();
  assert(!(await waiver.isChecked()));

  // A viewed mark lapses when a rebase changes the diff, although the new contents are the same.
  commit("notes", "sed -i 's/line 10$/ten/; s/line 30$/thirty/; s/line 50$/fifty/' notes.md");
  verify("notes");
  await open("notes");
  await state(/^verified/);
  await card("notes.md").getByLabel("Viewed").check();
  await see("1 viewed");
  commit("main", "sed -i 's/line 10$/ten/' notes.md");
  shell("git rebase -q main notes; git switch -q main");
  await button("Show the new code").click();
  await see("0 viewed");

  // A note follows its line, or is shown as outdated. The new code is gone to, and is not "verified".
  for (const [line, text] of [
    [30, "Why thirty?"],
    [50, "Why fifty?"],
  ]) {
    await card("notes.md").locator(`[data-new="${line}"]`).click();
    await page.keyboard.type(text);
  }
  commit("notes", String.raw`sed -i '1i one\ntwo' notes.md; sed -i s/fifty/50/ notes.md`);
  await state("changed since verified");
  await button("Show the new code").click();
  await card("notes.md").locator("tr:focus", { hasText: "one" }).waitFor();
  assert(await isOnScreen(page.locator("tr:focus")));
  await see("The code has changed since these checks ran");
  assert.equal(await page.getByLabel("Note on notes.md:32").inputValue(), "Why thirty?");
  await card("notes.md").locator("tr:has(+ tr textarea)", { hasText: "thirty" }).waitFor();
  assert.equal(await page.getByLabel("Note on notes.md:50 (outdated)").inputValue(), "Why fifty?");
  await isUsable("outdated-note");
  await button("Reject").click();
  await see("rejected it");
  assert.match(
    shell("git log -p -1 notes"),
    /notes\.md:32: Why thirty[^]*notes\.md:50 \(outdated\): Why fifty/,
  );

  // A file that was jumped over is unread, and one that was marked as viewed is not.
  commit("long", "sed -i 's/= 1/= 2/' src/auth/*.cfg");
  await open("long");
  await card("src/auth/a.cfg").waitFor();
  for (const name of "abcde") {
    await page.keyboard.press("j");
    await card(`src/auth/${name}.cfg`).locator(".fold:focus").waitFor();
    await painted();
  }
  await page.keyboard.press("v");
  const unread = async () => {
    await button("Approve").click();
    const paths = await page.getByRole("dialog").locator("code").allTextContents();
    await button("Go back").click();
    return paths.map((path) => path.at(-5)).join("");
  };
  assert.equal(await unread(), "abcd");

  // After paging down, v marks the file on the screen, and those that were paged through are read.
  await page.locator(".index").getByRole("button", { name: "src/auth/a.cfg" }).click();
  await card("src/auth/a.cfg").locator(".fold:focus").waitFor();
  while ((await card("src/auth/c.cfg").boundingBox()).y > 0) {
    await painted();
    await page.evaluate(() => scrollBy(0, innerHeight * 0.8));
  }
  await page.keyboard.press("v");
  assert(await card("src/auth/c.cfg").getByLabel("Viewed").isChecked());
  assert(await isOnScreen(card("src/auth/c.cfg")));
  await see("2 viewed");
  assert.equal(await unread(), "d");

  // In a narrow window the verdict is one press away.
  await page.setViewportSize({ width: 400, height: 800 });
  await page.evaluate(() => scrollTo(0, 0));
  assert(await isOnScreen(button("Verdict")));
  await button("Verdict").click();
  await painted();
  assert(await isOnScreen(button("Merge")));
  await isUsable("long");

  // Two presses give one approval.
  commit("plain", "echo more >> README.md");
  await open("plain");
  await button("Approve").dblclick();
  await see("You have approved this code.");
  assert.equal(shell("git ls-tree -r --name-only plain").match(/reviews.*yaml$/gm).length, 1);

  // An ordinary branch that is merged is shown as that.
  commit("docs", "echo other >> README.md");
  await open("docs");
  await button("Merge").click();
  await state("merged");
  await card("README.md").waitFor();
  await page.reload();
  await see("All its commits are in main.");
});

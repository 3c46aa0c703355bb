// A reviewer's walk, while an author goes on working in the terminal.

const assert = require("node:assert/strict");

const [link, python] = process.argv.slice(2);

const PROJECT = String.raw`
mkdir -p src/auth; printf 'a\0\1\2\3' > src/auth/key.bin; printf 'one\ntwo\n' > notes.md; echo true > run.sh
seq -f 'value_%g = 1' 160 > src/old.py; seq -f 'role_%g = False' 40 > src/auth/roles.py
printf 'def half(n):\n    return n // 2\n' > calc.py
printf 'import unittest, calc\nclass T(unittest.TestCase):\n    def test_zero(self):\n        assert not calc.half(0)\n    def test_half(self):\n        self.assertEqual(calc.half(4), 2)\n' > test_calc.py
printf 'checks: {test: ${python} -m unittest}\nreview: {deep: false}\n' > .git-agent/config.yaml
echo __pycache__ > .gitignore; git add .; git commit -qm Project

git switch -qc roles; sed -i 's/role_20 = False/role_20 = True/' src/auth/roles.py; printf 'b\0\1\2\3' > src/auth/key.bin
git mv src/old.py src/new.py; sed -i 's/value_80 = 1/value_80 = 2/' src/new.py; sed -i 's/$/\r/' notes.md; chmod +x run.sh; ln -s calc.py link
printf 'import runpy, unittest\nclass T(unittest.TestCase):\n    def test_roles(self):\n        assert runpy.run_path("src/new.py") and runpy.run_path("src/auth/roles.py")["role_20"]\n' > test_roles.py
git add .; git commit -qm 'Let role 20 in'; git agent verify --model none || true

git switch -qc skipping main; sed -i 's,n // 2,n // 3,' calc.py; sed -i 's/^    def test_half/    @unittest.skip(1)\n&/' test_calc.py
git commit -qam 'Skip a test'; git agent verify --model none || true
git switch -qc by/hand main; echo three >> notes.md; git commit -qam 'Add a line'
git switch -q main; echo four >> notes.md; git commit -qam 'Add another'; git branch -f other; git reset -q --hard HEAD^
`;
const SIGN = String.raw`PATH=$(dirname ${python}):$PATH git agent task 'halve negative numbers' --id sign --model none --check 'python3 -m unittest test_calc' --with "
printf 'def half(n):\n    if n is None:\n        return None\n    return int(n / 2)\n' > calc.py
printf '    def test_sign(self):\n        self.assertEqual(calc.half(-3), -1)\n' >> test_calc.py"`;

require("./harness.cjs")(async ({ page, see, button, go, card, group, shell, isUsable }) => {
  const author = (script) =>
    shell(
      `set -e; git switch -q roles; ${script}; git commit -qam More; git agent verify --model none || true; git switch -q main`,
    );
  const visit = (path) => page.locator(".index").getByRole("button", { name: path }).click();
  const open = async (text) => (await go("Inbox"), page.getByRole("link", { name: text }).click());
  shell(`set -e; ${PROJECT}\n${SIGN}`);

  // The inbox says what each task and branch waits for, and Back returns to it as it was.
  await page.goto(link);
  await group("Waiting for review").getByText("Let role 20 in").waitFor();
  await group("Blocked").getByText("test_half").waitFor();
  await group("Ready to merge").getByText("by/hand").waitFor();
  await isUsable("inbox");
  await page.getByLabel("Tier").selectOption("L4");
  await page.getByLabel("Search").fill("role");
  await page.waitForURL(/#\/inbox\?tier=L4&q=role$/);
  await page.locator(".tasks a").press("Enter");
  await card("src/auth/roles.py").waitFor();
  await page.goBack();
  assert.equal(await page.getByLabel("Search").inputValue(), "role");
  await page.locator(".tasks a").click();

  // Sensitive files come first, and each kind of change is shown as what it is.
  await card("src/auth/roles.py").locator(".added .word", { hasText: "True" }).waitFor();
  assert.deepEqual((await page.locator(".index button").allTextContents()).slice(0, 2), [
    "src/auth/key.bin",
    "src/auth/roles.py",
  ]);
  await isUsable("change");
  const kinds = {
    "src/new.py": "renamed from src/old.py",
    "notes.md": "line ends LF → CRLF",
    "run.sh": "a plain file → executable",
    link: "a link",
    "src/auth/key.bin": "A binary file",
  };
  for (const [path, words] of Object.entries(kinds))
    await visit(path).then(() => card(path).getByText(words).waitFor());
  assert.equal(await card("src/new.py").locator(".code.added, .code.removed").count(), 2);
  await page.keyboard.press("j");
  await card("src/auth/roles.py").locator(".fold:focus").waitFor();
  await card("src/auth/roles.py").getByRole("button", { name: "Show 16 unchanged lines" }).click();
  await see("role_1 = False");
  await page.getByLabel("Layout").selectOption("Side by side");
  await card("src/auth/roles.py").locator("tr:has(.removed):has(.added)").waitFor();
  await isUsable("split");
  await visit("src/auth/roles.py");
  await page.keyboard.press("v");
  await see("1 viewed");

  // Code that moves is announced wherever one has scrolled to, and typing goes on undisturbed.
  await page.getByLabel("Note", { exact: true }).fill("Two things");
  await page.keyboard.press("Home");
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  author(String.raw`printf 'c\0\1\2\3' > src/auth/key.bin`);
  await see("The code has changed since you read it: src/auth/key.bin");
  assert((await page.locator(".moved").boundingBox()).y >= 0);
  await page.keyboard.type("So. ");
  assert(await button("Approve").isDisabled());
  await page.reload();
  assert.equal(await page.getByLabel("Note", { exact: true }).inputValue(), "So. Two things");

  // The same holds for what arrives during the reviewer's own Verify. The file opens, and loses its mark.
  await page.route("**/api/changes/*", (route) => route.abort());
  shell(
    "git switch -q roles; sed -i 's/role_30 = False/role_30 = True/' src/auth/roles.py; git commit -qam More; git switch -q main",
  );
  await page.unrouteAll();
  await button("Verify").click();
  await see("Log of the last run");
  assert(await button("Approve").isDisabled());
  await button("Show the new code").click();
  await see("0 viewed");
  await see("changed since you opened it");
  await visit("src/auth/roles.py");

  // Notes on lines become one rejection, which stays in the record.
  await card("src/auth/roles.py").locator('[data-new="30"]').click();
  await page.keyboard.type("Not this role");
  await button("Reject").click();
  await see("rejected it");
  assert.match(shell("git log -p -1 roles"), /So\. Two things[^]*src\/auth\/roles\.py:30: Not this role/);
  await page.locator(".line-note").waitFor({ state: "detached" });

  // After a fix and a rebase, only the fix is new.
  shell(
    "sed -i 's/role_2 = False/role_2 = None/' src/auth/roles.py; git commit -qam Elsewhere; git rebase -q main roles; git switch -q main",
  );
  author(
    "sed -i 's/role_30 = True/role_30 = False/' src/auth/roles.py; git mv src/auth/roles.py src/auth/rights.py; sed -i s/roles/rights/ test_roles.py",
  );
  await open("Let role 20 in");
  await card("src/auth/rights.py").locator(".code.added").waitFor();
  assert.deepEqual(await card("src/auth/rights.py").locator(".code.added").allTextContents(), [
    "role_30 = False",
  ]);

  // What was not shown is named before it is signed, and a commit that slips in is refused.
  await see("Revising makes you an author");
  await button("Approve").click();
  await page.getByRole("dialog").getByText("Only what is new in it is shown").waitFor();
  await button("Go back").click();
  await page.setViewportSize({ width: 1280, height: 400 });
  await page.getByLabel("Show", { exact: true }).selectOption("All changes");
  await button("Approve").click();
  await page.getByRole("dialog").getByText("You have not scrolled through it").waitFor();
  await button("Go back").click();
  await card("src/auth/rights.py").locator(".fold").click();
  await page.getByLabel("Note", { exact: true }).fill("Fine by me");
  await button("Approve").click();
  await page.getByRole("dialog").getByText("It is folded").waitFor();
  await page.getByRole("dialog").getByText("src/auth/key.bin").waitFor();
  await isUsable("confirmation");
  await page.route(
    "**/approve",
    (route) => (author(String.raw`printf 'd\0\1\2\3' > src/auth/key.bin`), route.continue()),
    { times: 1 },
  );
  await button("Approve them too").click();
  await page.getByRole("alert").getByText("has changed since you read it").waitFor();
  await button("Show the new code").click();
  await button("Approve").click();
  await button("Approve them too").click();
  await see("signed an approval");
  await page.locator(".timeline").getByText("Fine by me").waitFor();

  // A rejection is shown although the code has moved under an approved change.
  author(String.raw`printf 'e\0\1\2\3' > src/auth/key.bin`);
  await see("The code has changed");
  await page.getByLabel("Note", { exact: true }).fill("Stop changing the key");
  await button("Reject").click();
  await see("rejected it: Stop changing the key");
  await page.reload();
  await card("src/auth/key.bin").waitFor();
  assert.equal(await page.getByLabel("Show", { exact: true }).inputValue(), "Since my last review");

  // An ordinary branch can be verified here.
  shell(
    "git switch -qc plain main; sed -i 's,n // 2,n >> 1,' calc.py; git commit -qam Shift; git switch -q main",
  );
  await open("Shift");
  await button("Verify").click();
  await see("Log of the last run");
  await page.locator(".side .chip", { hasText: "allowed" }).waitFor();

  // The evidence stands at its lines.
  await open("Skip a test");
  await card("test_calc.py").waitFor();
  await page.keyboard.press("n");
  await page.locator(".finding:focus", { hasText: "Weakened test" }).waitFor();
  await open("halve negative numbers");
  await card("calc.py").locator("tr", { hasText: "return None" }).getByText("no test ran this").waitFor();
  await page.getByText("would fail without the change").click();
  await page.getByRole("button", { name: "test_sign" }).click();
  await card("test_calc.py").locator("tr:focus", { hasText: "def test_sign" }).waitFor();

  // A task is rated by what is on its branch, and a conflict is no "allowed".
  shell(
    "git switch -q agent/sign; echo 'x = 1' >> src/auth.py; git commit -qam Sly; git switch -q main; git cherry-pick other",
  );
  await go("Inbox");
  await group("Blocked")
    .getByRole("link", { name: "halve negative" })
    .getByText("L4", { exact: true })
    .waitFor();
  await group("Blocked").getByRole("link", { name: "by/hand" }).click();
  await see("Conflicts with main");
  assert(await button("Merge").isDisabled());
});

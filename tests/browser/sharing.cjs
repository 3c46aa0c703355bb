// A review across two clones. The author works at a terminal, and the reviewer in the page.

const assert = require("node:assert/strict");

const [link, reviewersClone] = process.argv.slice(2);

require("./harness.cjs")(async ({ page, see, button, go, card, group, shell, isUsable }) => {
  const reviewer = (script) => shell(`set -e; cd '${reviewersClone}'; ${script}`);
  const note = page.getByLabel("Note", { exact: true });
  const added = () => card("src/auth.py").locator(".code.added").allTextContents();
  const revise = (code) =>
    shell(String.raw`set -e; git fetch -q; git branch -f agent/admin origin/agent/admin
      git agent revise admin 'as reviewed' --with "printf 'allow = False\n${code}\n' > src/auth.py"
      git push -q origin agent/admin`);

  // What was pushed is in the reviewer's inbox, under its branch and its request.
  shell(`set -e; git agent task 'add an admin flag' --id admin --with "echo 'admin = True' >> src/auth.py"
    git push -q origin agent/admin`);
  await page.goto(link);
  await see("Nothing waits");
  reviewer("git fetch -q");
  await group("Waiting for review").getByText("agent/admin").waitFor();
  await page.getByRole("link", { name: "add an admin flag" }).click();

  // A rejection reaches the author once it is published.
  await card("src/auth.py").locator('[data-new="2"]').click();
  await page.keyboard.type("Nobody is an admin by default");
  assert.equal(await button("Publish").count(), 0);
  await button("Reject").click();
  await see("Only this clone has your review");
  await isUsable("unpublished");
  await button("Publish").click();
  await button("Publish").waitFor({ state: "detached" });
  assert.match(shell("git fetch -q; git agent gate admin || true"), /Nobody is an admin by default/);

  // The fix is announced after a fetch, and the rejected code can no longer be approved.
  revise("admin = None");
  reviewer("git fetch -q");
  await see("The code has changed since you read it");
  assert(await button("Approve").isDisabled());
  await go("Inbox");
  await group("Waiting for review").getByText("it has changed since it was rejected").click();
  await card("src/auth.py").locator(".code.removed", { hasText: "admin = True" }).waitFor();
  assert.deepEqual(await added(), ["admin = None"]);

  // The author's next push comes first, so the remote refuses the review, and the page says what to do.
  await note.fill("Not None either");
  await button("Reject").click();
  await button("Publish").waitFor();
  revise("admin = False");
  await button("Publish").click();
  await page.getByRole("alert").getByText("git fetch").waitFor();
  await button("Dismiss").click();
  reviewer("git fetch -q");
  await page.getByRole("alert").getByText("have parted").waitFor();
  await page.getByRole("alert").getByText("git rebase origin/agent/admin agent/admin").waitFor();
  reviewer("git rebase -q origin/agent/admin agent/admin; git switch -q main");
  await page.getByRole("alert").waitFor({ state: "detached" });

  // The approval is of the fix, and the author can merge with it.
  await button("Show the new code").click();
  await page.getByLabel("Show", { exact: true }).selectOption("All changes");
  await card("src/auth.py").locator(".code.added", { hasText: "admin = False" }).waitFor();
  await card("src/auth.py").getByLabel("Viewed").check();
  await button("Approve").click();
  await see("You have approved this code.");
  await button("Publish").click();
  await button("Publish").waitFor({ state: "detached" });
  shell("set -e; git fetch -q; git agent merge admin");
});

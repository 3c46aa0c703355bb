// The evidence in the page: each criterion leads to its test, and each finding stands at its line.

const assert = require("node:assert/strict");

const [link] = process.argv.slice(2);

const PROJECT = String.raw`
printf 'exports.sum = (all) => all.reduce((a, b) => a + b);\n' > sum.js
printf 'exports.isBig = function (n) {\n  return false;\n};\n' > size.js
start='const test = require("node:test"), assert = require("node:assert");'
(echo "$start const { sum } = require('./sum');"; seq -f '// %g' 40; echo) > sum.test.js
(echo "$start const { isBig } = require('./size');"; seq -f '// %g' 80; echo) > size.test.js
echo 'test("two add up", () => assert.equal(sum([1, 2]), 3));' >> sum.test.js
echo 'test("one is small", () => assert(!isBig(1)));' >> size.test.js
printf 'checks: {test: node --test}\nreview: {deep: false}\n' > .git-agent/config.yaml
git add .; git commit -qm Project

cat > ../edit.sh <<'END'
sed -i 's/a + b)/a + b, 0)/' sum.js; sed -i 's/false/n > 100/' size.js
echo 'test("none is zero", () => assert.equal(sum([]), 0));' >> sum.test.js
echo 'test("a lot is big", () => assert(require("./size").isBig(500)));' >> sum.test.js
END
git agent task 'sum nothing, and tell big numbers' --id sums --with "$(cat ../edit.sh)" \
  --criterion 'an empty list gives 0' --criterion 'small numbers stay small' --criterion 'it reads well'
git agent verify sums --proof '1=none is zero' --proof '2=one is small'`;

require("./harness.cjs")(async ({ page, see, button, go, card, shell, isOnScreen, isUsable }) => {
  const criterion = (text) => page.locator(".judged li", { hasText: text });
  const standing = (text) => criterion(text).locator(".chip").textContent();
  shell(`set -e; ${PROJECT}`);
  await page.goto(link);
  await page.getByRole("link", { name: "sum nothing" }).click();

  assert.equal(await standing("an empty list"), "proven");
  assert.equal(await standing("stay small"), "kept");
  assert.equal(await standing("reads well"), "unproven");
  await see(/The tests caught \d+ of \d+ mutants/);
  await isUsable("evidence");

  // A criterion leads to its test's own line, also in a folded file, and in one outside the change.
  await card("sum.test.js").locator(".fold").click();
  await criterion("an empty list").getByRole("button").click();
  await card("sum.test.js").locator("tr:focus", { hasText: "none is zero" }).waitFor();
  assert(await isOnScreen(page.locator("tr:focus")));
  assert.equal(await card("size.test.js").count(), 0);
  await criterion("stay small").getByRole("button").click();
  await card("size.test.js").locator("tr:focus", { hasText: "one is small" }).waitFor();
  assert(await isOnScreen(page.locator("tr:focus")));
  await see("3 files");
  await card("size.test.js").locator("tr:focus [data-new]").click();
  await page.keyboard.type("Try 100 too");
  await page.locator(".noted li", { hasText: "size.test.js:83 Try 100 too" }).waitFor();
  await isUsable("unchanged-test");

  // Every finding of the record is on its line, and Uncovered leads there.
  const { findings } = JSON.parse(shell("git agent show sums --json")).evidence;
  assert(findings.some(({ kind }) => kind === "survivor"));
  for (const { path, line, message } of findings) {
    await button(`${path}:${line}`).first().click();
    await card(path).locator(`tr:has([data-new="${line}"]) + tr .finding:focus`).waitFor();
    await card(path)
      .locator(".finding", { hasText: message.replaceAll("`", "") })
      .waitFor();
  }
  await isUsable("finding");

  await go("Insights");
  await page.locator(".card", { hasText: "Criteria proven" }).getByText("1 of 3 criteria").waitFor();
});

// Runs a walk through the page in headless Chromium, in the repository that tests/cli/serve has made.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { basename } = require("node:path");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const shell = (script) => execSync(script, { stdio: "pipe", shell: "/bin/bash" }).toString();

const repository = basename(process.cwd());

function tools(page) {
  /** No serious finding and no sideways scrolling, in light and dark, wide and narrow. */
  async function isUsable(name) {
    await page.evaluate(axe.source);
    for (const [colorScheme, width] of [
      ["dark", 400],
      ["light", 1280],
    ]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 900 });
      const { violations } = await page.evaluate(() => window.axe.run());
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      assert.deepEqual(
        serious.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${name}: ${id}: ${node.html} ${node.failureSummary}`),
        ),
        [],
      );
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
      const folder = process.env.GIT_AGENT_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png` });
    }
  }
  return {
    page,
    shell,
    isUsable,
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    button: (name) => page.getByRole("button", { name, exact: true }),
    card: (path) => page.locator(`.file[data-path="${path}"]`),
    group: (name) => page.getByRole("region", { name }),
    async isOnScreen(locator) {
      const { y, height } = await locator.boundingBox();
      return y + height > 0 && y < page.viewportSize().height;
    },
    /** What the page keeps in the browser under this name. */
    stored: (name) => page.evaluate((key) => JSON.parse(localStorage[key]), `${name} ${repository}`),
    store: (name, value) =>
      page.evaluate(
        ([key, text]) => localStorage.setItem(key, text),
        [`${name} ${repository}`, JSON.stringify(value)],
      ),
    go: (name) => page.getByRole("navigation").getByRole("link", { name }).click(),
  };
}

module.exports = async (walk) => {
  const found = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? shell(found).trim() });
  const context = await browser.newContext();
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(Number(process.env.GIT_AGENT_TEST_PATIENCE ?? 60) * 1000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()),
  );
  try {
    await walk(tools(page));
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, (await page.locator("body").innerText()).slice(0, 4000));
    process.exitCode = 1;
  }
  await browser.close();
};

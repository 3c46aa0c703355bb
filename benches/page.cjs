// Times the web page in Chromium, for page.py. It needs playwright-core on NODE_PATH.

const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const [url, token] = process.argv.slice(2);

/** The milliseconds between frames, while the page scrolls a third of a window in each. */
async function scroll() {
  const gaps = [];
  for (let last = performance.now(); gaps.length < 600; last += gaps.at(-1)) {
    scrollBy(0, innerHeight / 3);
    await new Promise(requestAnimationFrame);
    gaps.push(performance.now() - last);
  }
  return gaps.sort((a, b) => a - b);
}

async function main() {
  const browser = await chromium.launch({
    executablePath: execSync("command -v chromium").toString().trim(),
  });
  const page = await browser.newPage();
  await page.goto(`${url}/icon.svg`);
  await page.evaluate((token) => localStorage.setItem("token", token), token);
  for (const [name, place, ready] of [
    ["inbox, first visit", "inbox", ".tasks a"],
    ["inbox, again", "inbox", ".tasks a"],
    ["diff", "tasks/wide", ".code.added"],
  ]) {
    await page.goto("about:blank");
    const began = performance.now();
    await page.goto(`${url}/#/${place}`);
    await page.locator(ready).first().waitFor();
    const usable = performance.now() - began;
    await page.getByText("Being judged").waitFor({ state: "detached" });
    const whole = performance.now() - began;
    const gaps = await page.evaluate(scroll);
    const [median, slow] = [0.5, 0.95].map((share) => gaps[share * gaps.length].toFixed(0));
    console.log(
      `${name}: usable in ${usable.toFixed(0)} ms, judged in ${whole.toFixed(0)} ms; frames ${median} ms, 95% within ${slow} ms`,
    );
  }
  await browser.close();
}

main();

// Has Node's own runner report each test, and skip the files that are left out.
"use strict";

const { relative } = require("node:path");
const { claim, isClaimed, leftOutFiles, overhear, reportTest, root } = require("../runtimes/reporting.cjs");

/** @param {{main: string, home: string}} program */
exports.attach = ({ main, home }) => {
  // `node --test` sets this for each file that it starts. A test file can also be run by itself.
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  const looksLikeTest = !home && /test|spec/.test(relative(root, main));
  if (isClaimed() || !(isChild || looksLikeTest)) return;
  if (isChild && leftOutFiles().has(main)) process.exit(0);
  if (isChild) claim();
  /** @type {string[]} */
  const titles = [];
  let hasFailed = false;
  // The runner's events come from a stream whose own class is private.
  overhear(require("node:stream").Readable.prototype, (event, test) => {
    if (event === "test:start") titles.splice(test.nesting, Infinity, test.name);
    if ((event !== "test:pass" && event !== "test:fail") || test.details?.type === "suite") return;
    let status = event === "test:pass" ? "passed" : "failed";
    if (test.skip || test.todo) status = "skipped";
    hasFailed ||= status === "failed";
    reportTest(status, main, [...titles.slice(0, test.nesting), test.name]);
  });
  process.on("exit", (code) => {
    if (isChild && code && !hasFailed) reportTest("broken", main, []);
  });
};
